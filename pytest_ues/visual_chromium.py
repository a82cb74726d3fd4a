"""Browser fixtures on top of pytest-playwright's. Loaded only when that plugin is."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_ues.visual import project_of

if TYPE_CHECKING:
    from playwright.sync_api import Browser, BrowserType, Playwright

Launch = Callable[..., "Browser"]
_ARTIFACTS = ("trace*.zip", "video*.webm", "test-failed-*.png", "test-finished-*.png")


@pytest.fixture(scope="session")
def delete_output_dir() -> None:
    """Replaces pytest-playwright's, which deletes all of `test-results/` in every pytest run."""


@pytest.fixture
def output_path(output_path: str) -> str:
    """pytest-playwright's folder for one test, cleared of that test's earlier artifacts."""
    for pattern in _ARTIFACTS:
        for stale in Path(output_path).glob(pattern):
            stale.unlink(missing_ok=True)
    return output_path


@pytest.fixture(scope="session")
def launch_browser(
    launch_browser: Launch,
    browser_type: "BrowserType",
    browser_type_launch_args: dict[str, Any],
    connect_options: object,
    pytestconfig: pytest.Config,
) -> Launch:
    """pytest-playwright's, which now also finds a Chromium in the settings or on PATH."""
    if browser_type.name != "chromium" or connect_options:
        return launch_browser
    return partial(_launch, pytestconfig, launch_browser, browser_type_launch_args)


@pytest.fixture(scope="session")
def _ues_chromium(
    playwright: "Playwright", browser_type_launch_args: dict[str, Any], pytestconfig: pytest.Config
) -> Iterator[Launch]:
    """Not pytest-playwright's `browser`: the guard on origins holds for a whole browser."""
    from ues.browser.launch import browsing

    options = browser_type_launch_args
    start = cache(partial(_launch, pytestconfig, playwright.chromium.launch, options, **options))
    with browsing(playwright):
        yield start
    if start.cache_info().currsize:
        start().close()


def _launch(
    config: pytest.Config, launch: Launch, chosen: dict[str, Any], **options: Any
) -> "Browser":
    from ues.browser.launch import launch_chromium
    from ues.browser.settings import BrowserSettings

    if any({**chosen, **options}.get(key) for key in ("executable_path", "channel")):
        return launch(**options)
    return launch_chromium(launch, BrowserSettings.of(project_of(config)), **options)
