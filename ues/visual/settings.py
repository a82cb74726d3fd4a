"""The `visual` section of the settings."""

from ues.settings import Project
from ues.visual.spec import PixelRule


class VisualSettings(PixelRule):
    baselines: str = "baselines/screenshots"
    """The folder of accepted screenshots."""
    failures: str | None = None
    """Where failure images go. By default `.ues-cache/visual-failures`."""

    @classmethod
    def of(cls, project: Project) -> "VisualSettings":
        return project.section("visual", cls)
