"""What the user chose for one run, through pytest or the command line."""

from dataclasses import dataclass
from pathlib import Path

from ues.settings import Project

DEFAULT_MARGIN = 0.10


@dataclass(frozen=True, kw_only=True)
class LiveOptions:
    agent: str
    runs: int = 1
    """Of each case. With `max_runs`, the most that any one task can get."""
    max_runs: int | None = None
    """Set to add trials only while the verdict is open, up to this mean over the tasks."""
    against: str | None = None
    """The git ref, or `profile:NAME`, that runs as the reference arm."""
    tolerance: float = DEFAULT_MARGIN
    """The largest drop in pass rate that counts as no worse."""
    mode: str = "both"
    """Whether tasks run with the skills (`ues`), without them (`baseline`), or `both`."""
    judge: str | None = None
    """The model that judges expectations in prose."""
    max_cost: float | None = None
    max_tokens: int | None = None
    keep: bool = False
    """Keep each workspace after its trial."""
    records_triggers: bool = False
    """Trigger cases are recorded in the verdict file, and not run as a fixed number of trials."""

    @property
    def is_auto(self) -> bool:
        return self.max_runs is not None


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    project: Project
    skills: tuple[Path, ...] = ()
    """Folders of the catalog; none means that it is found in the project."""
    router: str | None = None
    """None leaves the choice to the settings, and else to the recorded verdicts."""
    profile: str = "v11"
    without: tuple[str, ...] = ()
    model: str | None = None
    update: bool = False
    """Screenshots and accepted misses may be written."""
    live: LiveOptions | None = None
    """With an agent named, `model` is the agent's and not the router's."""

    @property
    def router_model(self) -> str | None:
        return None if self.live else self.model
