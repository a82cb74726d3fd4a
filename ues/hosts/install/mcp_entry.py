"""Registers `ues mcp` in a client's own settings file."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from ues.documents import parse_json
from ues.errors import InputError
from ues.hosts.install import json_splice
from ues.hosts.install.managed_parts import (
    Revision,
    with_part_appended,
    with_part_replaced,
    without_part,
)
from ues.hosts.install.signatures import DIGEST_SLOT, SkipFileError, author, signed, with_lf

SERVER = "ues"
ARGUMENTS = ["-P", "-m", "ues", "mcp"]
_NOT_OURS = f"its MCP server {SERVER!r} was written or edited by someone else"
_SERVERS = "mcpServers"
_TOML_TABLE = re.compile(
    rf"(?m)^\[mcp_servers\.{SERVER}\] # ues-digest:\w+\r?\ncommand = .*\nargs = [^\r\n]*"
)


@dataclass(frozen=True)
class ClaudeEntry:
    file: Path
    python: str | None
    """The interpreter that runs the server. None removes the entry."""

    def revise(self, current: str | None) -> Revision:
        servers = self._servers(current)
        if (entry := servers.get(SERVER)) is None:
            return Revision(self._added(current) if self.python else current)
        if author(json.dumps(entry, sort_keys=True), SERVER) != "ours":
            if self.python is None and "ues-digest" not in str(entry):
                return Revision(current)
            raise SkipFileError(_NOT_OURS)
        if (entry["command"], entry["args"]) == (self.python, ARGUMENTS):
            return Revision(current)
        bare = _without_entry(current or "", entry, last=len(servers) == 1)
        return Revision(self._added(bare) if self.python else bare)

    def _servers(self, text: str | None) -> dict[str, Any]:
        try:
            data = {} if text is None else parse_json(text.removeprefix("\ufeff"), self.file)
        except InputError as error:
            problem = f"fix it first: {error.cause}" + (
                f", line {error.line}" if error.line else ""
            )
        else:
            servers = data.get(_SERVERS, {}) if isinstance(data, dict) else None
            if isinstance(servers, dict) and servers.get(SERVER, {}) is not None:
                return servers
            problem = f"it has no object of servers at {_SERVERS}"
        if self.python is None and "ues-digest" not in (text or ""):
            return {}
        raise SkipFileError(problem)

    def _added(self, text: str | None) -> str:
        top = text.index("{") if text else 0
        table = json_splice.find(text, top, _SERVERS) if text else None
        # The entry records what was created for it, so that exactly that can be removed.
        made = "entry" if table else "table" if text else "file"
        env = {"UES_INSTALLED": f"{made} {DIGEST_SLOT}"}
        unsigned = {"type": "stdio", "command": self.python, "args": ARGUMENTS, "env": env}
        entry = json.loads(signed(json.dumps(unsigned, sort_keys=True), SERVER))
        if not text:
            return json.dumps({_SERVERS: {SERVER: entry}}, indent=2) + "\n"
        if table:
            return json_splice.with_member(text, table.value_start, SERVER, entry)
        return json_splice.with_member(text, top, _SERVERS, {SERVER: entry})


def _without_entry(text: str, entry: dict[str, Any], *, last: bool) -> str | None:
    made, top = entry["env"]["UES_INSTALLED"].split()[0], text.index("{")
    table = json_splice.find(text, top, _SERVERS)
    if table and (made == "entry" or not last):
        return json_splice.without_member(text, table.value_start, SERVER)
    rest = json_splice.without_member(text, top, _SERVERS)
    return None if made == "file" and "".join(rest.split()) == "{}" else rest


@dataclass(frozen=True)
class CodexEntry:
    """One table with no closing marker: Codex would put its own new tables before one."""

    file: Path
    python: str | None

    def revise(self, current: str | None) -> Revision:
        found = _TOML_TABLE.search(current or "")
        if not found and self.python is None and "ues-digest" not in (current or ""):
            return Revision(current)
        entry = _entry_in(current or "", "fix it first")
        if not found:
            if entry is not None:
                raise SkipFileError(_NOT_OURS)
            return Revision(
                self._checked(with_part_appended(current, self._table)) if self.python else current
            )
        if author(found[0], SERVER) != "ours" or entry != _entry_in(found[0], _NOT_OURS):
            raise SkipFileError(_NOT_OURS)
        span = slice(*found.span())
        if self.python is None:
            return Revision(without_part(found.string, span))
        is_current = with_lf(found[0]) == self._table
        return Revision(
            current if is_current else with_part_replaced(found.string, span, self._table)
        )

    @property
    def _table(self) -> str:
        command = tomli_w.dumps({"command": self.python})
        header = f"[mcp_servers.{SERVER}] # {DIGEST_SLOT}"
        return signed(f"{header}\n{command}args = {json.dumps(ARGUMENTS)}", SERVER)

    @staticmethod
    def _checked(text: str) -> str:
        problem = "its mcp_servers is written in a way that no table can be added to"
        if _entry_in(text, problem) is None:
            raise SkipFileError(problem)
        return text


def _entry_in(text: str, otherwise: str) -> Any:
    try:
        servers = tomllib.loads(text.removeprefix("\ufeff")).get("mcp_servers")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SkipFileError(f"{otherwise}: {error}") from error
    return servers.get(SERVER) if isinstance(servers, dict) else None
