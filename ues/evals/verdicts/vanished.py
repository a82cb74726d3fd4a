"""Fails a run in which cases that had a verdict are no longer found."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from ues.errors import UesError, counted
from ues.evals.case import Case
from ues.evals.outcome import Outcome
from ues.evals.triggers.cases import TriggerCase
from ues.evals.verdicts.replay import ProjectVerdicts
from ues.evals.verdicts.store import VerdictStore


@dataclass(frozen=True, kw_only=True)
class VanishedCases(Case):
    """A renamed or broken case file would otherwise leave a run that passes with fewer cases."""

    kind: ClassVar[str] = "lint"

    verdicts: ProjectVerdicts
    cases: Sequence[TriggerCase]

    def definition(self) -> object:
        return self.id

    def line(self) -> None:
        return None

    def run(self, **fixtures: Any) -> Outcome:
        store = self.verdicts.store
        if not (missing := vanished(store, self.cases)):
            return Outcome("passed")
        if self.verdicts.options.update:
            prompts = {case.prompt for case in self.cases}
            for history in store.agents.values():
                history.drop(lambda verdict: verdict.prompt not in prompts)
            store.save()
            return Outcome("passed")
        files = ", ".join(f"{counted(n, 'prompt')} of {file}" for file, n in missing.items())
        raise UesError(
            f"cases that have a verdict are no longer found: {files}\n"
            "if you removed them on purpose: ues skills test --update"
        )


def vanished(store: VerdictStore, cases: Collection[TriggerCase]) -> Counter[str]:
    """How many recorded prompts each file has lost. An edited prompt is not lost."""
    recorded = {v.prompt: v.file for history in store.agents.values() for v in history}
    present = {case.prompt: case.origin.key for case in cases}
    gone = Counter(file for prompt, file in recorded.items() if prompt not in present)
    return gone - Counter(file for prompt, file in present.items() if prompt not in recorded)
