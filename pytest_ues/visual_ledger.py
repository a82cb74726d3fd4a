"""Lists the baselines that a run wrote, and those that no test uses any more."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import pytest

if TYPE_CHECKING:
    from ues.settings import Project

_FILTERS = ("keyword", "markexpr", "deselect", "lf", "stepwise", "ues_case")


class Screenshots(TypedDict):
    """Travels on a test's last report, from any xdist worker."""

    file: str
    test: str
    used: list[str]
    written: list[str]


class Ledger:
    """Runs on the xdist controller only."""

    def __init__(self, config: pytest.Config, project: Callable[[], "Project"]) -> None:
        self._config = config
        self._project = project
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

        project = self._project()
        passed = {
            owner_of(project, Path(test["file"]), test["test"]): node_id not in self._unfinished
            for node_id, test in self._tests.items()
        }
        files = {owner.parent for owner in passed} if whole_files else set()
        return list(unused(project, used, passed, files))

    def _ran_whole_files(self) -> bool:
        filtered = any(self._config.getoption(name, None) for name in _FILTERS)
        return self._complete and not filtered and not any("::" in arg for arg in self._config.args)
