"""What a task adds around the agent: variables, a set-up command and MCP servers."""

import os
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from ues.agents.mcp_servers import McpServer, ServerName
from ues.agents.profile import DEFAULT_CLIENT, Profile
from ues.documents import Document
from ues.errors import InputError, UesError, misspells, suggestion
from ues.evals.live.graders.base import TaskContext
from ues.evals.live.graders.checks import ToolCheck
from ues.evals.live.graders.command import interpreter, suite_path
from ues.evals.live.suite_files import SuiteFiles, mentioned, scripts_and_helpers
from ues.files import read_bytes
from ues.models.endpoint import VariableName
from ues.records import StoredRecord
from ues.sandbox.containers.image import Image

PORT_VARIABLE = "UES_PORT"
SUITE_VARIABLE = "UES_SUITE_DIR"
MCP_FILE = ".mcp.json"
_WAY_OUT = f"if the task does not need its fixture's {MCP_FILE}, give it mcpServers: {{}}"
# These choose the model, the client's settings, what the sandbox opens, or code that is loaded
# before the sandbox closes.
# fmt: off
_RESERVED = (
    "PATH", "PATHEXT", "HOME", "USERPROFILE", "*APPDATA", "TMPDIR", "TEMP", "TMP", "SHELL", "XDG_*",
    "LD_*", "DYLD_*", "GCONV_PATH", "BASH_ENV", "BUN_*", "NODE_OPTIONS", "NODE_TLS_*", "PYTHONHOME",
    "*_PROXY", "SSL_CERT_*", "*_CA_CERTS", "*_CA_BUNDLE", "JAVA_HOME", "GOROOT", "RUSTUP_HOME",
    "ASDF_DATA_DIR", "MISE_DATA_DIR", "VOLTA_HOME", "PLAYWRIGHT_BROWSERS_PATH", "UES_*", "CLAUDE_*",
    "ANTHROPIC_*", "OPENAI_*", "CODEX_*", "OPENCODE_*", "HERMES_*", "DOCKER_*", "CONTAINER*",
)
# fmt: on
_SHELL_WORD = re.compile(r"(?<![^\s;&|(<])(?<!> )[\w.][\w./@+-]*(?![^\s;&|)])")


def _unreserved(name: str) -> str:
    if any(fnmatchcase(name.upper(), pattern) for pattern in _RESERVED):
        raise ValueError(f"{name} could widen what the agent may do; set it in the profile's env")
    return name


def _as_text(value: object) -> object:
    """YAML reads `PORT: 8000` and `DEBUG: true` as a number and a boolean."""
    return str(value).lower() if isinstance(value, int | float) else value


Variables = dict[
    Annotated[VariableName, AfterValidator(_unreserved)],
    Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_as_text)],
]


class _McpFile(StoredRecord):
    mcp_servers: dict[ServerName, dict[str, object]] = Field(default_factory=dict)


class Answers(NamedTuple):
    """What a set-up or a server must not get by naming it."""

    closed: Collection[Path]
    doubtful: Collection[Path] = ()
    """What the graders' scripts name."""


@dataclass(frozen=True)
class SetUp:
    written: str | list[str]
    words: list[str]
    files: SuiteFiles
    """What it names of the suite. It can read nothing else of it."""
    timeout_seconds: float

    @classmethod
    def of(
        cls, written: str | list[str], task: TaskContext, answers: Answers, timeout: float
    ) -> "SetUp":
        """`written` is a script of the suite, a shell line, or a list of words."""

        def absolute(word: str) -> str:
            path = suite_path(word, task)
            return str(path) if path and (path.is_file() or "/" in word) else word

        if not isinstance(written, str):
            words = [*map(absolute, written)]
        elif (script := suite_path(written, task)) and script.is_file():
            words = [*interpreter(script), str(script)]
        else:
            line = _SHELL_WORD.sub(lambda word: shlex.quote(absolute(word[0])), written)
            words = ["sh", "-ec", line]
        text = written if isinstance(written, str) else " ".join(written)
        return cls(written, words, mentioned(text, task.folder, *answers), timeout)


@dataclass(frozen=True, kw_only=True)
class Environment:
    """It can only narrow what the profile allows."""

    env: Mapping[str, str] = field(default_factory=dict)
    set_up: SetUp | None = None
    servers: Mapping[str, McpServer] = field(default_factory=dict)
    """As they were written."""
    server_files: SuiteFiles = field(default_factory=lambda: SuiteFiles(Path()))
    timeout_seconds: float | None = None
    max_turns: int | None = None
    instructions: str | None = None
    """Added to the agent's system prompt."""
    image: Image | None = None
    """Set-up, the agent and the graders each run in a container of it."""

    def definition(self) -> dict[str, object]:
        """What it adds to the task's digest."""
        servers = {name: each.model_dump(mode="json") for name, each in self.servers.items()}
        return {
            "env": dict(self.env),
            "setup": self.set_up and [self.set_up.written, self.set_up.files.digest],
            "mcpServers": servers and [servers, self.server_files.digest],
            "timeoutSeconds": self.timeout_seconds,
            "maxTurns": self.max_turns,
            "instructions": self.instructions,
            "image": self.image and self.image.definition,
        }

    def require_fit(self, profile: Profile) -> None:
        for name in self.env:
            if name in profile.env or any(fnmatchcase(name, each) for each in profile.pass_env):
                raise UesError(f"env sets {name}, which the profile sets too")
        if self.servers and not profile.new_client().takes_mcp_servers:
            raise UesError(f"the client {profile.client} cannot use MCP servers ({_WAY_OUT})")
        for name in () if profile.trust_workspace else self.servers:
            if not any(fnmatchcase(name, each) for each in profile.mcp_servers):
                raise UesError(
                    f"the profile does not allow the MCP server {name}: "
                    f'add mcp_servers = ["{name}"] to it ({_WAY_OUT})'
                )

    def require_tool(self, check: ToolCheck, task: TaskContext, profile: Profile) -> None:
        """A misspelt server, or tool of a server, would forbid nothing."""
        named = re.fullmatch(r"mcp__([\w-]+?)__(.*)", check.tool.lower())
        # A plugin's servers are named so, and are not the task's.
        if not named or named[1].startswith("plugin_"):
            return
        name, tool = named.groups()
        servers = {key.lower(): server for key, server in self.servers.items()}
        if name not in servers:
            may_have_own = profile.client == DEFAULT_CLIENT or profile.trust_workspace
            if servers or not may_have_own:
                raise UesError(f"the task has no MCP server {name}{suggestion(name, servers)}")
        elif not check.expect and re.fullmatch(r"[\w-]+", tool):
            words = _words_in_source(servers[name], task)
            if tool not in words and (near := [each for each in words if _is_slip(tool, each)]):
                raise UesError(
                    f"a check forbids {check.tool}, which the server's code does not name "
                    f"(did you mean {min(near)!r}?); if it is right, end it with *"
                )

    def servers_for(self, task: TaskContext, variables: Mapping[str, str]) -> dict[str, McpServer]:
        """Ready to start. `variables` are those of the profile and the trial."""

        def absolute(word: str) -> str:
            path = suite_path(word, task)
            is_own = path and any(map(path.is_relative_to, self.server_files.roots))
            return str(path) if is_own else word

        ready = {}
        for name, written in self.servers.items():
            ready[name] = server = written.expanded(variables)
            if server.command:
                # Codex would pass none of its own on.
                shared = {
                    key: variables[key] for key in (*self.env, PORT_VARIABLE) if key in variables
                }
                env = shared | {key: absolute(value) for key, value in server.env.items()}
                server = server.with_words([*map(absolute, server.words)])
                ready[name] = server.model_copy(update={"env": env})
        return ready


def _words_in_source(server: McpServer, task: TaskContext) -> set[str]:
    """Empty for a server whose code is neither in the suite nor in the fixture."""
    named = (task.fixture.sources.get(word) or suite_path(word, task) for word in server.words)
    files = scripts_and_helpers(file for file in named if file and file.is_file())
    texts = (read_bytes(file).decode(errors="replace").lower() for file in files)
    return {word for text in texts for word in re.findall(r"[\w-]{3,}", text)}


def _is_slip(written: str, word: str) -> bool:
    return sorted(written) == sorted(word) or misspells(written, [word])


def servers_in_fixture(task: TaskContext) -> dict[str, McpServer]:
    """Those of its `.mcp.json`. A task that needs them must not fail for their absence."""
    if not (file := task.fixture.sources.get(MCP_FILE)) or not os.path.isfile(file):  # noqa: PTH113
        return {}
    try:
        document = Document.load(file)
        names = document.validate(_McpFile).mcp_servers
        return {name: document.validate(McpServer, "mcpServers", name) for name in names}
    except InputError as error:
        raise UesError(f"{error} ({_WAY_OUT})") from error


def files_of(servers: Mapping[str, McpServer], task: TaskContext, answers: Answers) -> SuiteFiles:
    words = (word for each in servers.values() for word in (*each.words, *each.env.values()))
    named = " ".join(word for word in words if suite_path(word, task))
    return mentioned(named, task.folder, *answers)
