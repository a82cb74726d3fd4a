import pytest

from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate
from ues.evals.stored_summary import StoredSummary


@pytest.fixture
def gate():
    def run(reference, candidate, **rules):
        return ablate(StoredSummary.load(reference), StoredSummary.load(candidate), Rules(**rules))

    return run
