"""The `ues_visual` fixture. Every pytest run loads this, so it imports nothing until it is used."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import pytest

if TYPE_CHECKING:
    from playwright.sync_api import Browser

    from ues.browser.visual import Visual
    from ues.settings import Project
    from ues.visual.baselines import Baselines

BASELINES: "pytest.StashKey[Baselines]" = pytest.StashKey()
_FILTERS = ("keyword", "markexpr", "deselect", "lf", "stepwise", "ues_case")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(BaselineSummary(config))
    # Registered only now, so that its fixture overrides pytest-playwright's in any loading order.
    if _has_playwright_plugin(config):
        config.pluginmanager.import_plugin("pytest_ues.visual_chromium")


@pytest.fixture
def ues_visual(request: pytest.FixtureRequest) -> "Visual":
    """Check screenshots with `assert_matches`, and a page against its spec with `verify`."""
    from ues.browser.settings import BrowserSettings
    from ues.browser.visual import Visual
    from ues.errors import UesError, install_command
    from ues.visual.baselines import Baselines, owner_of

    _Reporter.join(request.config)
    project = project_of(request.config)
    owner = owner_of(project, request.node.path, _test_name(request.node))
    baselines = Baselines(project, owner, update=request.config.getoption("ues_update"))
    parameters = getattr(getattr(request.node, "callspec", None), "params", {})
    baselines.is_parametrized = bool(parameters.keys() - {"browser_name"})
    request.node.stash[BASELINES] = baselines

    def browser() -> "Browser":
        if not _has_playwright_plugin(request.config):
            command = install_command("browser")
            raise UesError(f"a check in a browser needs the plugin pytest-playwright: {command}")
        start: Callable[[], Browser] = request.getfixturevalue("_ues_chromium")
        return start()

    settings = BrowserSettings.of(project)
    if request.config.getoption("tracing", "off") != "off":
        settings = settings.model_copy(update={"trace": True})
    if "page" in request.fixturenames and _has_playwright_plugin(request.config):
        _follow(request.getfixturevalue("page"), settings.timeout_ms)
    return Visual(baselines, browser, settings)


def _follow(page: object, timeout_ms: int) -> None:
    """From before the test loads anything, so that no request or timer of the page is missed."""
    from playwright.sync_api import Page

    from ues.browser.probe import browser_name
    from ues.browser.settling import Settler

    if isinstance(page, Page) and browser_name(page) == "chromium":
        Settler.of(page, timeout_ms)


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


class Screenshots(TypedDict):
    """Travels on a test's last report, from any xdist worker."""

    file: str
    test: str
    used: list[str]
    written: list[str]


class BaselineSummary:
    """Lists the baselines that a run wrote or no longer uses. Runs on the xdist controller."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._tests: dict[str, Screenshots] = {}
        self._unfinished: set[str] = set()
        self._complete = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed:
            self._unfinished.add(report.nodeid)
        if screenshots := getattr(report, "ues_screenshots", None):
            self._tests[report.nodeid] = screenshots

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self._complete &= not items

    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, exitstatus: int
    ) -> None:
        tests = self._tests.values()
        used = {Path(file) for test in tests for file in test["used"]}
        if not used:
            return
        from ues.errors import location

        lines = sorted(
            f"wrote {location(Path(file))}" for test in tests for file in test["written"]
        )
        whole = self._ran_whole_files() and exitstatus == pytest.ExitCode.OK
        lines += [f"unused {location(file)}" for file in self._unused(used, whole_files=whole)]
        if lines:
            terminalreporter.section("UES screenshots")
            terminalreporter.write_line("\n".join(lines))

    def _unused(self, used: set[Path], *, whole_files: bool) -> list[Path]:
        from ues.visual.baselines import owner_of, unused

        project = project_of(self._config)
        passed = {
            owner_of(project, Path(test["file"]), test["test"]): node_id not in self._unfinished
            for node_id, test in self._tests.items()
        }
        files = {owner.parent for owner in passed} if whole_files else set()
        return list(unused(project, used, passed, files))

    def _ran_whole_files(self) -> bool:
        filtered = any(self._config.getoption(name, None) for name in _FILTERS)
        return self._complete and not filtered and not any("::" in arg for arg in self._config.args)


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
