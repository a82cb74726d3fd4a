"""Runtime profiles: all that binds an agent. They come from the settings, never from a suite."""

import re
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, Self

from pydantic import Field, RootModel, field_validator, model_validator

from ues.agents.redaction import is_secret_name
from ues.errors import UesError, suggestion
from ues.files import MEGABYTE
from ues.hashing import json_digest
from ues.models.endpoint import BaseUrl, VariableName
from ues.records import Record
from ues.settings import Project

Capability = Literal["edit", "shell", "web", "subagents"]
"""Reading the workspace and loading skills are always allowed."""

STOCK_PROFILES = ("opencode", "claude", "codex", "builtin")
_ONLY_BUILTIN = (
    "max_turns",
    "reengagements",
    "max_output_tokens",
    "temperature",
    "command_timeout_seconds",
)
_BYPASS = re.compile(
    r"(?i)--(?:allow-)?dangerously[\w-]*|bypass.?permissions|danger-full-access"
    r"|(?:--|approval-mode[\s=]+)yolo|--(?:auto|full-auto|auto-approve|approve-for-me|yes-always"
    r"|(?:trust|allow)-all(?:-tools)?)(?![\w-])"
)
# Whatever is not listed could undo what the profile binds, now or in a client's next release.
_SAFE_FLAGS = {
    "opencode": ("--agent", "--variant", "--thinking", "--pure"),
    "claude": ("--effort", "--max-turns", "--max-budget-usd", "--append-system-prompt"),
    "codex": ("--disable",),
}


class Profile(Record):
    client: Literal["opencode", "claude", "codex", "builtin", "command"]
    executable: str | None = Field(default=None, min_length=1)
    """By default the client's name, on PATH. A relative path starts at the project."""
    args: tuple[str, ...] = ()
    model: str | None = Field(default=None, pattern=r"^[^\s-]\S*$")
    workspace: Path | None = None
    """Runs may work only inside this folder."""
    timeout_seconds: float = Field(default=900, gt=0)
    idle_timeout_seconds: float = Field(default=300, gt=0)
    output_limit_bytes: int = Field(default=256 * MEGABYTE, gt=0)
    capabilities: tuple[Capability, ...] = ("edit", "shell", "subagents")
    base_url: BaseUrl | None = None
    api_key_env: VariableName | None = None
    env: dict[VariableName, str] = Field(default_factory=dict)
    pass_env: tuple[VariableName, ...] = ()
    trust_workspace: bool = False
    """Whether a workspace may bring its own client settings, which can add hooks and tools."""
    synthetic: bool = False
    stream: Literal["opencode", "claude", "codex"] | None = None
    """For a command that prints in a client's format."""
    skills_folder: str | None = None
    """Where a command looks for skills, within the workspace."""
    max_turns: int = Field(default=50, ge=1)
    reengagements: int = Field(default=0, ge=0)
    """How many fresh attempts follow one that uses up its turns."""
    max_output_tokens: int | None = Field(default=None, ge=1)
    """Of one reply, in place of the model tier's limit."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    command_timeout_seconds: float = Field(default=120, gt=0)

    @property
    def digest(self) -> str:
        return json_digest(self.model_dump(mode="json"))

    @property
    def receipt_facts(self) -> dict[str, Any]:
        return {
            "agent": self.client,
            "source": "synthetic" if self.synthetic else "live",
            "model": self.model,
            "profile_digest": self.digest,
        }

    @field_validator("env")
    @classmethod
    def _no_credentials(cls, env: dict[str, str]) -> dict[str, str]:
        for name in filter(is_secret_name, env):
            raise ValueError(f"{name} is a credential: export it, and name it in pass_env")
        return env

    @field_validator("skills_folder")
    @classmethod
    def _inside_the_workspace(cls, folder: str | None) -> str | None:
        if folder and ((path := PureWindowsPath(folder)).anchor or ".." in path.parts):
            raise ValueError("should be a relative path inside the workspace")
        return folder

    @model_validator(mode="after")
    def _no_bypass(self) -> Self:
        if found := _BYPASS.search(
            " ".join((self.executable or "", *self.args, *self.env.values()))
        ):
            raise ValueError(f"{found[0]} bypasses permissions, and is never passed to an agent")
        if safe := _SAFE_FLAGS.get(self.client):
            for word in self.args:
                if word.startswith("-") and word.partition("=")[0] not in safe:
                    raise ValueError(f"args may hold only {', '.join(safe)}, not {word}")
        return self

    @model_validator(mode="after")
    def _fits_its_client(self) -> Self:
        if self.client == "command" and not self.executable:
            raise ValueError("a command needs an executable")
        if self.client != "command" and (self.stream or self.skills_folder):
            raise ValueError("stream and skills_folder are only for the client 'command'")
        if self.client == "codex" and "shell" not in self.capabilities:
            raise ValueError("Codex reads files and skills through its shell, so it needs 'shell'")
        if self.api_key_env and not self.base_url:
            raise ValueError("api_key_env needs base_url; for other keys, use pass_env")
        if self.client == "builtin" and (self.executable or self.args):
            raise ValueError("the built-in agent takes no executable and no args")
        for name in () if self.client == "builtin" else _ONLY_BUILTIN:
            if getattr(self, name) != Profile.model_fields[name].default:
                raise ValueError(f"{name} is only for the client 'builtin'")
        return self


class Profiles(RootModel[dict[str, Profile]]):
    root: dict[str, Profile] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _name_implies_client(cls, tables: object) -> object:
        if not isinstance(tables, dict):
            return tables
        return {
            name: {"client": name if name in STOCK_PROFILES else "command", **table}
            if isinstance(table, dict)
            else table
            for name, table in tables.items()
        }


def load_profile(project: Project, name: str, model: str | None = None) -> Profile:
    """The profile `[agents.NAME]`, or a stock one. `model` is the user's choice for this run."""
    profiles = {stock: Profile.model_validate({"client": stock}) for stock in STOCK_PROFILES}
    profiles |= project.section("agents", Profiles).root
    if name not in profiles:
        hint = suggestion(name, profiles) or f" (there are: {', '.join(profiles)})"
        raise UesError(f"unknown agent {name!r}{hint}")
    profile = profiles[name]
    if model and profile.model not in (None, model):
        raise UesError(f"the profile {name!r} binds the model {profile.model}, not {model}")
    if model and not re.fullmatch(r"[^\s-]\S*", model):
        raise UesError(f"{model!r} is not a model's name")
    if not (model or profile.model or profile.client == "command"):
        raise UesError(
            f"no model is named for the agent {name!r}: give one, or set it in a profile"
        )
    executable = profile.executable or profile.client
    if Path(executable).name != executable:
        executable = str(project.root / Path(executable).expanduser())
    bound = {
        "model": model or profile.model,
        "executable": None if profile.client == "builtin" else executable,
        "args": tuple(word.replace("{project}", str(project.root)) for word in profile.args),
        "workspace": profile.workspace and project.root / profile.workspace.expanduser(),
    }
    return profile.model_copy(update=bound)
