import pytest

from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate
from ues.evals.summary import Summary


@pytest.fixture
def gate():
    def run(reference, candidate, **rules):
        return ablate(Summary.load(reference), Summary.load(candidate), Rules(**rules))

    return run
