"""What the V11 features give on the bundled context episodes. No model and no timing is involved.

python benchmarks/context_features.py
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import mean

from tabulate import tabulate

from ues.bundled import ROOT, SUITES
from ues.context.engine import ContextEngine
from ues.context.features import FEATURES
from ues.context.tiers import TIERS
from ues.documents import Document
from ues.evals.episodes import read_cases
from ues.evals.options import RunOptions
from ues.settings import Project

RATIOS = ("cacheableRatio", "evidenceReuseRatio", "repeatedStableRatio")


def cases(profile="v11", without=(), tier="large"):
    options = RunOptions(project=Project(ROOT), profile=profile, without=without)
    return [
        replace(case, episode=case.episode.model_copy(update={"tier": tier}))
        for file in sorted((SUITES / "v11" / "episodes").glob("*.yaml"))
        for case in read_cases(Document.load(file), options)
    ]


def run(**choices):
    outcomes = {case.id: case.judge() for case in cases(**choices)}
    for name, outcome in outcomes.items():
        if outcome.status != "passed":
            raise SystemExit(f"{name} under {choices}: {outcome.message}")
    return outcomes


def total(outcomes, key):
    return sum((outcome.metrics | outcome.evidence)[key] for outcome in outcomes.values())


def summary_row(label, outcomes, reference):
    tokens = total(outcomes, "inputTokens")
    ratios = [[outcome.metrics[key] for outcome in outcomes.values()] for key in RATIOS]
    return [
        label,
        f"{tokens:,}",
        f"{tokens / total(reference, 'inputTokens'):.3f}",
        f"{total(outcomes, 'initialInputTokens') // len(outcomes):,}",
        total(outcomes, "extraCalls"),
        total(outcomes, "compactions"),
        *("null" if None in values else f"{mean(values):.3f}" for values in ratios),
    ]


def edits_in_pack(profile):
    """How many of the first attempts' edits change text that the opening pack holds."""
    held = []
    for case in cases(profile):
        with tempfile.TemporaryDirectory() as folder:
            case.episode.check_out(case.file, Path(folder))
            engine = ContextEngine(folder, features=case.features, history=False, cache=False)
            excerpts = engine.pack(case.episode.task).excerpts
        for edit in filter(None, (step.edit for step in case.episode.attempts[0].steps)):
            text = "".join(each.text for each in excerpts if each.path == edit.path)
            held.append(all(line in text for line in edit.old.splitlines()))
    return f"{sum(held)} of {len(held)}"


def show(rows, headings):
    print(tabulate(rows, headings, tablefmt="github", disable_numparse=True), end="\n\n")


def main():
    v10, v11 = run(profile="v10"), run()
    runs = {"v10": v10, "v11": v11}
    runs |= {f"v11 without {name}": run(without=(name,)) for name in FEATURES}
    runs |= {f"v11, {tier} tier": run(tier=tier) for tier in TIERS if tier != "large"}
    runs["v11, small tier, without compaction"] = run(tier="small", without=("compaction",))
    headings = ["Run", "Input tokens", "Of v10", "Mean initial", "Extra calls", "Compactions"]
    show(
        [summary_row(label, outcomes, v10) for label, outcomes in runs.items()],
        [*headings, "Cacheable", "Reuse", "Repeated-stable"],
    )
    rows = []
    for name, outcome in v11.items():
        before, after = v10[name].metrics["inputTokens"], outcome.metrics["inputTokens"]
        extra = outcome.evidence["extraCalls"]
        calls = outcome.metrics["toolCalls"] - extra
        rows.append([name, calls, f"{before:,}", f"{after:,}", f"{after / before:.2f}", extra])
    show(rows, ["Episode", "Calls", "v10", "v11", "Of v10", "Extra calls in v11"])
    print(f"Edits whose text is in the opening pack: v10 {edits_in_pack('v10')}, ", end="")
    print(f"v11 {edits_in_pack('v11')}.")
    shortened, results = total(v11, "deduplicatedResults"), total(v11, "toolCalls")
    print(f"Tool results that v11 sent shorter for being seen before: {shortened} of {results}.")


if __name__ == "__main__":
    main()
