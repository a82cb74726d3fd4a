"""A regraded summary and its saved trial, with set-up, turns and a score, as UES wrote them."""

import json
import shutil
from pathlib import Path

from ues import Project, Summary
from ues.context.store import EvidenceStore
from ues.evals.live.regrading import regrade


def test_it_can_be_graded_again_and_its_task_has_the_same_digest(tmp_path, monkeypatch):
    root = shutil.copytree(Path(__file__).parent / "samples/saved-run", tmp_path / "shop")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    EvidenceStore(root).put(json.loads((root / "trial.json").read_bytes()))
    summary = Summary.load(root / "summary.json")
    assert summary.provenance.regraded
    [before], [after] = summary.outcomes, regrade(summary, Project(root)).outcomes
    assert (after.status, after.metrics["score"]) == ("passed", 0.8), after.message
    assert after.digest == before.digest
