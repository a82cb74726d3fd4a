"""A case as a pytest item."""

import json
import shlex
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from ues.errors import location
from ues.evals.metrics import with_plugin_metrics
from ues.evals.outcome import Outcome
from ues.evals.suites import PlannedCase

_OUTCOME_FIELDS = [field.name for field in fields(Outcome)]


def outcome_on(report: pytest.TestReport) -> Outcome | None:
    """The outcome that a case's report carries, from this process or from a worker."""
    serialised = getattr(report, "ues_result", None)
    return Outcome(**json.loads(serialised)) if serialised else None


class NotPassed(Exception):  # noqa: N818
    """The case was judged, and its outcome says the rest."""


@cache
def _marker(kind: str) -> pytest.MarkDecorator:
    marker: pytest.MarkDecorator = getattr(pytest.mark, f"ues_{kind}")
    return marker


class CaseItem(pytest.Item):
    def __init__(self, *, planned: PlannedCase, command: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.planned = planned
        self.command = command
        self.outcome: Outcome | None = None
        self.add_marker(_marker(planned.case.kind))

    def runtest(self) -> None:
        self.judge()

    def judge(self, **fixtures: Any) -> None:
        planned = self.planned
        self.outcome = outcome = with_plugin_metrics(planned.result(planned.case.judge(**fixtures)))
        if outcome.status == "failed" and outcome.accepted:
            pytest.xfail("an accepted miss")
        if outcome.status == "failed" and self.planned.case.mode != "ues":
            pytest.xfail("this arm is only there to compare with")
        if outcome.status != "passed":
            raise NotPassed

    def serialised_result(self) -> str | None:
        """A string, because only exact built-in types cross from an xdist worker."""
        if self.outcome is None:
            return None
        return json.dumps({name: getattr(self.outcome, name) for name in _OUTCOME_FIELDS})

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if self.outcome is None:
            return super().repr_failure(excinfo)
        if self.outcome.accepted:
            return self.outcome.message
        case = self.planned.case
        return (
            f"{self.outcome.message}\n"
            f"edit:  {location(case.file, case.line())}, case {case.id}\n"
            f"rerun: {self.command} --ues-case={shlex.quote(self.nodeid)}"
        )

    def reportinfo(self) -> tuple[Path, int, str]:
        # Finding the line parses the file again, which a passing run should not pay for.
        # The space keeps -v from reading the id as a dotted name, and printing `tasks::json`.
        return self.path, 0, f"{self.nodeid} "


class FixtureCaseItem(CaseItem, pytest.Function):
    """Only a `Function` can request fixtures, such as pytest-playwright's browser."""

    def __init__(self, **kwargs: Any) -> None:
        def run(request: pytest.FixtureRequest) -> None:
            names = self.planned.case.fixtures
            self.judge(**{name: request.getfixturevalue(name) for name in names})

        super().__init__(callobj=run, **kwargs)

    def runtest(self) -> None:
        pytest.Function.runtest(self)
