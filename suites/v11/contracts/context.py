"""Contracts of the context runtime."""

import hashlib
from itertools import product

from ues.context.budget import EvidenceBudget
from ues.context.conversation import Conversation
from ues.context.engine import ContextEngine
from ues.context.pack import Retry
from ues.context.shortening import shorten
from ues.context.store import DamagedEvidenceError, EvidenceStore
from ues.errors import UesError
from ues.evals.scenario import Scenario
from ues.models.reply import ToolRequest
from ues.routing.router import Router
from ues.routing.task_policy import Signals
from ues.skills.catalog import Catalog
from ues.skills.skill import Skill


def evidence_externalization(scenario: Scenario) -> None:
    lines = [f"tests/test_café.py::test_{number} PASSED\n" for number in range(400)]
    lines[200] = "E   AssertionError: the total is 1896, not 1895\n"
    output, store = "".join(lines), EvidenceStore(scenario.workspace)

    short = shorten(output, 600, store=store)
    scenario.check(len(short.text) <= 600, "what stays inline is within the limit")
    scenario.check(lines[200] in short.text, "the failure stays inline")
    digest = hashlib.sha256(output.encode()).hexdigest()
    ref = f"evidence:sha256:{digest}"
    scenario.check(ref in short.text, "the reference to the rest is its hash")

    pages = [store.get(ref, max_bytes=4_001)]
    while pages[-1].truncated:
        pages.append(store.get(ref, start=pages[-1].end, max_bytes=4_001))
    scenario.check(all(len(page.data) <= 4_001 for page in pages), "every slice is bounded")
    scenario.equal("".join(page.content for page in pages), output, "the slices give it all back")

    (store.folder / digest[:2] / f"{digest}.blob").write_text("400 passed")
    with scenario.raises(DamagedEvidenceError, "changed content is refused"):
        store.read(ref)
    store.put(output)
    scenario.equal(store.read(ref), output.encode(), "the next put heals it")
    scenario.equal(len(store.status().records), 1, "equal bytes are one record")


def adaptive_evidence_budget(scenario: Scenario) -> None:
    every_signal = [Signals(*flags) for flags in product((False, True), repeat=4)]
    budgets = [EvidenceBudget(*each) for each in product((4_000, 8_001, 48_000), every_signal)]
    scenario.check(
        all(len(each.buckets) == 7 and min(each.buckets.values()) > 0 for each in budgets),
        "there are always seven buckets, and none is empty",
    )
    scenario.check(
        all(sum(each.buckets.values()) <= each.total for each in budgets),
        "the buckets never exceed the total",
    )
    plain = EvidenceBudget(20_000)
    for signals, bucket in [
        (Signals(debugging=True), "tests"),
        (Signals(high_risk=True), "references"),
        (Signals(visual=True), "tools"),
        (Signals(browser=True), "tools"),
    ]:
        shifted = EvidenceBudget(20_000, signals)
        scenario.check(
            shifted.buckets[bucket] > plain.buckets[bucket] and shifted.total == plain.total,
            f"{signals} moves room to {bucket} and adds none",
        )
    second = plain.after_failure("1 failed")
    totals = plain.total, second.total, second.after_failure("1 failed").total
    scenario.equal(totals, (20_000, 27_000, 35_000), "each failure opens one stage")
    large = EvidenceBudget(1_000_000)
    for _ in range(4):
        scenario.equal(large.total, 48_000, "no request or failure lifts the total over its cap")
        large = large.after_failure("1 failed")
    with scenario.raises(UesError, "nothing expands without a failure"):
        plain.after_failure("")

    for number in range(12):
        code = f"def tax_{number}(net):\n" + f"    net += {number}  # tax\n" * 40
        (scenario.workspace / f"tax_{number}.py").write_text(code)
    pack = _engine(scenario).pack("Round the tax")
    scenario.check(pack.excerpts and pack.pointers, "what does not fit becomes a pointer")
    scenario.check(sum(pack.used.values()) <= pack.budget.total, "a pack stays in its budget")
    first = pack.excerpts[0]
    retry = Retry(2, "The tax", explored={first.path: [pack.evidence.texts[first.path]]})
    again = _engine(scenario).pack("Round the tax", retry=retry).excerpts
    repeated = [each for each in again if each.path == first.path]
    scenario.check(again and not repeated, "a retry gets only new evidence")


def prompt_cache_prefix(scenario: Scenario) -> None:
    (scenario.workspace / "tax.py").write_text("def tax(net):\n    return net * 0.19\n")
    engine = _engine(scenario)
    first, other = (
        engine.pack(task).envelope.prompt_cache() for task in ("Round the tax", "Name the tax rate")
    )
    scenario.equal(other["stablePrefixHash"], first["stablePrefixHash"], "tasks share a prefix")
    scenario.check(other["dynamicHash"] != first["dynamicHash"], "the task is in the tail")

    conversation = Conversation.open(engine, "Round the tax")
    requests = [conversation.request()]
    call = ToolRequest("1", "bash", {"command": "pytest"})
    conversation.add_assistant("I'll run the tests.", [call])
    conversation.add_result(call, "1 failed")
    requests.append(conversation.request())
    scenario.equal(requests[1].messages[:2], requests[0].messages, "a transcript only grows")
    conversation.tell("Round half up.", lasting=True)
    for _ in range(2):  # long enough that the decision's own turn is archived
        conversation.add_assistant("Still thinking. " * 1000)
    scenario.check(conversation.compact(), "there is something to compact")
    requests.append(conversation.request())
    scenario.check("Round half up." in str(requests[-1].messages), "a decision outlives compaction")
    conversation.retry("1 failed")
    requests.append(conversation.request())
    prefixes = [(request.tools, request.messages[0]) for request in requests]
    scenario.equal(prefixes, prefixes[:1] * 4, "compaction and a retry leave the prefix alone")

    (scenario.workspace / "AGENTS.md").write_text("Money is whole cents.\n")
    changed = engine.pack("Round the tax").envelope.prompt_cache()
    scenario.check(
        changed["stablePrefixHash"] != first["stablePrefixHash"], "new project facts change it"
    )


def _engine(scenario: Scenario) -> ContextEngine:
    router = Router(Catalog([Skill("tax-rules", "Use for tax.")]))
    return ContextEngine(scenario.workspace, router=router, model="any", history=False, cache=False)
