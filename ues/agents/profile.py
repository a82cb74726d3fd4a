"""Runtime profiles: all that binds an agent. They come from the settings, never from a suite."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import (
    Field,
    RootModel,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ues.agents.registry import client_class, client_names
from ues.errors import UesError, suggestion
from ues.files import MEGABYTE
from ues.hashing import json_digest
from ues.models.endpoint import BaseUrl, VariableName
from ues.paths import is_plainly_relative
from ues.records import Record, first_fault
from ues.redaction import is_credential
from ues.sandbox.selection import AUTO, NONE, container_engines, require_known
from ues.settings import Project

if TYPE_CHECKING:
    from ues.agents.clients.client import Client

Capability = Literal["edit", "shell", "web", "subagents"]
"""Reading the workspace and loading skills are always allowed."""

DEFAULT_CLIENT = "command"
"""For a profile that names no client, and is not named after one."""
_CLIENT_SPECIFIC_KEYS = {
    "stream",
    "skills_folder",
    "max_turns",
    "reengagements",
    "max_output_tokens",
    "reasoning_effort",
    "temperature",
    "command_timeout_seconds",
}
_LATER_KEYS = (
    "sandbox",
    "read_paths",
    "write_paths",
    "network",
    "allow_urls",
    "image",
    "mcp_servers",
    "reasoning_effort",
)
_BYPASS = re.compile(
    r"(?i)--(?:allow-)?dangerously[\w-]*|bypass.?permissions|danger-full-access"
    r"|(?:--|approval-mode[\s=]+)yolo|--(?:auto|full-auto|auto-approve|approve-for-me|yes-always"
    r"|(?:trust|allow)-all(?:-tools)?)(?![\w-])"
)


class Profile(Record):
    client: str
    """`opencode`, `claude`, `codex`, `hermes`, `builtin`, `command` or a plugin's. By default the
    profile's name if that is a client's, else `command`."""
    executable: str | None = Field(default=None, min_length=1)
    """By default the client's name, on PATH. A relative path starts at the project."""
    args: tuple[str, ...] = ()
    """More arguments for the client. `{project}` stands for the project's folder."""
    model: str | None = Field(default=None, pattern=r"^[^\s-]\S*$")
    """If set, a run that names another is refused. OpenCode takes `provider/model[#variant]`."""
    workspace: Path | None = None
    """Runs may work only inside this folder."""
    timeout_seconds: float = Field(default=900, gt=0)
    """The time limit of a whole run."""
    idle_timeout_seconds: float = Field(default=300, gt=0)
    """No progress for this long ends the run as stalled."""
    output_limit_bytes: int = Field(default=256 * MEGABYTE, gt=0)
    """For stdout and stderr together."""
    capabilities: tuple[Capability, ...] = ("edit", "shell", "subagents")
    """What the agent may do. Reading and loading skills are always allowed. Codex needs `shell`."""
    base_url: BaseUrl | None = None
    """A model server of your own. Your sign-in is then not used."""
    api_key_env: VariableName | None = None
    """The name of the variable that holds the key for `base_url`."""
    env: dict[VariableName, str] = Field(default_factory=dict)
    """Variables to set. Credentials are refused: name those in `pass_env`."""
    pass_env: tuple[VariableName, ...] = ()
    """The names of your own variables to pass on."""
    trust_workspace: bool = False
    """Let the workspace bring client settings, such as `.claude/settings.json`. They can add hooks
    and tools, so by default such a workspace is refused."""
    mcp_servers: tuple[str, ...] = ()
    """Globs of the names of the MCP servers that a task may bring. `trust_workspace` allows all."""
    sandbox: str = AUTO
    """`auto`, a backend such as `bubblewrap`, or `none` to run unconfined."""
    image: str | None = Field(default=None, pattern=r"^\w\S*$")
    """The name of a container image to run in, for tasks that name none."""
    read_paths: tuple[Path, ...] = ()
    """Further files and folders that a run may read. A relative path starts at the project, and
    each must exist."""
    write_paths: tuple[Path, ...] = ()
    """Further files and folders that a run may write."""
    network: Literal["open", "model"] = "open"
    """`model` leaves only the model's address and `allow_urls` reachable. Graders then reach only
    `allow_urls`."""
    allow_urls: tuple[BaseUrl, ...] = ()
    """Further hosts and ports that stay reachable when the network is cut."""
    synthetic: bool = False
    """Marks the results as those of a stand-in, not of a real model."""
    stream: str | None = None
    """Only for `command`: read its output in the format of `claude`, `opencode` or `codex`."""
    skills_folder: str | None = None
    """Only for `command`: where it looks for skills, within the workspace."""
    max_turns: int = Field(default=50, ge=1)
    """Only for `builtin`: the model's replies in one attempt."""
    reengagements: int = Field(default=0, ge=0)
    """Only for `builtin`: how many fresh attempts follow one that uses up its turns."""
    max_output_tokens: int | None = Field(default=None, ge=1)
    """Only for `builtin`: the limit of one reply, reasoning included. By default it is the model
    tier's, and grows when a model needs more."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    """Only for `builtin`: as near as the model allows. By default the provider's."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    """Only for `builtin`: from 0 to 2. By default the server's."""
    command_timeout_seconds: float = Field(default=120, gt=0)
    """Only for `builtin`: for one shell command or search. The model is told, and goes on."""

    @property
    def digest(self) -> str:
        """A later setting counts only once it is set, so that stored receipts still match."""
        unset = {key for key in _LATER_KEYS if key not in self.model_fields_set}
        return json_digest(self.model_dump(mode="json", exclude=unset))

    @property
    def receipt_facts(self) -> dict[str, Any]:
        return {
            "agent": self.client,
            "source": "synthetic" if self.synthetic else "live",
            "model": self.model,
            "profile_digest": self.digest,
        }

    def new_client(self) -> "Client":
        return client_class(self.client)(self)

    @field_validator("client", "sandbox")
    @classmethod
    def _is_registered(cls, name: str, info: ValidationInfo) -> str:
        try:
            (client_class if info.field_name == "client" else require_known)(name)
        except UesError as error:
            raise ValueError(str(error)) from error
        return name

    @field_validator("env")
    @classmethod
    def _no_credentials(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if is_credential(name, value):
                raise ValueError(f"{name} is a credential: export it, and name it in pass_env")
        return env

    @field_validator("skills_folder")
    @classmethod
    def _inside_the_workspace(cls, folder: str | None) -> str | None:
        if folder and not is_plainly_relative(folder):
            raise ValueError("should be a relative path inside the workspace")
        return folder

    @model_validator(mode="after")
    def _no_bypass(self) -> Self:
        if found := _BYPASS.search(
            " ".join((self.executable or "", *self.args, *self.env.values()))
        ):
            raise ValueError(f"{found[0]} bypasses permissions, and is never passed to an agent")
        if (safe := client_class(self.client).allowed_flags) is not None:
            for word in self.args:
                if word.startswith("-") and word.partition("=")[0] not in safe:
                    allowed = ", ".join(safe) or "plain words"
                    raise ValueError(f"args may hold only {allowed}, not {word}")
        return self

    @model_validator(mode="after")
    def _fits_its_client(self) -> Self:
        client = client_class(self.client)
        client.check_profile(self)
        if self.network == "model" and self.sandbox == NONE:
            raise ValueError("the network cannot be cut without a sandbox")
        if self.image and self.sandbox not in (AUTO, *container_engines()):
            raise ValueError(f"an image needs a container, not the sandbox {self.sandbox}")
        if self.allow_urls and self.network != "model":
            raise ValueError('allow_urls needs network = "model"')
        changed = self.model_dump(by_alias=False, exclude_defaults=True).keys()
        for key in sorted(changed & _CLIENT_SPECIFIC_KEYS - set(client.own_settings)):
            owners = [name for name in client_names() if key in client_class(name).own_settings]
            raise ValueError(f"{key} is only for the client {' or '.join(map(repr, owners))}")
        return self


class Profiles(RootModel[dict[str, Profile]]):
    root: dict[str, Profile] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _name_implies_client(cls, tables: object) -> object:
        if not isinstance(tables, dict):
            return tables
        return {
            name: {"client": name if name in client_names() else DEFAULT_CLIENT, **table}
            if isinstance(table, dict)
            else table
            for name, table in tables.items()
        }


def load_profile(project: Project, name: str, model: str | None = None) -> Profile:
    """The profile `[agents.NAME]`, or a stock one. `model` is the user's choice for this run."""
    profiles = project.section("agents", Profiles).root
    stock = [client for client in client_names() if client != DEFAULT_CLIENT]
    if name not in (known := dict.fromkeys((*stock, *profiles))):
        hint = suggestion(name, known) or f" (there are: {', '.join(known)})"
        raise UesError(f"unknown agent {name!r}{hint}")
    try:
        profile = profiles.get(name) or Profile(client=name)
    except ValidationError as error:
        cause = first_fault(error, Profile)[1]
        raise UesError(f"the agent {name!r} needs a profile, [agents.{name}]: {cause}") from error
    if model and profile.model not in (None, model):
        raise UesError(f"the profile {name!r} binds the model {profile.model}, not {model}")
    if model and not re.fullmatch(r"[^\s-]\S*", model):
        raise UesError(f"{model!r} is not a model's name")
    client = client_class(profile.client)
    if client.needs_model and not (model or profile.model):
        raise UesError(
            f"no model is named for the agent {name!r}: give one, or set it in a profile"
        )
    executable = profile.executable or profile.client
    if Path(executable).name != executable:
        executable = str(project.root / Path(executable).expanduser())
    bound: dict[str, object] = {
        "model": model or profile.model,
        "executable": executable if client.has_executable else None,
        "args": tuple(word.replace("{project}", str(project.root)) for word in profile.args),
        "workspace": profile.workspace and project.root / profile.workspace.expanduser(),
    }
    for key in profile.model_fields_set & {"read_paths", "write_paths"}:
        bound[key] = paths = tuple(project.root / p.expanduser() for p in getattr(profile, key))
        for missing in (path for path in paths if not path.exists()):
            raise UesError(f"{missing}, in the {key} of the agent {name!r}, does not exist")
    return profile.model_copy(update=bound)
