import pytest

from ues.agents import loop_guard, recovery
from ues.process import run_process
from ues.sandbox import backend
from ues.workflow.execution import worker
from ues.workflow.items import leases, progress

UNSAVED = {"nextAction": {"instruction": "Go on"}, "evidencePointers": []}


def without_deadline(*arguments, **options):
    return run_process(["true"], **options | {"timeout": 60, "idle_timeout": None})


BREAKS = {
    "hermes-sidecar": (worker, "first_failure", lambda _: None),
    "compaction": (progress, "checkpoint", lambda *_: UNSAVED),
    "timeout": (backend, "run_process", without_deadline),
    "provider-recovery": (recovery, "MAX_TRIES", 2),
    "lease-recovery": (leases, "require_lease", lambda item, task, _: item.state.tasks[task]),
    "loop-guards": (loop_guard, "DUPLICATE_AT", 100),
}


@pytest.mark.parametrize("name", BREAKS)
def test_the_contract_holds_until_its_piece_is_broken(contract, monkeypatch, tmp_path, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert contract(name).status == "passed"
    monkeypatch.setattr(*BREAKS[name])
    assert contract(name).status != "passed"
