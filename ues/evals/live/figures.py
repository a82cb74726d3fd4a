"""What the trials of a run add up to: rates for the summary, and lines for a terminal."""

from collections import Counter
from collections.abc import Sequence
from math import comb, fsum
from typing import Any

from ues.errors import counted
from ues.evals.outcome import Outcome
from ues.evals.triggers.figures import percent

_USUAL_K = (1, 2, 3, 5, 10, 20, 50, 100)
_WARNINGS_SHOWN = 5
_TITLES = {
    ("tasks", "ues"): "tasks with skills",
    ("tasks", "baseline"): "tasks without skills",
    ("triggers", "ues"): "trigger trials",
}


def live_figures(results: Sequence[Outcome]) -> dict[str, Any] | None:
    """None if no trial was among the cases."""
    trials = [row for row in results if row.is_trial]
    if not trials:
        return None
    groups: dict[str, dict[str, list[Outcome]]] = {"tasks": {}, "triggers": {}}
    for row in trials:
        by_mode = groups["tasks" if row.kind == "live" else "triggers"]
        by_mode.setdefault(row.mode, []).append(row)
    receipts = [row.evidence["receipt"] for row in trials if "receipt" in row.evidence]
    # An agent that used up its turns has failed the task, and is not among the errors.
    errors = (row.evidence.get("receipt", {}) for row in trials if row.status == "error")
    classes = (receipt.get("failureClass") for receipt in errors)
    opinions = [row.evidence["router"] for row in trials if row.evidence.get("router")]
    return {
        **{
            name: {mode: _rates(rows) for mode, rows in sorted(by_mode.items())}
            for name, by_mode in groups.items()
        },
        "routerAgreement": _agreement(opinions) if opinions else None,
        "spent": _spent(receipts),
        "resumed": sum("resumed" in row.evidence for row in trials),
        "failureClasses": dict(Counter(filter(None, classes))),
        "warnings": sorted({warning for receipt in receipts for warning in receipt["warnings"]}),
    }


def live_digest(results: Sequence[Outcome]) -> list[str]:
    figures = live_figures(results)
    if not figures:
        return []
    lines = [
        f"{title}: {_rates_line(figures[group][mode])}"
        for (group, mode), title in _TITLES.items()
        if mode in figures[group]
    ]
    if agreement := figures["routerAgreement"]:
        lines.append(
            f"the offline router ({agreement['router']}) agreed with the agent in "
            f"{agreement['agreed']:,} of {counted(agreement['trials'], 'trial')} "
            f"({percent(agreement['rate'])})"
        )
    if classes := figures["failureClasses"]:
        lines.append("agent errors: " + ", ".join(f"{name} {n:,}" for name, n in classes.items()))
    lines.append(f"spent by the agent: {_amounts(figures['spent'])}")
    if figures["resumed"]:
        lines.append(f"resumed: {counted(figures['resumed'], 'trial')} came from the stopped run")
    return lines + [f"NOT ISOLATED: {text}" for text in figures["warnings"][:_WARNINGS_SHOWN]]


def trial_line(row: Outcome) -> str:
    evidence = row.evidence
    receipt = evidence.get("receipt")
    facts = []
    if receipt and receipt["durationMs"] is not None:
        facts.append(f"{receipt['durationMs'] / 1000:.1f} s")
    if receipt and receipt["usage"]["totalTokens"] is not None:
        facts.append(_amounts(_spent([receipt])))
    facts += ["resumed"] * ("resumed" in evidence) + ["synthetic"] * (row.source == "synthetic")
    if row.status == "error":
        facts.append(row.message.partition("\n")[0][:120])
    return f"{row.status:6} {row.id}  {', '.join(facts)}".rstrip()


def _rates(rows: list[Outcome]) -> dict[str, Any]:
    statuses = Counter(row.status for row in rows)
    runs = Counter(row.task for row in rows)
    judged = Counter(row.task for row in rows if row.status != "error")
    passed = Counter(row.task for row in rows if row.status == "passed")
    most = max(runs.values())
    tallies = [(passed[task], count) for task, count in judged.items()]
    return {
        "cases": len(runs),
        "trials": len(rows),
        "passed": statuses["passed"],
        "failed": statuses["failed"],
        "errors": statuses["error"],
        "judgedPassRate": passed.total() / judged.total() if judged else None,
        "byK": [_at(k, tallies) for k in (*(k for k in _USUAL_K if k < most), most)],
    }


def _at(k: int, tallies: list[tuple[int, int]]) -> dict[str, Any]:
    """Of k trials drawn from a case's judged ones: the chance that any passes, and that all do."""
    enough = [(passed, runs) for passed, runs in tallies if runs >= k]
    some = fsum(1 - comb(runs - passed, k) / comb(runs, k) for passed, runs in enough)
    every = fsum(comb(passed, k) / comb(runs, k) for passed, runs in enough)
    return {
        "k": k,
        "cases": len(enough),
        "passAtK": some / len(enough) if enough else None,
        "passHatK": every / len(enough) if enough else None,
    }


def _agreement(opinions: list[dict[str, Any]]) -> dict[str, Any]:
    agreed, trials = sum(opinion["agrees"] for opinion in opinions), len(opinions)
    return {
        "router": opinions[0]["name"],
        "agreed": agreed,
        "trials": trials,
        "rate": agreed / trials,
    }


def _spent(receipts: list[dict[str, Any]]) -> dict[str, Any]:
    """Sums over every receipt, errors too. They are lower bounds unless they are complete."""
    tokens = [r["usage"]["totalTokens"] for r in receipts if r["usageCoverage"] != "UNAVAILABLE"]
    costs = [r["costUsd"] for r in receipts if r["costUsd"] is not None]
    is_whole = bool(receipts) and all(r["usageCoverage"] == "COMPLETE" for r in receipts)
    return {
        "tokens": sum(tokens) if tokens else None,
        "tokensComplete": is_whole,
        "costUsd": fsum(costs) if costs else None,
        "costComplete": is_whole and len(costs) == len(receipts),
    }


def _rates_line(rates: dict[str, Any]) -> str:
    judged, last = rates["passed"] + rates["failed"], rates["byK"][-1]
    k, some = last["k"], last["cases"] < rates["cases"]
    over = f" (over {last['cases']:,} of {counted(rates['cases'], 'case')})" * some
    return (
        f"pass rate {percent(rates['judgedPassRate'])} ({rates['passed']:,} of {judged:,} judged), "
        f"pass@{k} {percent(last['passAtK'])}, pass^{k} {percent(last['passHatK'])}{over}, "
        f"{counted(rates['errors'], 'error')}"
    )


def _amounts(spent: dict[str, Any]) -> str:
    amounts = []
    if spent["tokens"] is not None:
        amounts += ["at least " * (not spent["tokensComplete"]) + counted(spent["tokens"], "token")]
    if spent["costUsd"] is not None:
        amounts += ["at least " * (not spent["costComplete"]) + f"${spent['costUsd']:,.4f}"]
    return ", ".join(amounts) or "not reported"
