"""`--ues-runs auto`: every trial that may be needed is collected, and only those drawn are run."""

from collections.abc import Generator, Sequence
from typing import Any

import pytest

from ues.evals.comparing.sampler import Sampler
from ues.evals.live.run import LiveRun
from ues.evals.outcome import Outcome
from ues.evals.suites import Selection

PAUSE_ID = "ues-pause"


class Pause(pytest.Item):
    """A worker starts an item only once it has the next, so this follows each. It never runs."""

    def runtest(self) -> None:
        raise NotImplementedError


class AutoRunsOnWorker:
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        if items:
            items.append(Pause.from_parent(session, name=PAUSE_ID, nodeid=PAUSE_ID))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        return isinstance(item, Pause) or None


class AutoRuns:
    """Runs on the xdist controller only."""

    def __init__(self, selection: Selection, live: LiveRun) -> None:
        self._cases, self._live = selection.cases, live
        self._sampler: Sampler | None = None
        self._tests: list[str] = []
        self._test_count = 0
        self._items: dict[str, pytest.Item] = {}

    @property
    def planned(self) -> set[str]:
        return self._sampler.planned if self._sampler else set()

    @property
    def ending(self) -> str | None:
        """Why it stopped adding trials; None if it was cut short."""
        return self._sampler.ending if self._sampler else None

    @property
    def is_over(self) -> bool:
        return bool(self.ending or self._live.budget.halted())

    def start(self, ids: Sequence[str]) -> None:
        selected, choice = set(ids), self._live.live
        self._sampler = Sampler(
            (planned for planned in self._cases.values() if planned.id in selected),
            "reference" if choice.against else "baseline",
            seed=self._live.journal.run_id,
            margin=choice.tolerance,
            max_runs=choice.max_runs or choice.runs,
        )
        self._tests = [
            each for each in reversed(ids) if each != PAUSE_ID and each not in self._cases
        ]
        self._test_count = len(self._tests)

    def next_id(self) -> str | None:
        assert self._sampler
        if self._tests:
            return self._tests.pop()
        case_id = self._sampler.next_case(may_draw=not self._live.budget.halted())
        # While the verdict is open one more is due, so a run that is cut short is not finished.
        self._session.testscollected = self._test_count + len(self.planned) + (not self.is_over)
        return case_id

    def record(self, outcome: Outcome) -> Outcome:
        return self._sampler.record(outcome) if self._sampler else outcome

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.items and not session.config.option.collectonly:
            self._items = {item.nodeid: item for item in session.items}
            self.start(list(self._items))
            session.items[:] = [self._items[each] for each in iter(self.next_id, None)]
        return (yield)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """Without workers: pytest's loop goes on to items that are added to its list."""
        items = self._session.items
        if self._items and nodeid == items[-1].nodeid and (drawn := self.next_id()):
            items.append(self._items[drawn])

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from pytest_ues.auto_scheduler import AutoScheduling

        return AutoScheduling(self, PAUSE_ID, config, log)
