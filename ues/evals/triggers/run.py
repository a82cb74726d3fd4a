"""A run of trigger and lint cases with no pytest, for `ues skills test`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ues.errors import UesError, counted, first_few
from ues.evals.outcome import Outcome
from ues.evals.suites import PlannedCase, Selection
from ues.evals.triggers.accepted import accept
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.figures import PROMPT_KINDS, not_verified, trigger_figures
from ues.evals.triggers.options import CaseOptions

KINDS = (*PROMPT_KINDS, "lint", "recall")
FEW = 10
"""Up to this many failures are all explained."""
SHOWN_OF_MANY = 3

Judged = tuple[PlannedCase, Outcome]


@dataclass(frozen=True)
class FailedCase:
    id: str
    kind: str
    status: str
    accepted: bool
    prompt: str | None
    message: str


@dataclass(frozen=True, kw_only=True)
class RunReport:
    """The JSON of `ues skills test`."""

    schema_version: int = 1
    holds: bool
    passed: int
    failed: int
    accepted: int
    errors: int
    not_verified: int
    """Those of the errors that only lack a current verdict."""
    commands: Sequence[str]
    """What records the missing verdicts."""
    precision: float | None
    recall: float | None
    synthetic: bool
    notes: Sequence[str]
    triggers: dict[str, Any] | None
    failures: Sequence[FailedCase]
    recording: object = None
    changes: object = None


@dataclass(frozen=True)
class Run:
    judged: list[Judged]
    explained: list[Judged]
    """The failures that are shown in full. Explaining a miss costs far more than finding it."""
    notes: list[str]
    updates: list[str]
    explain_all: bool

    @classmethod
    def of(cls, selection: Selection, *, only: str | None, explain_all: bool) -> "Run":
        chosen = choose_cases(selection, only)
        judged = [(each, each.result(each.case.judge(explain=explain_all))) for each in chosen]
        failures = [
            pair
            for pair in judged
            if is_blocking(pair[1]) and "notVerified" not in pair[1].evidence
        ]
        explained = failures if explain_all or len(failures) <= FEW else _most_pressing(failures)
        for planned, row in explained if not explain_all else ():
            if row.status == "failed":
                row.message = planned.case.judge().message
        options, updates = selection.options, []
        if options.update:
            complete = not only and not CaseOptions.of(options.project).splits
            updates = accept(options.project, [row for _, row in judged], complete=complete)
        filtered = [f"--only {only}: {counted(len(chosen), 'case')}"] if only else []
        return cls(judged, explained, selection.notes + filtered, updates, explain_all)

    @cached_property
    def results(self) -> list[Outcome]:
        return [row for _, row in self.judged]

    @property
    def holds(self) -> bool:
        return not any(map(is_blocking, self.results))

    @property
    def is_synthetic(self) -> bool:
        return any(row.source == "synthetic" for row in self.results)

    @cached_property
    def figures(self) -> dict[str, Any] | None:
        return trigger_figures(self.results)

    def report(self, *, recording: object = None, changes: object = None) -> RunReport:
        statuses = Counter(row.status for row in self.results)
        unverified = not_verified(self.results)
        return RunReport(
            holds=self.holds,
            passed=statuses["passed"],
            failed=statuses["failed"],
            accepted=sum(row.accepted for row in self.results),
            errors=statuses["error"],
            not_verified=len(unverified),
            commands=list(dict.fromkeys(row.evidence["command"] for row in unverified)),
            precision=self.figures["precision"] if self.figures else None,
            recall=self.figures["recall"] if self.figures else None,
            synthetic=self.is_synthetic,
            notes=self.notes + self.updates,
            triggers=self.figures,
            failures=_failed_cases([row for row in self.results if row.status != "passed"]),
            recording=recording,
            changes=changes,
        )


def choose_cases(selection: Selection, only: str | None) -> list[PlannedCase]:
    """The cases to run. A suite with cases that only pytest can run is refused."""
    chosen = list(selection.cases.values())
    if others := [planned for planned in chosen if planned.case.kind not in KINDS]:
        kinds = first_few(sorted({planned.case.kind for planned in others}))
        raise UesError(
            f"{counted(len(others), 'case')} of another kind ({kinds}) would not be run, such as "
            f"{others[0].id}; name only files of trigger cases, or run all of them with "
            f"pytest --ues-suite={others[0].suite}"
        )
    if only and not (chosen := [planned for planned in chosen if _is_about(planned, only)]):
        raise UesError(f"no case has {only!r} in its id or among its skills")
    # A router that cannot start is one line of bad usage, rather than an error of every case.
    first = next((p.case for p in chosen if isinstance(p.case, TriggerCase)), None)
    if first and not first.replay and first.group.router.batches:
        first.route()
    return chosen


def is_blocking(row: Outcome) -> bool:
    """Whether it makes the command exit 1."""
    return row.status != "passed" and not row.accepted


def _failed_cases(rows: list[Outcome]) -> list[FailedCase]:
    if not rows:
        return []
    from ues.redaction import Redactor

    redact = Redactor()
    prompts = (redact(row.evidence.get("prompt") or "") or None for row in rows)
    return [
        FailedCase(row.id, row.kind, row.status, row.accepted, prompt, row.message)
        for row, prompt in zip(rows, prompts, strict=True)
    ]


def _is_about(planned: PlannedCase, text: str) -> bool:
    case = planned.case
    if isinstance(case, TriggerCase):
        names = case.group.labels(case.include + case.exclude)
        return text in planned.id or any(text in name for name in names)
    return text in planned.id


def _most_pressing(failures: list[Judged]) -> list[Judged]:
    """A few of each sort: what could not be judged, what will not load, floors, and misses."""
    sorts: dict[str, dict[str, Judged]] = {}
    for planned, row in failures:
        sort = sorts.setdefault("error" if row.status == "error" else row.kind, {})
        if len(sort) < SHOWN_OF_MANY:
            sort.setdefault(row.message, (planned, row))
    return [pair for sort in sorts.values() for pair in sort.values()]
