"""What a client's module provides, and what they share."""

import os
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ues.agents.agent import RunRequest
from ues.agents.profile import Profile
from ues.agents.stream import StreamReader
from ues.agents.transcript import Transcript
from ues.documents import Document
from ues.errors import UesError

# fmt: off
_ORDINARY_VARIABLES = (
    "PATH", "LANG", "LC_*", "TZ", "USER", "LOGNAME", "SHELL", "*_PROXY", "SSL_CERT_*",
    "NODE_EXTRA_CA_CERTS", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT",
)
# fmt: on


@dataclass(frozen=True, kw_only=True)
class Launch:
    arguments: list[str]
    env: dict[str, str]
    base_url: str | None = None
    """Where the model is, if not at the provider's usual address or in a `*_BASE_URL` variable."""
    sign_in: list[object] = field(default_factory=list)
    """Settings that were carried over. Credentials among them are masked in all output."""


class Client(ABC):
    skills_folder: str
    """Where in the workspace the skills under test go."""
    searched_folders: tuple[str, ...] = ()
    """Every folder in which the host finds a project's skills."""
    settings_files: tuple[str, ...] = ()
    """What a workspace could use to change the client's model, tools or hooks."""
    reader: type[StreamReader] | None
    """None for plain text."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    @abstractmethod
    def launch(self, executable: str, home: Path, workspace: Path) -> Launch:
        """Prepare the empty `home`, and say how to start the client. The prompt goes to stdin."""

    def reach(self, workspace: Path) -> list[Path]:
        """The workspace, then the folders above it that the client searches. Ask after `launch`."""
        return repository_folders(workspace) or [workspace, *workspace.parents]

    def reader_for(self, request: RunRequest, transcript: Transcript) -> StreamReader | None:
        return self.reader(transcript) if self.reader else None

    def after_run(self, home: Path, transcript: Transcript) -> None:  # noqa: B027 - optional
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


def variables(*patterns: str) -> dict[str, str]:
    """Those of our own environment variables whose names fit."""
    return {
        name: os.environ[name]
        for name in os.environ
        if any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)
    }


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
    return variables(*_ORDINARY_VARIABLES) | wanted | own


def user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default)


def read_user_json(file: Path) -> dict[str, Any]:
    data = Document.load(file).data if file.is_file() and file.stat().st_size else {}
    return data if isinstance(data, dict) else {}


def share_sign_in(users_file: Path, link: Path) -> dict[str, Any]:
    """A link, not a copy: a token renewed in a copy would sign the user out. Gives its content."""
    if users_file.is_file():
        link.parent.mkdir(parents=True, exist_ok=True)
        try:
            link.symlink_to(users_file.absolute())
        except OSError:  # Windows lets few users make links.
            shutil.copy(users_file, link)
    return read_user_json(users_file)
