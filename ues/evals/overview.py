"""The few lines that sum a run up for a person."""

from collections import Counter
from collections.abc import Sequence

from ues.errors import counted
from ues.evals.live.figures import live_digest
from ues.evals.metrics import BUILT_IN_METRICS, mean
from ues.evals.options import RunOptions
from ues.evals.outcome import Outcome, overall_source
from ues.evals.triggers.figures import digest


def overview(results: Sequence[Outcome], options: RunOptions, *, update_command: str) -> list[str]:
    if not results:
        return []
    lines = [_by_kind(results), *digest(results, update_command=update_command)]
    lines += live_digest(results)
    lines += _context([row for row in results if row.metrics and row.mode == "ues"], options)
    if overall_source(result.source for result in results) == "synthetic":
        lines.append(
            "SYNTHETIC: a scripted model or a stand-in answered, so this measures no real model"
        )
    return lines


def _by_kind(results: Sequence[Outcome]) -> str:
    total = Counter(result.kind for result in results)
    passed = Counter(result.kind for result in results if result.status == "passed")
    errors = sum(result.status == "error" for result in results)
    line = "passed: " + ", ".join(f"{kind} {passed[kind]}/{total[kind]}" for kind in sorted(total))
    return f"{line}; {counted(errors, 'case')} could not be judged" if errors else line


def _context(runs: Sequence[Outcome], options: RunOptions) -> list[str]:
    def shown(name: str, style: str) -> str:
        value = mean(BUILT_IN_METRICS[name].values(runs))
        return "not measured" if value is None else format(value, style)

    counts = BUILT_IN_METRICS["totalTokens"].values(runs)
    if not counts:
        return []
    bases = {run.token_basis for run in runs} - {None}
    basis = "mixed" if len(bases) > 1 else next(iter(bases), None)
    profile = " without ".join(filter(None, [options.profile, ", ".join(options.without)]))
    return [
        f"context ({profile}, mean of {counted(len(counts), 'run')}, {basis} tokens): "
        f"initial input {shown('initialInputTokens', ',.0f')}, "
        f"total {shown('totalTokens', ',.0f')}",
        f"  cacheable {shown('cacheableRatio', '.2f')}, "
        f"evidence reuse {shown('evidenceReuseRatio', '.2f')}, "
        f"repeated stable {shown('repeatedStableRatio', '.2f')}",
    ]
