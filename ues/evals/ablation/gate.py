"""Puts every check together into one verdict."""

from dataclasses import dataclass, replace
from functools import cached_property

from ues.errors import first_few
from ues.evals.ablation import pass_rate
from ues.evals.ablation.check import Check, Rules
from ues.evals.ablation.limits import Means, PairedMeans, StatedMeans, check_limits
from ues.evals.ablation.pairs import Pair, blockers, pair_up
from ues.evals.ablation.pass_rate import LiveChange, check_live, live_changes
from ues.evals.outcome import judged
from ues.evals.summary import Summary


@dataclass(frozen=True)
class Ablation:
    reference: Summary
    candidate: Summary
    rules: Rules
    blockers: list[str]
    """Why the two cannot be compared at all."""
    checks: list[Check]
    pairs: list[Pair] | None
    """None when a side has means only."""
    live: list[LiveChange]
    means: StatedMeans | PairedMeans

    @property
    def passes(self) -> bool:
        return not self.blockers and not any(check.blocks for check in self.checks)

    @property
    def verdict(self) -> str:
        """REGRESSED and INCONCLUSIVE speak of the pass rate; BLOCKED is any other refusal."""
        found = {check.verdict for check in self.checks if check.blocks}
        if self.passes:
            return "PASS"
        if "REGRESSED" in found and not self.blockers:
            return "REGRESSED"
        return "INCONCLUSIVE" if found == {"INCONCLUSIVE"} and not self.blockers else "BLOCKED"

    @property
    def reasons(self) -> list[str]:
        return self.blockers + [f"{c.metric}: {c.why}" for c in self.checks if c.blocks]

    @cached_property
    def newly_broken(self) -> list[str]:
        return [pair.task for pair in self.pairs or () if pair.newly_broken]

    @cached_property
    def newly_fixed(self) -> list[str]:
        return [pair.task for pair in self.pairs or () if pair.newly_fixed]

    @property
    def notes(self) -> list[str]:
        notes, rules = [], self.rules
        if self.pairs is None:
            notes.append("The cases were not paired: only means were compared.")
        if unpaired := [p.task for p in self.pairs or () if p.is_live and not judged(p.reference)]:
            notes.append(f"The reference judged no run of {first_few(unpaired)}: not compared.")
        initial = self.means.of_shared_tasks("initialInputTokens")
        if initial == Means(None, None) and not (rules.pass_rate_only or rules.only_given_limits):
            notes.append("Neither run counted tokens; --pass-rate-only gates without them.")
        sides = (self.reference, self.candidate)
        if any(side.provenance and side.provenance.source == "synthetic" for side in sides):
            notes.append("SYNTHETIC: a scripted model answered, so this measures no real model.")
        if any(run.token_basis == "estimated" for side in sides for run in side.outcomes):
            notes.append("Token counts are estimated from characters.")
        return notes


def ablate(reference: Summary, candidate: Summary, rules: Rules) -> Ablation:
    """Decide whether the candidate may replace the reference."""
    refusals = list(blockers(reference, candidate, rules))
    means: StatedMeans | PairedMeans
    if reference.provenance and candidate.provenance:
        pairs = pair_up(reference, candidate)
        noisy = [pair for pair in pairs if pair.is_live]
        exact = [pair for pair in pairs if not pair.is_live]
        is_sequential = reference.is_sequential or candidate.is_sequential
        live, means = live_changes(noisy, rules, is_sequential=is_sequential), PairedMeans(pairs)
        checks = [pass_rate.check_deterministic(exact)] if exact or not noisy else []
        is_one_run = reference.arm == "reference"
        checks += check_live(noisy, live, rules, is_one_run=is_one_run) if noisy else []
        checks += pass_rate.check_must_pass(pairs)
    else:
        pairs, live, means = None, [], StatedMeans(reference, candidate)
        checks = [pass_rate.check_means(reference, candidate, rules)]
    checks += check_limits(means, rules, [*reference.metrics, *candidate.metrics])
    return Ablation(reference, candidate, rules, refusals, checks, pairs, live, means)


def ablate_own_arms(summary: Summary, rules: Rules) -> Ablation:
    """Gate a run of `--ues-against` as the run did: at its tolerance, with no default limits."""
    reference, against = summary.of_arm("reference"), summary.against
    if rules.pass_rate_tolerance is None and against:
        rules = replace(rules, pass_rate_tolerance=against.tolerance)
    return ablate(reference, summary, replace(rules, only_given_limits=True))
