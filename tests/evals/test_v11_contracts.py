"""The v11 contracts notice a broken runtime."""

import pytest

from ues.agents import recording, transcript
from ues.agents.builtin import files
from ues.context import budget, conversation, pack, sections, store, trust
from ues.context.repository import safety
from ues.ignoring import IgnoreRules
from ues.workflow.items import gates
from ues.workflow.plans import conflicts, paths

real_gc = store.EvidenceStore.gc


def gc_of_cited_records(self, cited=(), **limits):
    return real_gc(self, **limits)


def same_path_only(self, places):
    return sum({self._at.get(place, 0) for place in places})


def unfenced_section(name, content):
    return sections.Section(name, content.priority, content.reveal())


def proof_by_any_run(item, task, run_id, tree):
    passed = [each for each in item.state.receipts_of_run[run_id] if each["passed"]]
    return dict.fromkeys(task.checks, passed[-1] if passed else None)


BREAKS = {
    "str() drops the fence": (
        "untrusted-fence",
        trust.Untrusted,
        "__str__",
        trust.Untrusted.reveal,
    ),
    "tags are not escaped": ("untrusted-fence", trust, "escape_markers", str),
    "excerpts are bare": ("untrusted-fence", sections.Section, "fenced", unfenced_section),
    "secret detection is off": ("secrets", safety, "holds_secret", lambda _: False),
    "ignore files are not read": ("secrets", IgnoreRules, "hides", lambda *_: False),
    "withheld files are not named": ("secrets", pack.Pack, "withheld", ()),
    "output is not masked": ("secrets", conversation.Redactor, "mask_likely", lambda _, x: x),
    "any path is read": ("workspace-boundary", files.Files, "locate", lambda s, x: s.root / x),
    "gc deletes cited records": (
        "evidence-retention",
        store.EvidenceStore,
        "gc",
        gc_of_cited_records,
    ),
    "the budget has no cap": ("adaptive-evidence-budget", budget, "MAX_TOTAL", 10**9),
    "folders do not conflict": (
        "dynamic-wave-scheduler",
        conflicts._PathIndex,
        "overlapping",
        same_path_only,
    ),
    "write scope is off": ("write-scope", paths.Scope, "__contains__", lambda *_: True),
    "a stale pass counts": ("verified-completion", gates, "proof", proof_by_any_run),
    "lost lines pass": ("honest-receipts", recording, "watch_for_lost_lines", lambda _: None),
    "failures are dropped": ("honest-receipts", transcript.Transcript, "fail", lambda *_: None),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_fails_its_contract(contract, monkeypatch, name):
    contract_id, *patch = BREAKS[name]
    monkeypatch.setattr(*patch)
    outcome = contract(contract_id)
    assert outcome.status == "failed"
    assert outcome.message.startswith("does not hold"), outcome.message


@pytest.mark.parametrize("contract_id", ["write-scope", "lease-recovery", "timeout"])
def test_a_missing_program_is_an_error(contract, monkeypatch, tmp_path, contract_id):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert contract(contract_id).status != "failed"
