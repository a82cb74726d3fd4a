"""A command group that imports only the command that runs."""

from importlib import import_module
from typing import Any

import click

from ues.errors import suggestion


class LazyGroup(click.Group):
    """`sections` holds, under each heading of `--help`, the commands with their summaries.

    Each command is a module of `package`, whose `command` is a click command.
    """

    def __init__(
        self,
        *,
        package: str,
        sections: dict[str, dict[str, str]],
        aliases: dict[str, str] | None = None,
        replaced: dict[str, str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        self._aliases = aliases or {}
        self._replaced = replaced or {}
        self._package = package
        self._sections = sections
        self._names = [name for summaries in sections.values() for name in summaries]

    def list_commands(self, ctx: click.Context) -> list[str]:
        return self._names

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        cmd_name = self._aliases.get(cmd_name, cmd_name)
        if cmd_name in self._replaced:
            ctx.fail(f"there is no command {cmd_name!r}; {self._replaced[cmd_name]}")
        if cmd_name not in self._names:
            ctx.fail(f"unknown command {cmd_name!r}{suggestion(cmd_name, self._names)}")
        module = import_module(f"{self._package}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, summaries in self._sections.items():
            with formatter.section(heading):
                formatter.write_dl(list(summaries.items()))
