"""All that a report says, whatever its format."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ues.errors import UesError
from ues.evals.live.figures import live_digest
from ues.evals.metrics import Metric
from ues.evals.outcome import Mode, Outcome, grouped
from ues.evals.report import headline
from ues.evals.report.confusion import Confusion, confusion_of
from ues.evals.report.evidence import with_known_evidence
from ues.evals.report.groups import Group
from ues.evals.report.headline import Headline, Standing, counts_against, standing
from ues.evals.report.tokens import Spending, spending_of
from ues.evals.summary import ModeFigures, Summary

if TYPE_CHECKING:
    from ues.evals.ablation.gate import Ablation

STANDINGS: dict[Standing, str] = {
    "failed": "failed",
    "error": "error",
    "unverified": "not verified",
    "accepted": "accepted miss",
    "passed": "passed",
}
"""In the order in which a reader should meet them."""
MARKS = {
    "flaky": "flaky",
    "carried": "carried from before an edit",
}
"""Keys of a recorded verdict's evidence."""


class Tally(NamedTuple):
    suite: str
    kind: str
    mode: Mode
    counts: Counter[Standing]


def metric_label(metric: Metric) -> str:
    return "estimated cost, $" if metric.name == "cost" else metric.label


@dataclass(frozen=True)
class Report:
    run: Summary
    """With an ablation, its candidate."""
    ablation: "Ablation | None" = None

    @cached_property
    def headline(self) -> Headline:
        if self.ablation:
            return headline.of_ablation(self.ablation, self.cases)
        return headline.of_run(self.run, self.cases)

    @cached_property
    def changes(self) -> dict[str, str]:
        """`newly broken` or `newly fixed`, by task."""
        if not self.ablation:
            return {}
        broken = dict.fromkeys(self.ablation.newly_broken, "newly broken")
        return broken | dict.fromkeys(self.ablation.newly_fixed, "newly fixed")

    @cached_property
    def cases(self) -> list[Outcome]:
        """The worst first. The other arms come last, but for their errors."""
        rank = {name: index for index, name in enumerate(STANDINGS)}

        def order(row: Outcome) -> tuple[bool, int, bool]:
            is_aside = row.mode != "ues" and row.status != "error"
            return is_aside, rank[standing(row)], row.task not in self.changes

        return sorted(map(with_known_evidence, self.run.outcomes), key=order)

    @cached_property
    def misses(self) -> list[Outcome]:
        """Without those that are not verified, which all say the same."""
        return [row for row in self.cases if counts_against(row) and standing(row) != "unverified"]

    @cached_property
    def arms(self) -> dict[Mode, str]:
        """The names of the run's arms. Empty for an ordinary run, which has only its own."""
        modes = {row.mode for row in self.cases}
        names: dict[Mode, str] = {
            "ues": "candidate" if "reference" in modes else "with skills",
            "reference": "reference",
            "baseline": "without skills",
        }
        return {mode: names[mode] for mode in names if mode in modes and modes != {"ues"}}

    @cached_property
    def tallies(self) -> list[Tally]:
        found: dict[tuple[str, str, Mode], list[Standing]] = defaultdict(list)
        for row in self.cases:
            found[row.suite, row.kind, row.mode].append(standing(row))
        keys = sorted(found, key=lambda key: (*key[:2], key[2] != "ues", key[2]))
        return [Tally(*key, Counter(found[key])) for key in keys]

    @cached_property
    def counts(self) -> dict[Mode, Counter[Standing]]:
        counts = {mode: Counter[Standing]() for mode in self.arms}
        for tally in self.tallies:
            counts.setdefault(tally.mode, Counter()).update(tally.counts)
        return counts

    @cached_property
    def standings(self) -> list[Standing]:
        """Those that any case has, the best first."""
        counts = self.counts.values()
        return [name for name in reversed(STANDINGS) if any(name in arm for arm in counts)]

    @cached_property
    def marked(self) -> list[Group]:
        groups = (
            Group(label, [at for at, row in enumerate(self.cases) if row.evidence.get(key)])
            for key, label in MARKS.items()
        )
        return [group for group in groups if group.cases]

    def of_task(self, task: str) -> Group:
        return Group(f"task {task}", [at for at, row in enumerate(self.cases) if row.task == task])

    @cached_property
    def confusion(self) -> Confusion | None:
        return confusion_of(self.cases)

    @property
    def has_rates(self) -> bool:
        """Recall and precision over only the verified part of the cases would mislead."""
        return "unverified" not in self.standings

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
        try:
            lines = live_digest(self.cases)
        except (ArithmeticError, ValueError):
            return ["The trials cannot be added up, since a receipt in the summary is damaged."]
        if "ues" in self.arms and len(self.arms) > 1:
            from ues.evals.comparing.comparison import compare
            from ues.evals.comparing.wording import run_lines

            gate = self.ablation
            own = gate if gate and gate.reference.arm == "reference" else None
            tolerance = own.rules.pass_rate_tolerance if own else None
            with suppress(UesError):  # the headline says what is wrong with the summary
                lines += run_lines(compare(self.run, tolerance=tolerance), own)
        return lines

    @cached_property
    def means(self) -> tuple[list[str], dict[str, list[float | None]]]:
        """The names of the sides, and their means by label. A gate's checks are not repeated."""
        run, ablation = self.run, self.ablation
        if ablation:
            sides = {"reference": ablation.reference.modes["ues"], "candidate": run.modes["ues"]}
        else:
            arms = reversed(self.arms.items())
            sides = {name: run.modes[mode] for mode, name in arms if mode in run.modes}
        sides = sides or {"mean": run.modes["ues"]}
        checked = {check.metric for check in ablation.checks} if ablation else ()
        # Where there are cases, their counts take the place of the pass rate.
        rows = {} if run.outcomes or ablation else {"pass rate": [run.pass_rate]}
        for metric in run.metrics:
            if metric.label not in checked:
                rows[metric_label(metric)] = [_mean(side, metric) for side in sides.values()]
        return list(sides), {label: row for label, row in rows.items() if set(row) != {None}}

    @property
    def origins(self) -> dict[str, dict[str, str]]:
        """Where each side came from."""
        if not self.ablation:
            return {"run": _origin(self.run)}
        sides = {"reference": self.ablation.reference, "candidate": self.run}
        if self.ablation.reference.arm == "reference":  # both arms are of one run
            return {name: _origin(side) for name, side in sides.items()}
        return {name: {"file": side.file.name} | _origin(side) for name, side in sides.items()}


def _origin(run: Summary) -> dict[str, str]:
    origin = run.provenance
    if origin is None:
        return {"source": "means only"}
    commit = (origin.commit or "")[:12]
    facts = {
        "at": origin.against.ref if origin.against and run.arm == "reference" else None,
        "suites": ", ".join(origin.suites),
        "profile": origin.profile_label,
        "source": origin.source,
        "model": origin.model,
        "client": origin.client_version,
        "sandbox": origin.sandbox,
        "design": "sequential" if run.is_sequential else None,
        "regraded": "yes" if origin.regraded else None,
        "judged by": "; ".join(origin.judges),
        "commit": f"{commit} with changes" if commit and origin.uncommitted_changes else commit,
        "UES": origin.ues_version,
    }
    return {name: fact for name, fact in facts.items() if fact}


def _mean(figures: ModeFigures, metric: Metric) -> float | None:
    value = figures.stated_mean(metric)
    is_covered = figures.telemetry_coverage.get(metric.coverage_key) != 0
    return value if is_covered and metric.is_valid(value) else None
