from hypothesis import given
from hypothesis import strategies as st

from ues.context.budget import EvidenceBudget
from ues.routing.task_policy import Signals


def test_the_default_is_that_of_the_original():
    budget = EvidenceBudget()
    assert list(budget.buckets.values()) == [2000, 1600, 6800, 3000, 4000, 1000, 1600]
    assert budget.totals == (20_000, 27_000, 35_000)


def test_shifts_add_up_and_rendering_counts_once():
    budget = EvidenceBudget(10_000, Signals(True, True, True, True))
    assert list(budget.buckets.values()) == [1000, 600, 2000, 2800, 1600, 700, 1300]


@given(st.integers(-10, 100_000), st.builds(Signals, *[st.booleans()] * 4), st.integers(0, 4))
def test_the_buckets_always_make_the_total(requested, signals, failures):
    budget = EvidenceBudget(requested, signals)
    for _ in range(failures):
        budget = budget.after_failure("1 failed")
    assert 4_000 <= sum(budget.buckets.values()) == budget.total <= 48_000
    assert min(budget.buckets.values()) >= 256


def test_each_stage_adds_a_skill_up_to_five():
    deep = EvidenceBudget(8_000).after_failure("x").after_failure("x")
    assert (deep.total, deep.skill_limit(2), deep.skill_limit(4)) == (20_000, 4, 5)
