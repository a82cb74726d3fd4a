"""Fails a run in which cases that had a verdict are no longer found."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ues.errors import UesError, counted
from ues.evals.case import Case
from ues.evals.outcome import Outcome
from ues.evals.triggers.cases import TriggerCase
from ues.evals.verdicts.records import PromptVerdict, RecordedRun
from ues.evals.verdicts.replay import ProjectVerdicts
from ues.evals.verdicts.store import AgentVerdicts, VerdictStore

Covers = Callable[[PromptVerdict, RecordedRun], bool]
"""Whether this run would have found the case of a verdict."""


@dataclass(frozen=True, kw_only=True)
class VanishedCases(Case):
    """A renamed or broken case file would otherwise leave a run that passes with fewer cases."""

    kind: ClassVar[str] = "lint"

    verdicts: ProjectVerdicts
    cases: Sequence[TriggerCase]
    covers: Covers

    def definition(self) -> object:
        return self.id

    def line(self) -> None:
        return None

    def run(self, **fixtures: Any) -> Outcome:
        store = self.verdicts.store
        if not (missing := vanished(store, self.cases, self.covers)):
            return Outcome("passed")
        if self.verdicts.options.update:
            for history in store.agents.values():
                history.drop(orphan_test(history, self.cases, self.covers))
            store.save()
            return Outcome("passed")
        files = ", ".join(f"{counted(n, 'prompt')} of {file}" for file, n in missing.items())
        raise UesError(
            f"cases that have a verdict are no longer found: {files}\n"
            "if you removed them on purpose: ues skills test --update (it also accepts new misses)"
        )


def orphan_test(
    history: AgentVerdicts, cases: Collection[TriggerCase], covers: Covers
) -> Callable[[PromptVerdict], bool]:
    """Tells the verdicts that belong to no case. Another plugin's case may have the same prompt."""
    present = {place for case in cases for place in _places_of_case(case)}
    return lambda v: present.isdisjoint(_places(history, v)) and covers(v, history.runs[v.run])


def vanished(store: VerdictStore, cases: Collection[TriggerCase], covers: Covers) -> Counter[str]:
    """How many recorded prompts each file has lost. An edited prompt is not lost."""
    histories = store.agents.values()
    gone = {(v.file, v.prompt) for h in histories for v in filter(orphan_test(h, cases, covers), h)}
    if not gone:
        return Counter()
    recorded = {place for history in histories for v in history for place in _places(history, v)}
    new = {(c.origin.key, c.prompt) for c in cases if recorded.isdisjoint(_places_of_case(c))}
    return Counter(file for file, _ in sorted(gone)) - Counter(file for file, _ in new)


def _places(history: AgentVerdicts, verdict: PromptVerdict) -> list[tuple[str, int, str]]:
    """A case is the same while its file, its plugin or its listing is."""
    run = history.runs[verdict.run]
    return [(verdict.prompt, *each) for each in enumerate((verdict.file, run.catalog, run.listing))]


def _places_of_case(case: TriggerCase) -> list[tuple[str, int, str]]:
    listing = case.group.listing
    where = (case.origin.key, listing.catalog, listing.digest)
    return [(case.prompt, *each) for each in enumerate(where)]
