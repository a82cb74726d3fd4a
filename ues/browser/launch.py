"""Finds Chromium and starts it."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ues.browser.settings import BrowserSettings
from ues.errors import UesError, needs_extra

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Playwright

ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
NO_BROWSER = (
    "no Chromium was found: run `playwright install chromium`, or install your system's "
    "(`apt-get install chromium`), or set browser.executable"
)

DEVICES: dict[str, dict[str, Any]] = {}
"""Playwright's own list, which only a running Playwright can give."""


def require_playwright() -> None:
    with needs_extra("browser", "a check in a browser"):
        import playwright.sync_api  # noqa: F401


def launch_chromium(
    launch: Callable[..., "Browser"], settings: BrowserSettings, **options: Any
) -> "Browser":
    """The browser in the settings; else Playwright's own; else the one on PATH."""
    from playwright.sync_api import Error

    executable = settings.executable and shutil.which(settings.executable)
    if settings.executable and not executable:
        raise UesError(f"browser.executable is {settings.executable!r}, which is no program")
    try:
        if not executable:
            try:
                return launch(**options)
            except Error as error:
                # Playwright has several builds, and only it knows which one a launch needs.
                if "Executable doesn't exist" not in error.message:
                    raise
            executable = next(filter(None, map(shutil.which, ON_PATH)), None)
        if not executable:
            raise UesError(NO_BROWSER)
        return launch(**options, executable_path=executable)
    except Error as error:
        raise UesError(f"Chromium did not start: {first_line(error)}") from error


@contextmanager
def chromium(settings: BrowserSettings) -> Iterator["Browser"]:
    """A browser for one command. Under pytest, the plugin's fixtures give one instead."""
    require_playwright()
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        browsing(playwright),
        launch_chromium(playwright.chromium.launch, settings) as browser,
    ):
        yield browser


@contextmanager
def browsing(playwright: "Playwright") -> Iterator[None]:
    """The time in which pages are opened. Dev servers that were started for them end with it."""
    DEVICES.update(playwright.devices)
    try:
        yield
    finally:
        if dev_server := sys.modules.get("ues.browser.dev_server"):
            dev_server.stop_servers()


def first_line(error: Exception) -> str:
    """Playwright follows its reason with a log, which quotes the page."""
    return str(error).partition("\n")[0][:200]
