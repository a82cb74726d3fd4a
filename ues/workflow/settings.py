"""The settings section `workflow`."""

from pydantic import Field, field_validator

from ues.records import Record
from ues.workflow.paths import leaves_repository, normalised


class WorkflowSettings(Record):
    agent: str | None = None
    """The profile that runs tasks when none is named."""
    check_timeout_seconds: float = Field(default=1800, gt=0)
    linked: tuple[str, ...] = ("node_modules", ".venv", "venv")
    """Ignored folders that a worktree gets as links to the project's own."""

    @field_validator("linked")
    @classmethod
    def _inside_the_project(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        for path in paths:
            if leaves_repository(path) or normalised(path) == ".":
                raise ValueError(f"{path!r} is not a path inside the project")
        return tuple(map(normalised, paths))
