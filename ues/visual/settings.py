"""The `visual` section of the settings."""

from ues.settings import Project
from ues.visual.spec import PixelRule


class VisualSettings(PixelRule):
    baselines: str = "baselines/screenshots"
    failures: str | None = None
    """Where failure images go; by default a folder that keeps itself out of git."""

    @classmethod
    def of(cls, project: Project) -> "VisualSettings":
        return project.section("visual", cls)
