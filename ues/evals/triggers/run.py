"""A run of trigger and lint cases with no pytest, for `ues skills test`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ues.errors import UesError, counted, location
from ues.evals.outcome import Outcome
from ues.evals.suites import PlannedCase, Selection
from ues.evals.triggers.accepted import accept
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.figures import (
    PROMPT_KINDS,
    digest,
    percent,
    precision_text,
    trigger_figures,
)
from ues.evals.triggers.options import CaseOptions

KINDS = (*PROMPT_KINDS, "lint", "recall")
FEW = 10
"""Up to this many failures are all told in full."""
SHOWN_OF_MANY = 3
SKILLS_SHOWN = 10


@dataclass(frozen=True)
class Run:
    results: list[Outcome]
    told: list[tuple[PlannedCase, Outcome]]
    """The failures that are told in full. Explaining a miss costs far more than finding it."""
    notes: list[str]
    updates: list[str]
    explain_all: bool

    @classmethod
    def of(cls, selection: Selection, *, only: str | None, explain_all: bool) -> "Run":
        chosen = _choose(selection, only)
        results = [planned.result(planned.case.judge(explain=explain_all)) for planned in chosen]
        pairs = [pair for pair in zip(chosen, results, strict=True) if _is_new_failure(pair[1])]
        told = pairs if explain_all or len(pairs) <= FEW else _most_pressing(pairs)
        for planned, row in told if not explain_all else ():
            if row.status == "failed":
                row.message = planned.case.judge().message
        options, updates = selection.options, []
        if options.update:
            complete = not only and not CaseOptions.of(options.project).splits
            updates = accept(options.project, results, complete=complete)
        filtered = [f"--only {only}: {counted(len(chosen), 'case')}"] if only else []
        return cls(results, told, selection.notes + filtered, updates, explain_all)

    @property
    def holds(self) -> bool:
        return not any(map(_is_new_failure, self.results))

    @cached_property
    def figures(self) -> dict[str, Any] | None:
        return trigger_figures(self.results)

    def to_json(self) -> dict[str, Any]:
        statuses = Counter(row.status for row in self.results)
        return {
            "schemaVersion": 1,
            "holds": self.holds,
            "passed": statuses["passed"],
            "failed": statuses["failed"],
            "accepted": sum(row.accepted for row in self.results),
            "errors": statuses["error"],
            "precision": self.figures and self.figures["precision"],
            "recall": self.figures and self.figures["recall"],
            "synthetic": self._is_synthetic,
            "notes": self.notes + self.updates,
            "triggers": self.figures,
            "failures": [
                {
                    "id": row.id,
                    "kind": row.kind,
                    "status": row.status,
                    "accepted": row.accepted,
                    "prompt": row.evidence.get("prompt"),
                    "message": row.message,
                }
                for row in self.results
                if row.status != "passed"
            ],
        }

    def as_text(self, command: str) -> str:
        """`command` repeats this run."""
        failures = sum(map(_is_new_failure, self.results))
        closing = digest(self.results, update_command=f"{command} --update") + self.updates
        if failures > len(self.told):
            closing.append(
                f"to see every failure: {command} --all (and --only SKILL for one skill)"
            )
        if self._is_synthetic:
            closing.append("SYNTHETIC: a scripted model answered, so this measures no real model")
        verdict = f"FAILED: {failures:,} of" if failures else "OK: nothing new fails in"
        if not any(row.accepted for row in self.results) and not failures:
            verdict = "OK: passed"
        is_lint_alone = all(row.kind == "lint" for row in self.results)
        scope = ", of lint alone" if is_lint_alone else ""
        closing.append(f"{verdict} {counted(len(self.results), 'case')}{scope}")
        blocks = ["\n".join(self.notes), *self._failures(), self._table(), "\n".join(closing)]
        return _printable("\n\n".join(filter(None, blocks)))

    @property
    def _is_synthetic(self) -> bool:
        return any(row.source == "synthetic" for row in self.results)

    def _failures(self) -> Iterator[str]:
        for planned, row in self.told:
            case = planned.case
            title = f"{row.status.upper()} {location(case.file, case.line())}, case {case.id}"
            yield f"{title}\n{row.message}".replace("\n", "\n  ")

    def _table(self) -> str:
        """A row for each skill that has cases, the worst first."""
        skills = self.figures["skills"] if self.figures else {}
        wrong = {
            name: skill["includes"] - skill["hits"] + skill["excludedFires"]
            for name, skill in skills.items()
            if skill["includes"] or skill["excludes"] or skill["excludedFires"]
        }
        names = sorted(wrong, key=lambda name: -wrong[name])
        shown = names if self.explain_all else names[:SKILLS_SHOWN]
        if not shown:
            return ""
        from tabulate import tabulate

        thieves: dict[str, str] = {}
        for steal in self.figures["steals"] if self.figures else ():
            thieves.setdefault(steal["from"], f"{steal['by']} ({steal['prompts']})")
        rows = [
            (
                name,
                f"{skills[name]['hits']}/{skills[name]['includes']}",
                percent(skills[name]["recall"]),
                skills[name]["excludedFires"],
                precision_text(skills[name]),
                thieves.get(name, ""),
            )
            for name in shown
        ]
        headers = ("skill", "fired", "recall", "misfired", "precision", "loses most to")
        aligned = ("left", "right", "right", "right", "right", "left")
        table = tabulate(rows, headers, colalign=aligned, disable_numparse=True)
        more = len(names) - len(shown)
        return f"{table}\n{counted(more, 'more skill')}; --all shows them" if more else table


def _choose(selection: Selection, only: str | None) -> list[PlannedCase]:
    chosen = [planned for planned in selection.cases.values() if planned.case.kind in KINDS]
    if not chosen:
        raise UesError("there is no trigger or routing case in what was named")
    if only and not (chosen := [planned for planned in chosen if _is_about(planned, only)]):
        raise UesError(f"no case has {only!r} in its id or among its skills")
    # A router that cannot start is one line of bad usage, rather than an error of every case.
    first = next((p.case for p in chosen if isinstance(p.case, TriggerCase)), None)
    if first and first.contest.router.batches:
        first.route()
    return chosen


def _is_about(planned: PlannedCase, text: str) -> bool:
    case = planned.case
    if isinstance(case, TriggerCase):
        names = case.contest.labels(case.include + case.exclude)
        return text in planned.id or any(text in name for name in names)
    return text in planned.id


def _is_new_failure(row: Outcome) -> bool:
    return row.status != "passed" and not row.accepted


def _most_pressing(
    failures: list[tuple[PlannedCase, Outcome]],
) -> list[tuple[PlannedCase, Outcome]]:
    """A few of each sort: what could not be judged, what will not load, floors, and misses."""
    sorts: dict[str, dict[str, tuple[PlannedCase, Outcome]]] = {}
    for planned, row in failures:
        sort = sorts.setdefault("error" if row.status == "error" else row.kind, {})
        if len(sort) < SHOWN_OF_MANY:
            sort.setdefault(row.message, (planned, row))
    return [pair for sort in sorts.values() for pair in sort.values()]


def _printable(text: str) -> str:
    """A control character in a user's file must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)
