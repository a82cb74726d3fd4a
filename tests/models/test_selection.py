import pytest

from ues.models import selection
from ues.models.policy import ModelPolicy, ModelProfile
from ues.models.requirements import infer_requirements
from ues.models.selection import select_model

TIERED = ModelPolicy(enabled=True, tiers={"light": "a/s", "standard": "a/m", "heavy": "a/l#high"})
PLAIN = infer_requirements("Rename a variable")
VISUAL = infer_requirements("Match the screenshot")


@pytest.mark.parametrize(
    ("escalations", "models"), [(0, "a/s a/s a/s"), (1, "a/s a/m a/m"), (2, "a/s a/m a/l#high")]
)
def test_each_retry_rises_one_tier_up_to_the_limit(escalations, models):
    policy = TIERED.with_role("executor", "light").model_copy(
        update={"max_escalations": escalations}
    )
    assert [select_model(policy, "executor", attempt=n).model for n in (1, 2, 9)] == models.split()


def test_the_higher_of_the_roles_and_the_tasks_tier_is_the_start():
    assert select_model(TIERED, "anyone", task_tier="light").tier == "standard"
    assert select_model(TIERED, "executor", task_tier="heavy").tier == "heavy"
    assert select_model(TIERED, "ues-critic").tier == "heavy"


def test_a_policy_that_is_off_neither_picks_nor_blocks():
    chosen = select_model(TIERED.switched(enabled=False), "executor", task_needs=VISUAL)
    assert (chosen.model, chosen.blocked) == (None, False)


def test_an_empty_tier_leaves_a_plain_role_to_the_client():
    chosen = select_model(ModelPolicy().with_model("heavy", "a/l"), "executor")
    assert (chosen.model, chosen.blocked) == (None, False)


def test_score_weighs_quality_cost_latency_and_distance():
    policy = TIERED.with_profile("a/l", quality=0.9, cost_class="high", latency_class="fast")
    chosen = select_model(policy, "executor", task_needs=PLAIN)
    assert [each.score for each in chosen.candidates] == [37, 49]
    assert chosen.model == "a/l#high"
    assert select_model(policy, "executor").model == "a/m"


@pytest.mark.parametrize("needs", [None, PLAIN])
def test_the_visual_verifier_needs_vision_whatever_the_task_says_but_not_coding(needs):
    assert select_model(TIERED, "visual-verifier", task_needs=needs).missing == ("vision",)
    policy = TIERED.with_profile("a/l", vision=True, coding=False)
    assert select_model(policy, "visual-verifier", task_needs=needs).model == "a/l#high"


def test_declaring_one_capability_keeps_those_of_the_tier():
    policy = TIERED.with_profile("a/m", vision=True)
    assert select_model(policy, "debugger", task_needs=VISUAL).model == "a/m"


def test_a_model_below_the_tier_is_no_candidate():
    chosen = select_model(TIERED.with_profile("a/s", vision=True), "executor", task_needs=VISUAL)
    assert chosen.blocked
    assert "a/m (standard) lacks vision" in chosen.why_blocked


def test_no_model_at_all_says_how_to_set_one():
    chosen = select_model(ModelPolicy(enabled=True), "executor", task_needs=PLAIN)
    assert "ues models set standard" in chosen.why_blocked


def test_contract_holds(contract):
    assert contract("vision-capability-routing").status == "passed"


def test_contract_fails_when_capabilities_are_ignored(contract, monkeypatch):
    monkeypatch.setattr(ModelProfile, "capabilities", lambda *_: frozenset(selection.CAPABILITIES))
    assert contract("vision-capability-routing").status == "failed"


def test_contract_fails_when_roles_need_nothing(contract, monkeypatch):
    monkeypatch.setattr(selection, "_ROLE_NEEDS", {})
    assert contract("vision-capability-routing").status == "failed"
