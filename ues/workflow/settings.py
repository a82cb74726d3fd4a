"""The settings section `workflow`."""

from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from ues.models.endpoint import BaseUrl, VariableName
from ues.records import Record
from ues.workflow.plans.paths import leaves_repository, normalised


class HermesSettings(Record):
    executable: str = Field(default="hermes", min_length=1)
    """A relative path starts at the project."""
    model: str | None = Field(default=None, pattern=r"^[^\s-]\S*$")
    """By default the one that you set Hermes up with."""
    base_url: BaseUrl | None = None
    """A model server. With it, nothing of your own set-up is used."""
    api_key_env: VariableName | None = None
    """The name of the variable that holds the key for `base_url`."""
    timeout_seconds: float = Field(default=600, gt=0)
    """For one attempt."""
    max_turns: int = Field(default=60, ge=1)
    """For one attempt."""
    synthetic: bool = False
    """Marks the results as those of a stand-in."""
    sandbox: str = "auto"
    """As in a profile."""
    read_paths: tuple[Path, ...] = ()
    """What else Hermes may read in the sandbox. A relative path starts at the project."""

    @model_validator(mode="after")
    def _address_is_complete(self) -> Self:
        if self.base_url and not self.model:
            raise ValueError("base_url needs a model")
        if self.api_key_env and not self.base_url:
            raise ValueError("api_key_env needs base_url")
        return self


class WorkflowSettings(Record):
    agent: str | None = None
    """The profile that runs tasks when none is named."""
    check_timeout_seconds: float = Field(default=1800, gt=0)
    """For each check of a plan."""
    check_sandbox: str = "auto"
    """The backend for the checks of work that an agent did in a sandbox, or `none`."""
    check_write_paths: tuple[Path, ...] = ()
    """What else the checks may write in that sandbox. Paths start at the project, or at `~`."""
    linked: tuple[str, ...] = ()
    """Ignored paths of which a worktree gets a copy, besides the dependency folders."""
    hermes: HermesSettings = Field(default_factory=HermesSettings)
    """The settings of `ues hermes`."""

    @field_validator("linked")
    @classmethod
    def _inside_the_project(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        for path in paths:
            if leaves_repository(path) or normalised(path) == ".":
                raise ValueError(f"{path!r} is not a path inside the project")
        return tuple(map(normalised, paths))
