"""All that a report says, whatever its format."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ues.errors import UesError
from ues.evals.ablation.gate import Ablation
from ues.evals.comparing.comparison import compare
from ues.evals.comparing.wording import run_lines
from ues.evals.live.figures import live_digest
from ues.evals.outcome import Outcome, grouped
from ues.evals.report import headline
from ues.evals.report.confusion import Confusion, confusion_of
from ues.evals.report.evidence import with_known_evidence
from ues.evals.report.headline import Headline, Standing, standing
from ues.evals.report.tokens import Spending, spending_of
from ues.evals.summary import Summary

STANDINGS: dict[Standing, str] = {
    "failed": "failed",
    "error": "error",
    "accepted": "accepted miss",
    "baseline": "failed in the other arm",
    "passed": "passed",
}
"""In the order in which a reader should meet them."""
_ARMS = {"baseline": ", without skills", "reference": ", reference"}


class StatusCounts(NamedTuple):
    suite: str
    kind: str
    counts: Counter[Standing]


@dataclass(frozen=True)
class Report:
    run: Summary
    """With an ablation, its candidate."""
    ablation: Ablation | None = None

    @cached_property
    def headline(self) -> Headline:
        return headline.of_ablation(self.ablation) if self.ablation else headline.of_run(self.run)

    @cached_property
    def changes(self) -> dict[str, str]:
        """`newly broken` or `newly fixed`, by task."""
        if not self.ablation:
            return {}
        broken = dict.fromkeys(self.ablation.newly_broken, "newly broken")
        return broken | dict.fromkeys(self.ablation.newly_fixed, "newly fixed")

    @cached_property
    def cases(self) -> list[Outcome]:
        """The worst first."""
        rank = {name: index for index, name in enumerate(STANDINGS)}
        return sorted(
            map(with_known_evidence, self.run.outcomes),
            key=lambda row: (rank[standing(row)], row.task not in self.changes),
        )

    @cached_property
    def misses(self) -> list[Outcome]:
        return [row for row in self.cases if standing(row) in ("failed", "error")]

    @cached_property
    def counts(self) -> dict[Standing, int]:
        counts = sum((tally.counts for tally in self.tallies), Counter[Standing]())
        return {name: counts[name] for name in reversed(STANDINGS) if counts[name]}

    @cached_property
    def tallies(self) -> list[StatusCounts]:
        found: dict[tuple[str, str], list[Standing]] = {}
        for row in self.run.outcomes:
            kind = row.kind + _ARMS.get(row.mode, "")
            found.setdefault((row.suite, kind), []).append(standing(row))
        return [StatusCounts(*key, Counter(found[key])) for key in sorted(found)]

    @cached_property
    def confusion(self) -> Confusion | None:
        return confusion_of(self.cases)

    @cached_property
    def spending(self) -> Spending | None:
        modes = grouped(self.cases, "mode")
        own = modes.get("ues", [])
        if self.ablation:
            before = (run for runs in self.ablation.reference.tasks.values() for run in runs)
            spent = [with_known_evidence(run) for run in before if run.metrics]
            return spending_of({"reference": spent, "candidate": own})
        if "baseline" in modes:
            return spending_of({"without skills": modes["baseline"], "with skills": own})
        return spending_of({"tokens": own})

    @cached_property
    def trials(self) -> list[str]:
        lines = live_digest(self.cases)
        if "baseline" in self.run.modes and not self.ablation:
            with suppress(UesError):  # the headline says what is wrong with the summary
                lines += run_lines(compare(self.run), None)
        return lines

    @property
    def means(self) -> dict[str, float]:
        """By label. Where there are cases, their counts take the place of the pass rate."""
        found = {} if self.run.outcomes else {"pass rate": self.run.pass_rate}
        found |= {metric.label: self.run.mean(metric.name) for metric in self.run.metrics}
        return {name: value for name, value in found.items() if value is not None}

    @property
    def origins(self) -> dict[str, dict[str, str]]:
        """Where each side came from."""
        if not self.ablation:
            return {"run": _origin(self.run)}
        sides = {"reference": self.ablation.reference, "candidate": self.run}
        return {name: {"file": side.file.name} | _origin(side) for name, side in sides.items()}


def _origin(run: Summary) -> dict[str, str]:
    origin = run.provenance
    if origin is None:
        return {"source": "means only"}
    commit = (origin.commit or "")[:12]
    facts = {
        "suites": ", ".join(origin.suites),
        "profile": origin.profile_label,
        "source": origin.source,
        "model": origin.model,
        "client": origin.client_version,
        "sandbox": origin.sandbox,
        "design": "sequential" if run.is_sequential else None,
        "regraded": "yes" if origin.regraded else None,
        "judged by": ", ".join(origin.judges),
        "commit": f"{commit} with changes" if commit and origin.uncommitted_changes else commit,
        "UES": origin.ues_version,
    }
    return {name: fact for name, fact in facts.items() if fact}
