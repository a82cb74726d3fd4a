"""What the user chose for one run, whichever door they came through."""

from dataclasses import dataclass
from pathlib import Path

from ues.settings import Project


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    project: Project
    skills: tuple[Path, ...] = ()
    """Folders of the catalog; none means that it is found in the project."""
    router: str | None = None
    """None leaves the choice to the settings, and else to `lexical`."""
    profile: str = "v11"
    without: tuple[str, ...] = ()
    model: str | None = None
    update: bool = False
    """Screenshots and accepted misses may be written."""
