"""The `ues_visual` fixture. Every pytest run loads this, so it imports nothing until it is used."""

from collections.abc import Callable, Generator
from functools import partial
from typing import TYPE_CHECKING

import pytest

from pytest_ues.visual_ledger import Ledger, Screenshots

if TYPE_CHECKING:
    from playwright.sync_api import Browser

    from ues.browser.visual import Visual
    from ues.settings import Project
    from ues.visual.baselines import Baselines

BASELINES: "pytest.StashKey[Baselines]" = pytest.StashKey()


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Ledger(config, partial(project_of, config)))
    # Registered only now, so that its fixture overrides pytest-playwright's in any loading order.
    if _has_playwright_plugin(config):
        config.pluginmanager.import_plugin("pytest_ues.visual_chromium")


@pytest.fixture
def ues_visual(request: pytest.FixtureRequest) -> "Visual":
    """Check screenshots with `assert_matches`, and a page against its spec with `verify`."""
    from ues.browser.settings import BrowserSettings
    from ues.browser.visual import Visual
    from ues.errors import UesError
    from ues.visual.baselines import Baselines, owner_of

    _Reporter.join(request.config)
    project = project_of(request.config)
    owner = owner_of(project, request.node.path, _test_name(request.node))
    baselines = Baselines(project, owner, update=request.config.getoption("ues_update"))
    request.node.stash[BASELINES] = baselines

    def browser() -> "Browser":
        if not _has_playwright_plugin(request.config):
            command = 'pip install "pytest-ues[browser]"'
            raise UesError(f"a check in a browser needs the plugin pytest-playwright: {command}")
        start: Callable[[], Browser] = request.getfixturevalue("_ues_chromium")
        return start()

    return Visual(baselines, browser, BrowserSettings.of(project))


def pytest_collection_finish(session: pytest.Session) -> None:
    if any("ues_visual" in getattr(item, "fixturenames", ()) for item in session.items):
        _Reporter.join(session.config)


class _Reporter:
    """Reports every test to the ledger, so it is registered only if a test may take screenshots."""

    @classmethod
    def join(cls, config: pytest.Config) -> None:
        if not config.pluginmanager.has_plugin("ues-screenshots"):
            config.pluginmanager.register(cls(), "ues-screenshots")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "teardown":
            baselines = item.stash.get(BASELINES, None)
            screenshots: Screenshots = {
                "file": str(item.path),
                "test": _test_name(item),
                "used": [str(file) for file in baselines.used] if baselines else [],
                "written": [str(file) for file in baselines.written] if baselines else [],
            }
            report.ues_screenshots = screenshots  # type: ignore[attr-defined]
        return report


def _has_playwright_plugin(config: pytest.Config) -> bool:
    return any(
        map(config.pluginmanager.has_plugin, ("playwright", "pytest_playwright.pytest_playwright"))
    )


def project_of(config: pytest.Config) -> "Project":
    from ues.settings import Project

    return Project.find(config.invocation_params.dir)


def _test_name(item: pytest.Item) -> str:
    """With its classes and parameters; not its node id, which moves with the root folder."""
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return "::".join([*classes, item.name])
