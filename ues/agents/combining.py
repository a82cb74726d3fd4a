"""Adds up several runs of an agent that serve one task."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from math import fsum
from typing import Any

from ues.agents.agent import AgentRun
from ues.agents.receipt import Coverage
from ues.hashing import json_digest
from ues.models.endpoint_usage import Usage


def combined(runs: Sequence[AgentRun], **facts: Any) -> AgentRun:
    """One run that did and spent what all did, and ended as the last. `facts` go in its receipt."""
    receipts, last = [run.receipt for run in runs], runs[-1]
    usages = [each.usage for each in receipts if each.usage]
    costs = [each.cost_usd for each in receipts if each.cost_usd is not None]
    durations = [each.duration_ms for each in receipts if each.duration_ms is not None]
    gaps = list(dict.fromkeys(gap for each in receipts for gap in each.usage_gaps))
    coverage: Coverage = "UNAVAILABLE" if not usages else "PARTIAL" if gaps else "COMPLETE"
    sources = {each.source for each in receipts}
    totals = {
        "source": "synthetic" if "synthetic" in sources else last.receipt.source,
        "usage": reduce(Usage.plus, usages) if usages else None,
        "usage_coverage": coverage,
        "usage_gaps": gaps,
        "first_input_tokens": receipts[0].first_input_tokens,
        "cost_usd": fsum(costs) if costs and len(costs) == len(usages) else None,
        "cost_source": next(filter(None, (each.cost_source for each in receipts)), None),
        "tools": dict(sum((Counter(each.tools) for each in receipts), Counter[str]())),
        "skills_loaded": list(dict.fromkeys(n for each in receipts for n in each.skills_loaded)),
        "output_digest": json_digest([each.output_digest for each in receipts]),
        "duration_ms": round(fsum(durations), 1) if durations else None,
        "warnings": tuple(dict.fromkeys(text for each in receipts for text in each.warnings)),
    }
    return AgentRun(
        last.receipt.model_copy(update=totals | facts),
        last.text,
        tuple(use for run in runs for use in run.tool_uses),
        last.stderr,
        last.is_text_cut,
        last.model_id,
    )
