"""Hands the cases to pytest, which never walks a suite's folders: it would import their scripts."""

from collections.abc import Generator, Iterator
from itertools import groupby
from typing import Any

import pytest

from pytest_ues.items import CaseItem, FixtureCaseItem
from pytest_ues.options import command_line
from ues.errors import UesError, suggestion
from ues.evals.metrics import registered_metrics
from ues.evals.suites import PlannedCase, Selection

KINDS = {
    "browser": "a page checked in a real browser",
    "contract": "a scenario that checks behaviour",
    "episode": "a recorded task whose requests are built and measured",
    "lint": "a skill checked for what keeps it from loading",
    "live": "a task that a real agent works on",
    "recall": "a skill's recall against its floor",
    "routing": "a prompt and the skills that it must reach",
    "trigger": "a prompt and the skills that must and must not fire",
    "visual": "a recorded capture checked against a spec or an image",
}


class CaseFileCollector(pytest.Collector):
    """Not a `pytest.File`: `--lf` takes a File's id for a path, and would skip cases by it."""

    def __init__(self, *, cases: list[PlannedCase], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._cases = cases

    def collect(self) -> Iterator[pytest.Item]:
        command = command_line(self.config)
        for planned in self._cases:
            item = FixtureCaseItem if planned.case.fixtures else CaseItem
            yield item.from_parent(self, name=planned.name, planned=planned, command=command)


class SuiteCollection:
    def __init__(self, config: pytest.Config, selection: Selection) -> None:
        self._cases = selection.cases
        self._only = set(config.option.ues_case)
        for unknown in sorted(self._only - self._cases.keys()):
            raise UesError(f"no case has the id {unknown!r}{suggestion(unknown, self._cases)}")
        registered_metrics()  # a broken plugin is a usage error, before anything is spent
        for kind in sorted({planned.case.kind for planned in self._cases.values()} - KINDS.keys()):
            config.addinivalue_line("markers", f"ues_{kind}: a kind of case that a plugin adds")
        if config.args_source != pytest.Config.ArgsSource.ARGS:
            config.args = []  # with no path given, only the named suites run

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session) and report.passed:
            report.result += self._files(collector)
        return report

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        if self._only:
            others = [item for item in items if item.nodeid not in self._only]
            items[:] = [item for item in items if item.nodeid in self._only]
            config.hook.pytest_deselected(items=others)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and (report.sections or (report.failed and not item.outcome)):
            _mask_secrets(report)
        if call.when == "call" and isinstance(item, CaseItem):
            report.ues_result = item.serialised_result()  # type: ignore[attr-defined]
            report.ues_status = item.outcome and item.outcome.status  # type: ignore[attr-defined]
            if report.passed and item.outcome and not item.outcome.is_trial:
                item.outcome = None  # the report has it, and pytest keeps every item to the end
        return report

    def _files(self, session: pytest.Session) -> Iterator[CaseFileCollector]:
        for file_id, group in groupby(self._cases.values(), key=lambda planned: planned.file_id):
            cases = list(group)
            path = cases[0].case.file
            yield CaseFileCollector.from_parent(
                session, name=file_id, nodeid=file_id, path=path, cases=cases
            )


def _mask_secrets(report: pytest.TestReport) -> None:
    """Mask what a case printed, and a crash's traceback, before the terminal and JUnit get them."""
    from ues.redaction import Redactor

    redact = Redactor()
    report.sections = [(title, redact(text)) for title, text in report.sections]
    if report.failed and (masked := redact(report.longreprtext)) != report.longreprtext:
        crash = getattr(report.longrepr, "reprcrash", None)
        report.longrepr = f"{redact(crash.message)}\n\n{masked}" if crash else masked
