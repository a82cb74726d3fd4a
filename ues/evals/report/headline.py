"""What a report says first. Green is only for a complete, real run in which everything passed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from ues.errors import counted, first_few
from ues.evals.outcome import Outcome, count, judged, overall_source
from ues.evals.summary import Summary

if TYPE_CHECKING:
    from ues.evals.ablation.gate import Ablation

Tone = Literal["good", "warn", "bad"]
Standing = Literal["failed", "error", "unverified", "accepted", "passed"]
_MISSES: dict[Standing, str] = {
    "failed": "failed",
    "error": "could not be judged",
    "unverified": "not verified",
}


class Headline(NamedTuple):
    title: str
    tone: Tone
    reasons: list[str]


class Caveat(NamedTuple):
    """Why a pass proves less than it seems to."""

    word: str
    reason: str


def standing(result: Outcome) -> Standing:
    """The status, with accepted misses and cases that lack a recorded verdict set apart."""
    if result.status == "error":
        return "unverified" if "notVerified" in result.evidence else "error"
    return "accepted" if result.accepted and result.status == "failed" else result.status


def counts_against(result: Outcome) -> bool:
    """Whether it keeps the run from passing. The other arms are expected to fail."""
    is_expected = result.status == "failed" and (result.accepted or result.mode != "ues")
    return result.status != "passed" and not is_expected


def of_run(run: Summary, cases: Sequence[Outcome]) -> Headline:
    """`cases` are the run's outcomes, with evidence of a known shape."""
    own = Counter(standing(row) for row in cases if row.mode == "ues")
    blocking = list(filter(counts_against, cases))
    kinds, misses = set(map(standing, blocking)), list(_misses(blocking))
    caveats = list(_caveats(run, "The run"))
    if run.provenance is None and run.pass_rate not in (None, 1):
        misses.append(f"The pass rate is {run.pass_rate:g}.")
    if own["accepted"]:
        accepted = counted(own["accepted"], "case")
        caveats.append(Caveat("with accepted misses", f"{accepted} missed, as accepted before."))
    if baseline := _baseline_only(cases):
        caveats.insert(0, baseline)
    defects = list(run.defects())
    if run.pass_rate is None and (baseline or "unverified" in kinds):
        del defects[0]  # that there is no pass rate, which the other reasons explain
    reasons = [f"The summary {defect}." for defect in defects]
    reasons += [*misses, *(caveat.reason for caveat in caveats)]
    refusals = {
        "INCOMPLETE": run.provenance and not run.provenance.complete,
        "NOT VERIFIED": "unverified" in kinds and "failed" not in kinds,
        "NOTHING MEASURED": run.pass_rate is None and not baseline,
        "ERRORS": kinds == {"error"},
        "FAILED": misses,
        "NOT EVIDENCE": defects,
    }
    if title := next((title for title, applies in refusals.items() if applies), None):
        return Headline(title, "bad", reasons)
    why = f"{counted(own['passed'], 'case')} passed."
    if carried := sum(bool(row.evidence.get("carried")) for row in cases):
        why += f" Carried from before an edit, and not run again: {counted(carried, 'verdict')}."
    if baseline:
        return _passing("BASELINE ONLY", caveats, [why] if own else [])
    return _passing("PASSED", caveats, [why])


def of_ablation(ablation: "Ablation", cases: Sequence[Outcome]) -> Headline:
    caveats = [
        *_caveats(ablation.reference, "The reference"),
        *_caveats(ablation.candidate, "The candidate"),
    ]
    warnings = [caveat.reason for caveat in caveats]
    if not ablation.passes:
        reasons = [reason[0].upper() + reason[1:] for reason in ablation.reasons]
        reasons += _misses([row for row in cases if standing(row) == "unverified"])
        tone: Tone = "warn" if ablation.verdict == "INCONCLUSIVE" else "bad"
        return Headline(ablation.verdict, tone, [*reasons, *warnings])
    held = counted(sum(check.verdict == "PASS" for check in ablation.checks), "check")
    why = f"The candidate may replace the reference: {held} held."
    if tolerated := sum(row.status != "passed" and row.mode == "ues" for row in cases):
        why += f" The gate tolerates {counted(tolerated, 'case')} that did not pass."
    return _passing("PASS", caveats, [why])


def _misses(rows: Sequence[Outcome]) -> Iterator[str]:
    for which, verb in _MISSES.items():
        if names := [row.case for row in rows if standing(row) == which]:
            yield f"{counted(len(names), 'case')} {verb}: {first_few(names)}"
    commands = (row.evidence.get("command") for row in rows if standing(row) == "unverified")
    for command in dict.fromkeys(filter(None, commands)):
        yield f"Only a real client can verify a trigger case. Run: {command}"


def _baseline_only(cases: Sequence[Outcome]) -> Caveat | None:
    trials = [row for row in cases if row.mode == "baseline"]
    tasks = {row.task for row in trials}
    if not judged(trials) or any(row.mode == "ues" and row.task in tasks for row in cases):
        return None
    passed = f"{count(trials, 'passed'):,} of {counted(len(trials), 'trial')} passed"
    why = "The tasks did not run with the skills; --ues-mode both compares the two."
    return Caveat("baseline only", f"Without skills, {passed}. {why}")


def _passing(title: str, caveats: list[Caveat], why: list[str]) -> Headline:
    words = dict.fromkeys([title, *(caveat.word.upper() for caveat in caveats)])
    reasons = [*(caveat.reason for caveat in caveats), *why]
    return Headline(", ".join(words), "warn" if caveats else "good", reasons)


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
