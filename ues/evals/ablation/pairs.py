"""Pairs each task of the candidate with the reference's, and says when two cannot be compared."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ues.errors import counted, first_few
from ues.evals.ablation.check import Rules
from ues.evals.outcome import Outcome, count
from ues.evals.provenance import Provenance
from ues.evals.summary import Summary


class Pair(NamedTuple):
    task: str
    reference: Sequence[Outcome]
    """Empty for a task that the candidate added or changed."""
    candidate: Sequence[Outcome]
    is_live: bool
    passed_before: bool
    passes: bool
    """Most of its runs if it is live, and else all of them."""

    @classmethod
    def of(cls, task: str, before: Sequence[Outcome], runs: Sequence[Outcome]) -> "Pair":
        is_live = {run.source for run in (*before, *runs)} != {"deterministic"}
        return cls(task, before, runs, is_live, _passes(before, is_live), _passes(runs, is_live))

    @property
    def runs(self) -> tuple[Outcome, ...]:
        return (*self.reference, *self.candidate)

    @property
    def suite(self) -> str:
        return self.candidate[0].suite

    @property
    def newly_broken(self) -> bool:
        if self.is_live:
            return self.passed_before and not self.passes
        # A case that the reference lacks, or could not judge, is not known to have failed before.
        return not self.passes and not count(self.reference, "failed")

    @property
    def newly_fixed(self) -> bool:
        return self.passes and not self.passed_before and count(self.reference, "failed") > 0


def pair_up(reference: Summary, candidate: Summary) -> list[Pair]:
    pairs = []
    for task, runs in candidate.tasks.items():
        before = [] if _was_changed(reference, runs) else reference.tasks.get(task, [])
        pairs.append(Pair.of(task, before, runs))
    return pairs


def dropped_tasks(reference: Summary, candidate: Summary) -> list[str]:
    return [task for task in reference.tasks if task not in candidate.tasks]


def changed_tasks(reference: Summary, candidate: Summary) -> list[str]:
    return [task for task, runs in candidate.tasks.items() if _was_changed(reference, runs)]


def changed_plugins(reference: Summary, candidate: Summary) -> list[str]:
    before, after = (s.provenance.plugins if s.provenance else {} for s in (reference, candidate))
    return [
        f"the plugin {name} changed from {before[name]} to {version}"
        for name, version in after.items()
        if before.get(name, version) != version
    ]


def _was_changed(reference: Summary, runs: list[Outcome]) -> bool:
    """Whether the task of these runs has another definition in the reference."""
    before = reference.tasks.get(runs[0].task)
    return before is not None and not all(map(runs[0].has_same_definition, before + runs))


def _passes(runs: Sequence[Outcome], is_live: bool) -> bool:
    passed = count(runs, "passed")
    return 2 * passed > len(runs) if is_live else 0 < passed == len(runs)


def blockers(reference: Summary, candidate: Summary, rules: Rules) -> Iterator[str]:
    """Reasons why two summaries cannot be compared, whatever their figures say."""
    # A release gate that only reads targets gives one summary, loaded once, as both sides.
    is_same_arm = reference is not candidate and reference.arm == candidate.arm
    if is_same_arm and reference.file.samefile(candidate.file):
        yield "the reference and the candidate are the same file"
    elif (
        is_same_arm and not rules.allow_same_trials and (both := same_trials(reference, candidate))
    ):
        yield f"the reference and the candidate hold the very same trials: {first_few(both)}"
    for side, summary in (("reference", reference), ("candidate", candidate)):
        yield from (f"the {side} {defect}" for defect in summary.defects())
        if summary.provenance and summary.provenance.filtered and not rules.allow_filtered:
            yield f"the {side} ran only some cases of its suites (--allow-filtered accepts that)"
    if reference.provenance and candidate.provenance:
        yield from _other_conditions(reference.provenance, candidate.provenance, rules)
        for change in () if rules.allow_other_plugins else changed_plugins(reference, candidate):
            yield f"{change}, and may measure otherwise (--allow-other-plugins accepts that)"
        if not rules.allow_filtered:
            yield from _narrower_reference(reference, candidate)
        # With the same suites on both sides, a missing case was deselected and not deleted.
        only_filtered = candidate.provenance.filtered and (
            reference.provenance.suite_digest == candidate.provenance.suite_digest
        )
        if not rules.allow_changed_cases:
            yield from _other_cases(reference, candidate, may_be_fewer=only_filtered)
    elif (reference.provenance or candidate.provenance) and not rules.allow_means_only:
        yield "only one summary has its cases (--allow-means-only compares the means)"


def same_trials(reference: Summary, candidate: Summary) -> list[str]:
    """A copy, a regrade or a merge of one side would only be compared with itself."""
    before = {run.session for runs in reference.tasks.values() for run in runs} - {None}
    return [run.id for runs in candidate.tasks.values() for run in runs if run.session in before]


def _narrower_reference(reference: Summary, candidate: Summary) -> Iterator[str]:
    """Live tasks that the reference never ran would pass as newly added ones."""
    before, after = (
        side.provenance.parts if side.provenance else {} for side in (reference, candidate)
    )
    added = {runs[0].suite for task, runs in candidate.tasks.items() if task not in reference.tasks}
    for suite, parts in before.items():
        if suite in added and after.get(suite) != parts:
            yield f"the reference ran only {first_few(parts)} (--allow-filtered accepts that)"


def _other_conditions(reference: Provenance, candidate: Provenance, rules: Rules) -> Iterator[str]:
    before, after = _judges(reference), _judges(candidate)
    if before != after and not rules.allow_other_model:
        yield (
            f"{before} judged the reference and {after} the candidate "
            "(--allow-other-model accepts that)"
        )
    if reference.source != candidate.source and not rules.allow_other_source:
        yield (
            f"the reference is {reference.source} and the candidate {candidate.source} "
            "(--allow-other-source accepts that)"
        )


def _judges(provenance: Provenance) -> str:
    return " + ".join(filter(None, [*provenance.judges, provenance.model])) or "no model"


def _other_cases(reference: Summary, candidate: Summary, *, may_be_fewer: bool) -> Iterator[str]:
    dropped = dropped_tasks(reference, candidate)
    changed = changed_tasks(reference, candidate)
    if dropped and not may_be_fewer:
        yield f"the candidate dropped {counted(len(dropped), 'case')}: {first_few(dropped)}"
    elif dropped and len(dropped) == len(reference.tasks):
        yield "the two runs have no case in common"
    if changed:
        yield f"the candidate changed {counted(len(changed), 'case')}: {first_few(changed)}"
