"""The base class of agent clients, and the helpers that they share."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import Any

from ues.agents.agent import Agent, RunRequest
from ues.agents.profile import Profile
from ues.agents.skill_folders import placed
from ues.agents.stream import StreamReader
from ues.agents.transcript import Transcript
from ues.documents import Document
from ues.errors import UesError
from ues.process import Finished, LaunchError, run_process
from ues.settings import Project

# fmt: off
_ORDINARY_VARIABLES = (
    "PATH", "LANG", "LC_*", "TZ", "USER", "LOGNAME", "SHELL", "*_PROXY", "SSL_CERT_*",
    "NODE_EXTRA_CA_CERTS", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT",
    "REQUESTS_CA_BUNDLE", "JAVA_HOME", "GOROOT", "PROGRAMFILES*", "PROGRAMDATA",
)
_TOOLCHAIN_HOMES = {
    "RUSTUP_HOME": ".rustup", "ASDF_DATA_DIR": ".asdf", "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
}
# fmt: on
_GIT_SETTINGS = (
    "[user]\nname = UES agent\nemail = agent@ues.invalid\n[init]\ndefaultBranch = main\n"
)
START_SECONDS = 60
"""For a command that only starts a client, and calls no model."""


@dataclass(frozen=True, kw_only=True)
class LaunchContext:
    """What a client is told about the run that it is about to start."""

    executable: str
    home: Path
    """Empty and thrown away after the run. The client's settings go here."""
    workspace: Path
    request: RunRequest
    inside: Callable[[Path], Path] = Path
    """Gives a path as the sandboxed client sees it. Arguments and variables are translated
    without this; a path that is written into a settings file works either way."""
    is_confined: bool = False
    """Whether a sandbox keeps it from the user's files, so that its own limits can be wider."""
    in_container: bool = False
    """Whether it runs in a container, all of whose files are the agent's to change."""


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to start a client for one run."""

    arguments: list[str]
    """Without the executable."""
    env: dict[str, str] = field(default_factory=dict)
    stdin: str | None = None
    """By default the prompt."""
    base_url: str | None = None
    """Where the model is, if not in a `*_BASE_URL` variable."""
    model_urls: tuple[str, ...] = ()
    """Where else the client must connect when the network is cut down to the model."""
    programs: tuple[Path, ...] = ()
    """Further programs that it starts, which are not on PATH."""
    login_files: Mapping[Path, Path] = field(default_factory=dict)
    """The user's login files, each by the place in the throw-away home where the client reads it.

    A token that the client renews reaches the user's file. A missing file is skipped.
    """
    login_section: str | None = None
    """The one top-level key of those files that is shared; by default all."""
    sign_in: list[object] = field(default_factory=list)
    """Settings that were carried over. Credentials among them are masked in all output."""
    start_failure: Callable[[], str | None] | None = None
    """Why the run is void, where the stream would not say. Asked until the model first answers."""
    warnings: tuple[str, ...] = ()
    """How the run differs from the client's ordinary use; they go into the receipt."""


class Client:
    """Teaches UES to drive one agent program. Override `launch`, and set what else differs.

    UES supplies the throw-away home, the sandbox, the time limits, redaction and the receipt.
    """

    skills_folder: str = ".agents/skills"
    """Where in the workspace the skills under test go."""
    other_skill_folders: tuple[str, ...] = ()
    """Where else in a project the client finds skills."""
    settings_files: tuple[str, ...] = ()
    """What a workspace could use to change the client's model, tools or hooks."""
    reader: type[StreamReader] | None = None
    """Turns lines of JSON into events. With None, stdout is the agent's answer."""
    tool_names: tuple[str, ...] | None = None
    """Every tool that its events can name; None if unknown. A check may forbid only these."""
    hides_subagent_events: bool = False
    ends_probes: bool = False
    """Whether `launch` honours `RunRequest.probe`. Otherwise the caller has to stop the run."""
    answers_questions: bool = False
    """Whether `launch` honours `RunRequest.instructions`."""
    appends_instructions: bool = False
    """Whether `launch` honours `RunRequest.added_instructions`."""
    takes_mcp_servers: bool = False
    """Whether `launch` honours `RunRequest.mcp_servers`, and the run fails if one cannot start."""
    conversation_files: tuple[str, ...] | None = None
    """Globs of the files in its home that let it continue a `RunRequest.conversation`. None if
    it cannot."""
    totals_span_conversation: bool = False
    """Whether the tokens and cost that it reports include those of the earlier turns."""
    allowed_flags: tuple[str, ...] | None = None
    """The flags that a profile's `args` may hold; None allows any. Other flags could undo what
    the profile binds, now or in the client's next release."""
    own_settings: tuple[str, ...] = ()
    """The keys of a profile that mean something to this client alone."""
    version_arguments: tuple[str, ...] = ()
    """Those that make it print its version and exit, such as `("--version",)`."""
    has_own_sandbox: bool = False
    """Whether it confines its commands' writes by itself, and cannot work where that fails."""
    needs_model: bool = True
    has_executable: bool = True

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    @classmethod
    def check_profile(cls, profile: Profile) -> None:
        """Raise `ValueError` for a profile that this client cannot honour."""

    @classmethod
    def default_model(cls) -> str | None:
        """The model that the user's own settings for this client choose, if they choose one."""
        return None

    @property
    def reports_events(self) -> bool:
        """Whether its tool calls, skill loads and tokens can be seen."""
        return self.reader is not None

    def launch(self, context: LaunchContext) -> Launch:
        """Write the client's settings into `context.home`, and say how to start it."""
        raise NotImplementedError(f"{type(self).__name__} must define launch()")

    def check(self, context: LaunchContext, run: Callable[[Sequence[str]], Finished]) -> None:
        """Raise `LaunchError` if the client would start, but its tools would fail here.

        Called once, before the first run. `run` starts a command as the client will be started.
        """

    def place_skills(self, request: RunRequest, workspace: Path) -> AbstractContextManager[None]:
        """Put the skills under test where the client finds them, for the length of the run."""
        return placed(request.skills, workspace, self.skills_folder)

    def in_process_agent(self, project: Project) -> Agent | None:
        """For an agent that is a Python object and not a program; `launch` is then never called."""
        return None

    def reach(self, workspace: Path) -> list[Path]:
        """The workspace, then the folders above it that the client searches. Ask after `launch`."""
        return repository_folders(workspace) or [workspace, *workspace.parents]

    def reader_for(self, request: RunRequest, transcript: Transcript) -> StreamReader | None:
        return self.reader(transcript) if self.reader else None

    def after_run(self, home: Path, transcript: Transcript) -> None:
        """Add what the client left in its home and not in its stream."""

    def key_for_base_url(self) -> str:
        """The user's own sign-in is never sent to an address from a profile."""
        name = self.profile.api_key_env
        if name and not os.environ.get(name):
            raise UesError("the variable that the profile's api_key_env names is not set")
        return os.environ[name] if name else "none"


def repository_folders(workspace: Path) -> list[Path]:
    """From the workspace up to the root of its git repository; empty if it is in none."""
    folders = [workspace, *workspace.parents]
    roots = (index for index, folder in enumerate(folders) if (folder / ".git").exists())
    return folders[: next(roots, -1) + 1]


def variables(*patterns: str, source: Mapping[str, str] | None = None) -> dict[str, str]:
    """The variables whose names fit a pattern, from `source` or else our own environment."""
    source = os.environ if source is None else source
    return {name: source[name] for name in filter(_any_of(patterns).match, source)}


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)", re.IGNORECASE)


def isolated_environment(home: Path, wanted: dict[str, str]) -> dict[str, str]:
    """Nothing of the user's but `wanted`, and how to find programs and reach the network."""
    # Beside the home: Codex will not work from a home that lies in the temporary folder.
    scratch = home.with_name("tmp")
    scratch.mkdir(exist_ok=True)
    folders = {
        **dict.fromkeys(("HOME", "USERPROFILE"), home),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch),
        **dict.fromkeys(("XDG_CONFIG_HOME", "APPDATA"), home / ".config"),
        **dict.fromkeys(("XDG_DATA_HOME", "LOCALAPPDATA"), home / ".local/share"),
        "XDG_STATE_HOME": home / ".local/state",
        "XDG_CACHE_HOME": home / ".cache",
    }
    own = {name: str(path) for name, path in folders.items()}
    if not (home / ".gitconfig").exists():
        (home / ".gitconfig").write_text(_GIT_SETTINGS, encoding="utf-8")
    # A version manager would look for its toolchains in the empty home.
    homes = {name: user_folder(name, default) for name, default in _TOOLCHAIN_HOMES.items()}
    toolchains = {name: str(path) for name, path in homes.items() if os.path.isdir(path)}  # noqa: PTH112
    return variables(*_ORDINARY_VARIABLES) | toolchains | wanted | own


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def read_user_json(file: Path) -> dict[str, Any]:
    data = Document.load(file).data if file.is_file() and file.stat().st_size else {}
    return data if isinstance(data, dict) else {}


def program_version(executable: str, *arguments: str) -> str | None:
    """The version that a program prints for `--version`, or None. It is asked once."""
    return _ask_version(executable, arguments or ("--version",), Path(executable).stat().st_mtime)


@cache
def _ask_version(executable: str, arguments: tuple[str, ...], _modified: float) -> str | None:
    # Even for --version, a client makes folders in its home.
    with tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as scratch:
        (home := Path(scratch, "home")).mkdir()
        env = isolated_environment(home, {"OPENCODE_DISABLE_MODELS_FETCH": "1"})
        try:
            done = run_process([executable, *arguments], cwd=home, env=env, timeout=START_SECONDS)
        except LaunchError:
            return None
    found = re.search(r"\d+\.\d+\.\d+", done.stdout.text)
    return found[0] if found and done.exit_code == 0 else None
