"""A summary with a reference arm and drawn pairs, as an earlier UES wrote it."""

from pathlib import Path

from ues import Summary
from ues.evals.ablation.bounds import Draw
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate_own_arms


def test_its_arms_and_draws_are_read():
    summary = Summary.load(Path(__file__).parent / "samples/summary/against.json")
    assert [Draw.of(each).step for each in summary.outcomes] == [0, 1, 0, 1]
    gate = ablate_own_arms(summary, Rules())
    assert (gate.blockers, gate.verdict, gate.live[0].design) == ([], "INCONCLUSIVE", "sequential")
