"""The MCP servers that a run gives its agent. The client starts them, inside its sandbox."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ues.errors import UesError
from ues.files import read_bytes, write_atomically
from ues.models.endpoint import VariableName
from ues.paths import resolve_inside
from ues.records import Record

START_SECONDS = 60
_LOGS = ".mcp-logs"
_VARIABLE = re.compile(r"\${(\w+)(?::-([^}]*))?}")
# A client would fill these in from its own variables, which hold the user's sign-in.
_CLIENTS_PLACEHOLDER = re.compile(r"\${|{(env|file):")

ServerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]


class McpServer(Record):
    """An entry of `.mcp.json`: a command that talks on stdio, or the URL of an HTTP server."""

    type: Literal["stdio", "http"] | None = None
    command: str | None = Field(default=None, min_length=1)
    args: tuple[str, ...] = ()
    env: dict[VariableName, str] = Field(default_factory=dict)
    url: str | None = Field(default=None, min_length=1)
    headers: dict[str, str] = Field(default_factory=dict)

    @property
    def words(self) -> list[str]:
        return [self.command, *self.args] if self.command else []

    def with_words(self, words: list[str]) -> "McpServer":
        return self.model_copy(update={"command": words[0], "args": tuple(words[1:])})

    def expanded(self, variables: Mapping[str, str]) -> "McpServer":
        """With `${NAME}` and `${NAME:-default}` filled in from `variables` alone."""

        def value(found: re.Match[str]) -> str:
            if (text := variables.get(found[1], found[2])) is None:
                raise UesError(
                    f"an MCP server needs ${{{found[1]}}}: set it in the task's env, "
                    "or name it in the profile's pass_env"
                )
            return text

        def fill(text: str) -> str:
            if found := _CLIENTS_PLACEHOLDER.search(text := _VARIABLE.sub(value, text)):
                raise UesError(f"the settings of an MCP server cannot hold {found[0]!r}")
            return text

        if self.url:
            update = {"url": fill(self.url), "headers": _filled(self.headers, fill)}
            return self.model_copy(update=update)
        server = self.with_words([*map(fill, self.words)])
        return server.model_copy(update={"env": _filled(self.env, fill)})

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("an MCP server needs either a command or a url")
        if (self.url and (self.args or self.env)) or (self.command and self.headers):
            raise ValueError("args and env go with a command, and headers with a url")
        return self


def write_mcp_json(servers: Mapping[str, McpServer], home: Path, **settings: object) -> Path:
    """Write them in the form of `.mcp.json`. `settings` are added to each."""
    entries = {
        name: server.model_dump(exclude_defaults=True)
        | {"type": "http" if server.url else "stdio", **settings}
        for name, server in servers.items()
    }
    write_atomically(file := home / "mcp.json", json.dumps({"mcpServers": entries}))
    return file


def logging_errors(servers: Mapping[str, McpServer], home: Path) -> dict[str, McpServer]:
    """The same servers, each writing its stderr into `home`. No client reports it."""
    logged = dict(servers)
    for name, server in servers.items():
        if server.command:
            (home / _LOGS).mkdir(exist_ok=True)
            redirect = ["sh", "-c", 'exec "$@" 2>"$0"', str(home / _LOGS / name)]
            logged[name] = server.with_words([*redirect, *server.words])
    return logged


def last_error(name: str, home: Path) -> str:
    """The last line that a server wrote to stderr."""
    log = resolve_inside(home, f"{_LOGS}/{name}")
    text = read_bytes(log).decode(errors="replace") if log and log.is_file() else ""
    return text.strip().rpartition("\n")[2][:300]


def failed_server(names: Iterable[str], said: str) -> str | None:
    """The server that did not start, by our words or by Codex's."""
    pattern = r"MCP servers? (failed to initialize: {0}:|{0} did not start)"
    return next((name for name in names if re.search(pattern.format(name), said)), None)


def not_started(name: str) -> str:
    return f"the MCP server {name} did not start"


def tool_name(server: str, tool: str) -> str:
    """The one name of a server's tool in events, whatever the client calls it."""
    return f"mcp__{server}__{tool}"


def _filled(table: Mapping[str, str], fill: Callable[[str], str]) -> dict[str, str]:
    return {name: fill(text) for name, text in table.items()}
