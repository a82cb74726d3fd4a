"""What the trials of a run add up to: rates for the summary, and lines for a terminal."""

from collections import Counter
from collections.abc import Sequence
from math import comb, fsum

from pydantic import Field

from ues.errors import counted
from ues.evals.metrics import SCORE
from ues.evals.outcome import DRAW_KEY, Outcome, count, grouped
from ues.evals.triggers.figures import percent
from ues.records import Record, StoredRecord
from ues.sandbox.backend import SandboxUsed

_USUAL_K = (1, 2, 3, 5, 10, 20, 50, 100)
JUDGE_SPENT = "judgeSpent"
"""The key of a trial's evidence that holds the judge's `Spending`."""
_WARNINGS_SHOWN = 5


class _Usage(StoredRecord):
    total_tokens: int | None = None


class _Receipt(StoredRecord):
    """The part of a stored receipt that is added up."""

    usage: _Usage
    usage_coverage: str
    cost_usd: float | None
    cost_source: str | None = None
    failure_class: str | None
    warnings: list[str]
    duration_ms: float | None = None
    sandbox: SandboxUsed | None = None


class PassAtK(Record):
    """Of `k` trials of a case, the chance that any passes and that all do. An error is no pass."""

    k: int
    cases: int
    """How many have `k` trials. None count if nothing was judged."""
    pass_at_k: float | None
    pass_hat_k: float | None


class Rates(Record):
    cases: int
    trials: int
    passed: int
    failed: int
    errors: int
    pass_rate: float | None
    """Over all trials, so that it never gains by an error. None if nothing was judged."""
    judged_pass_rate: float | None
    by_k: list[PassAtK]
    mean_score: float | None
    """Over all trials, an error counting as 0. None if no trial has a score."""


class RouterAgreement(Record):
    router: str
    agreed: int
    trials: int
    rate: float


class Spending(Record):
    """Sums over every receipt, errors too. They are lower bounds unless they are complete."""

    tokens: int | None
    tokens_complete: bool
    cost_usd: float | None
    cost_complete: bool
    cost_estimated_from: list[str] = Field(default=[], exclude_if=lambda sources: not sources)

    @classmethod
    def of(
        cls, tokens: int | None, cost: float | None, source: str | None, *, is_whole: bool = True
    ) -> "Spending":
        return cls(
            tokens=tokens,
            tokens_complete=is_whole and tokens is not None,
            cost_usd=cost,
            cost_complete=is_whole and cost is not None,
            cost_estimated_from=[source] if source else [],
        )

    @classmethod
    def total(cls, parts: Sequence["Spending"]) -> "Spending":
        tokens = [part.tokens for part in parts if part.tokens is not None]
        costs = [part.cost_usd for part in parts if part.cost_usd is not None]
        return cls(
            tokens=sum(tokens) if tokens else None,
            tokens_complete=bool(parts) and all(part.tokens_complete for part in parts),
            cost_usd=fsum(costs) if costs else None,
            cost_complete=bool(parts) and all(part.cost_complete for part in parts),
            cost_estimated_from=sorted({s for part in parts for s in part.cost_estimated_from}),
        )


class LiveFigures(Record):
    tasks: dict[str, Rates]
    triggers: dict[str, Rates]
    router_agreement: RouterAgreement | None
    spent: Spending
    judge_spent: Spending | None = Field(default=None, exclude_if=lambda spent: not spent)
    resumed: int
    failure_classes: dict[str, int]
    sandboxes: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "LiveFigures | None":
        """None if no trial was among the cases."""
        trials = [row for row in outcomes if row.is_trial]
        if not trials:
            return None
        ran = [(row, receipt) for row in trials if (receipt := _receipt(row))]
        receipts = [receipt for _, receipt in ran]
        # An agent that used up its turns or its time has failed, and is not among the errors.
        classes = (receipt.failure_class for row, receipt in ran if row.status == "error")
        return cls(
            tasks=_rates_by_mode([row for row in trials if row.kind == "live"]),
            triggers=_rates_by_mode([row for row in trials if row.kind != "live"]),
            router_agreement=_agreement(trials),
            spent=Spending.total(list(map(_spent, receipts))),
            judge_spent=_judge_spent(trials),
            resumed=sum("resumed" in row.evidence for row in trials),
            failure_classes=dict(Counter(filter(None, classes))),
            sandboxes=sorted({str(receipt.sandbox) for receipt in receipts if receipt.sandbox}),
            warnings=sorted({warning for receipt in receipts for warning in receipt.warnings}),
        )


def live_figures(outcomes: Sequence[Outcome]) -> dict[str, object] | None:
    """What a summary stores under `live`."""
    figures = LiveFigures.of(outcomes)
    return figures.model_dump(mode="json") if figures else None


def live_digest(outcomes: Sequence[Outcome]) -> list[str]:
    """The lines that sum up a run's trials for a person."""
    figures = LiveFigures.of(outcomes)
    if not figures:
        return []
    groups = {
        "tasks with skills": figures.tasks.get("ues"),
        "tasks without skills": figures.tasks.get("baseline"),
        "tasks of the reference": figures.tasks.get("reference"),
        "trigger trials": figures.triggers.get("ues"),
        "trigger trials of the reference": figures.triggers.get("reference"),
    }
    lines = [f"{title}: {_rates_line(rates)}" for title, rates in groups.items() if rates]
    if agreement := figures.router_agreement:
        lines.append(
            f"the offline router ({agreement.router}) agreed with the agent in "
            f"{agreement.agreed:,} of {counted(agreement.trials, 'trial')} "
            f"({percent(agreement.rate)})"
        )
    if classes := figures.failure_classes:
        lines.append("agent errors: " + ", ".join(f"{name} {n:,}" for name, n in classes.items()))
    lines.append(f"spent by the agent: {_amounts(figures.spent)}")
    if figures.judge_spent:
        lines.append(f"spent by the judge: {_amounts(figures.judge_spent)}")
    if figures.sandboxes:
        lines.append(f"sandbox: {'; '.join(figures.sandboxes)}")
    if figures.resumed:
        lines.append(f"resumed: {counted(figures.resumed, 'trial')} came from the stopped run")
    return lines + [f"warning: {text}" for text in figures.warnings[:_WARNINGS_SHOWN]]


def trial_line(row: Outcome) -> str:
    receipt, facts = _receipt(row), []
    if receipt and receipt.duration_ms is not None:
        facts.append(f"{receipt.duration_ms / 1000:.1f} s")
    if receipt and receipt.usage.total_tokens is not None:
        facts.append(_amounts(_spent(receipt)))
    if (score := row.metrics.get(SCORE.name)) not in (None, row.status == "passed"):
        facts.append(f"score {score:.2f}")
    if "resumed" in row.evidence:
        facts.append("resumed")
    if row.source == "synthetic":
        facts.append("synthetic")
    if row.status == "error":
        facts.append(row.message.partition("\n")[0][:120])
    return f"{row.status:6} {row.id}  {', '.join(facts)}".rstrip()


def _receipt(row: Outcome) -> _Receipt | None:
    return _Receipt.model_validate(row.evidence["receipt"]) if "receipt" in row.evidence else None


def _rates_by_mode(rows: list[Outcome]) -> dict[str, Rates]:
    return {mode: _rates(of_mode) for mode, of_mode in sorted(grouped(rows, "mode").items())}


def _rates(rows: list[Outcome]) -> Rates:
    passed, failed = count(rows, "passed"), count(rows, "failed")
    judged = passed + failed
    tallies = [(count(trials, "passed"), len(trials)) for trials in grouped(rows, "task").values()]
    # Under `--ues-runs auto`, the tasks with the most trials are the flaky ones.
    is_drawn = any(DRAW_KEY in row.evidence for row in rows)
    most = (min if is_drawn else max)(runs for _, runs in tallies)
    scores = SCORE.values(rows)
    return Rates(
        cases=len(tallies),
        trials=len(rows),
        passed=passed,
        failed=failed,
        errors=len(rows) - judged,
        pass_rate=passed / len(rows) if judged else None,
        judged_pass_rate=passed / judged if judged else None,
        mean_score=fsum(scores) / len(rows) if scores else None,
        by_k=[
            _at(k, tallies if judged else []) for k in (*(k for k in _USUAL_K if k < most), most)
        ],
    )


def _at(k: int, tallies: list[tuple[int, int]]) -> PassAtK:
    enough = [(passed, runs) for passed, runs in tallies if runs >= k]
    some = fsum(1 - comb(runs - passed, k) / comb(runs, k) for passed, runs in enough)
    every = fsum(comb(passed, k) / comb(runs, k) for passed, runs in enough)
    return PassAtK(
        k=k,
        cases=len(enough),
        pass_at_k=some / len(enough) if enough else None,
        pass_hat_k=every / len(enough) if enough else None,
    )


def _agreement(trials: list[Outcome]) -> RouterAgreement | None:
    opinions = [row.evidence["router"] for row in trials if row.evidence.get("router")]
    if not opinions:
        return None
    agreed = sum(opinion["agrees"] for opinion in opinions)
    return RouterAgreement(
        router=opinions[0]["name"], agreed=agreed, trials=len(opinions), rate=agreed / len(opinions)
    )


def _spent(receipt: _Receipt) -> Spending:
    is_whole = receipt.usage_coverage == "COMPLETE"
    tokens = receipt.usage.total_tokens
    return Spending.of(tokens, receipt.cost_usd, receipt.cost_source, is_whole=is_whole)


def _judge_spent(trials: list[Outcome]) -> Spending | None:
    parts = []
    for stored in filter(None, (row.evidence.get(JUDGE_SPENT) for row in trials)):
        try:
            parts.append(Spending.model_validate(stored))
        except ValueError:
            parts.append(Spending.of(None, None, None))
    return Spending.total(parts) if parts else None


def _rates_line(rates: Rates) -> str:
    last = rates.by_k[-1]
    line = (
        f"pass rate {percent(rates.pass_rate)} "
        f"({rates.passed:,} of {counted(rates.trials, 'trial')}), "
        f"pass@{last.k} {percent(last.pass_at_k)}, pass^{last.k} {percent(last.pass_hat_k)}"
    )
    if 0 < last.cases < rates.cases:
        line += f" (over {last.cases:,} of {counted(rates.cases, 'case')})"
    if rates.mean_score not in (None, rates.pass_rate):
        line += f", mean score {rates.mean_score:.2f}"
    return f"{line}, {counted(rates.errors, 'error')}"


def _amounts(spent: Spending) -> str:
    amounts = []
    if spent.tokens is not None:
        amounts.append(_bounded(counted(spent.tokens, "token"), is_exact=spent.tokens_complete))
    if spent.cost_usd is not None:
        amounts.append(
            _bounded(f"${spent.cost_usd:,.4f} (estimated)", is_exact=spent.cost_complete)
        )
    return ", ".join(amounts) or "not reported"


def _bounded(amount: str, *, is_exact: bool) -> str:
    return amount if is_exact else f"at least {amount}"
