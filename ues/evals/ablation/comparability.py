"""Reasons why two summaries cannot be compared, whatever their figures say."""

from collections.abc import Iterator

from ues.errors import counted, first_few
from ues.evals.ablation.check import Rules
from ues.evals.ablation.pairs import changed_tasks, dropped_tasks
from ues.evals.provenance import Provenance
from ues.evals.summary import Summary


def blockers(reference: Summary, candidate: Summary, rules: Rules) -> Iterator[str]:
    # A release gate that only reads targets gives one summary, loaded once, as both sides.
    if reference is not candidate and reference.file.samefile(candidate.file):
        yield "the reference and the candidate are the same file"
    for side, summary in (("reference", reference), ("candidate", candidate)):
        yield from (f"the {side} {defect}" for defect in summary.defects())
        if summary.provenance and summary.provenance.filtered and not rules.allow_filtered:
            yield f"the {side} ran only some cases of its suites (--allow-filtered accepts that)"
    if reference.provenance and candidate.provenance:
        yield from _other_conditions(reference.provenance, candidate.provenance, rules)
        # With the same suites on both sides, a missing case was deselected and not deleted.
        only_filtered = candidate.provenance.filtered and (
            reference.provenance.suite_digest == candidate.provenance.suite_digest
        )
        if not rules.allow_changed_cases:
            yield from _other_cases(reference, candidate, may_be_fewer=only_filtered)
    elif (reference.provenance or candidate.provenance) and not rules.allow_means_only:
        yield "only one summary has its cases (--allow-means-only compares the means)"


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
