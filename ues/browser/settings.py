"""The `browser` section of the settings."""

from typing import Annotated

from pydantic import Field

from ues.settings import Project
from ues.visual.environment import Environment

MAX_TIMEOUT_MS = 120_000


class BrowserSettings(Environment):
    executable: str | None = None
    """The browser to start. By default Playwright's own, or else a Chromium on PATH."""
    allow_origins: list[str] = Field(default_factory=list)
    """Origins that a page may reach, besides its own."""
    allow_page_errors: list[Annotated[str, Field(min_length=1)]] = Field(default_factory=list)
    """An uncaught error or a failed request whose message contains one of these fails no check."""
    timeout_ms: int = Field(default=30_000, ge=1, le=MAX_TIMEOUT_MS)
    """The limit on each wait for the page."""

    @classmethod
    def of(cls, project: Project) -> "BrowserSettings":
        return project.section("browser", cls).resolved(project.root)

    def extended(self, origins: list[str], timeout_ms: int | None = None) -> "BrowserSettings":
        allowed = [*self.allow_origins, *origins]
        timeout_ms = timeout_ms or self.timeout_ms
        return self.model_copy(update={"allow_origins": allowed, "timeout_ms": timeout_ms})
