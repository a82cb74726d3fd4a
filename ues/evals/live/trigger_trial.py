"""A trial of a trigger case: the agent gets the prompt, and we see which skills it loads."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from ues.agents.agent import AgentRun, RunRequest
from ues.agents.events import Event, SkillLoaded
from ues.agents.probe import Probe
from ues.errors import UesError
from ues.evals.live.budget import HaltedError
from ues.evals.live.trial import Trial
from ues.evals.outcome import Outcome
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.scoring import score
from ues.evals.verdicts.labels import deciding_loads


@dataclass(frozen=True, kw_only=True)
class TriggerTrial(Trial):
    kind: ClassVar[str] = "trigger"

    case: TriggerCase

    def definition(self) -> object:
        return self.case.definition()

    def digest(self) -> str:
        return self.case.digest()

    def line(self) -> int | None:
        return self.case.line()

    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]:
        probe = Probe(deciding_loads([self.case.labels]))
        loaded: set[str] = set()

        def is_decided(event: Event) -> bool:
            if isinstance(event, SkillLoaded):
                loaded.add(event.name)
            return probe.is_decided(loaded)

        ends_itself = self.live.profile.new_client().ends_probes
        return self.live.execute(
            replace(request, probe=probe),
            watched=not ends_itself,
            enough=None if ends_itself else is_decided,
        )

    def grade(self, run: AgentRun, workspace: Path) -> Outcome:
        case, labels = self.case, self.case.group.labels
        # A skill that is built into the client is not under test; the receipt still names it.
        fired = [name for name in run.receipt.skills_loaded if name in case.group.listing.skills]
        result = score(case, fired)
        evidence: dict[str, Any] = {
            "include": labels(case.include),
            "exclude": labels(case.exclude),
            "fired": labels(fired),
            "missed": labels(result.missed),
            "misfired": labels(result.misfired),
            "router": self._router_opinion(fired),
        }
        if result.passed:
            return Outcome("passed", evidence=evidence)
        lines = [
            *(f"{name} did not fire" for name in evidence["missed"]),
            *(f"{name} fired, and should not have" for name in evidence["misfired"]),
            f"prompt: {self.prompt[:400]!r}",
            f"fired:  {', '.join(evidence['fired']) or 'nothing'} (in {self.judged_by})",
        ]
        return Outcome("failed", "\n".join(lines), evidence)

    def _router_opinion(self, fired: list[str]) -> dict[str, Any] | None:
        """Whether the offline router misses and misfires just as the agent did."""
        router = self.case.group.router
        # The model router is not offline, and would spend outside the caps.
        if router.kind == "model":
            return None
        try:
            predicted = self.case.route().skills
        except UesError:
            return None
        ours, theirs = score(self.case, predicted), score(self.case, fired)
        agrees = (ours.missed, set(ours.misfired)) == (theirs.missed, set(theirs.misfired))
        return {
            "name": router.label,
            "fired": self.case.group.labels(predicted),
            "agrees": agrees,
        }


@dataclass(frozen=True, kw_only=True)
class RoutingTrial(TriggerTrial):
    kind: ClassVar[str] = "routing"
