"""What a report says first. Green is only for a complete, real run in which everything passed."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ues.errors import counted, first_few
from ues.evals.ablation.gate import Ablation
from ues.evals.outcome import Outcome, overall_source
from ues.evals.summary import Summary

Tone = Literal["good", "warn", "bad"]
Standing = Literal["failed", "error", "accepted", "baseline", "passed"]
_MISSES: dict[Standing, str] = {"failed": "failed", "error": "could not be judged"}


class Headline(NamedTuple):
    title: str
    tone: Tone
    reasons: list[str]


class Caveat(NamedTuple):
    """Why a pass proves less than it seems to."""

    word: str
    reason: str


def standing(result: Outcome) -> Standing:
    """The status, with the two kinds of failure that pytest expects set apart."""
    if result.status != "failed":
        return result.status
    if result.mode != "ues":
        return "baseline"
    return "accepted" if result.accepted else "failed"


def of_run(run: Summary) -> Headline:
    defects = [f"The summary {defect}." for defect in run.defects()]
    caveats = list(_caveats(run, "The run"))
    counts = Counter(map(standing, run.outcomes))
    misses = [
        f"{counted(counts[which], 'case')} {verb}: "
        + first_few([result.case for result in run.outcomes if standing(result) == which])
        for which, verb in _MISSES.items()
        if counts[which]
    ]
    if run.provenance is None and run.pass_rate not in (None, 1):
        misses.append(f"The pass rate is {run.pass_rate:g}.")
    if counts["accepted"]:
        accepted = counted(counts["accepted"], "case")
        caveats.append(Caveat("with accepted misses", f"{accepted} missed, as accepted before."))
    reasons = [*defects, *misses, *(caveat.reason for caveat in caveats)]
    if run.provenance and not run.provenance.complete:
        return Headline("INCOMPLETE", "bad", reasons)
    if run.pass_rate is None:
        return Headline("NOTHING MEASURED", "bad", reasons)
    if misses:
        only_errors = counts["error"] and not counts["failed"]
        return Headline("ERRORS" if only_errors else "FAILED", "bad", reasons)
    if defects:
        return Headline("NOT EVIDENCE", "bad", reasons)
    return _passing("PASSED", caveats, f"{counted(counts['passed'], 'case')} passed.")


def of_ablation(ablation: Ablation) -> Headline:
    caveats = [
        *_caveats(ablation.reference, "The reference"),
        *_caveats(ablation.candidate, "The candidate"),
    ]
    if ablation.passes:
        held = counted(sum(check.verdict == "PASS" for check in ablation.checks), "check")
        why = f"The candidate may replace the reference: {held} held."
        runs = (run for runs in ablation.candidate.tasks.values() for run in runs)
        if misses := sum(run.status != "passed" for run in runs):
            why += f" The gate tolerates {counted(misses, 'case')} that did not pass."
        return _passing("PASS", caveats, why)
    reasons = [reason[0].upper() + reason[1:] for reason in ablation.reasons]
    tone: Tone = "warn" if ablation.verdict == "INCONCLUSIVE" else "bad"
    return Headline(ablation.verdict, tone, [*reasons, *(caveat.reason for caveat in caveats)])


def _passing(title: str, caveats: list[Caveat], why: str) -> Headline:
    words = dict.fromkeys(caveat.word.upper() for caveat in caveats)
    reasons = [*(caveat.reason for caveat in caveats), why]
    return Headline(", ".join([title, *words]), "warn" if caveats else "good", reasons)


def _caveats(run: Summary, subject: str) -> Iterator[Caveat]:
    if run.provenance is None:
        yield Caveat("means only", f"{subject} has means only, and does not say which cases ran.")
        return
    sources = (result.source for result in run.outcomes)
    if overall_source([run.provenance.source, *sources]) == "synthetic":
        why = "a scripted model or a stand-in answered, so it measures no real model"
        yield Caveat("synthetic", f"{subject} is synthetic: {why}.")
    if run.provenance.filtered:
        yield Caveat("filtered", f"{subject} was filtered: only some cases of its suites ran.")
