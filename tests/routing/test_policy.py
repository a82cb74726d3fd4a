import pytest

from ues.errors import InputError
from ues.routing.policy import Pick, Policy
from ues.routing.task_classes import task_classes
from ues.skills.skill import Skill


def skill(name, **declared):
    metadata = {f"ues-{key.replace('_', '-')}": value for key, value in declared.items()}
    return Skill(name, metadata=metadata)


def fired(skills, matched, prompt="a prompt", limit=6):
    return [pick.name for pick in Policy(skills).decide(prompt, matched, limit).picks]


def test_other_peoples_metadata_is_no_policy():
    foreign = Skill("a", metadata={"tags": ["x"], "priority": {"of": 1}, 2024: None})
    policy = Policy([foreign, Skill("b")])
    assert not policy
    assert policy.decide("fix the bug", ["b", "a"], 1).picks == [Pick("b")]


def test_companions_follow_the_matches_and_bring_none_of_their_own():
    skills = [skill("a", companions="b, absent"), skill("b", companions="c"), *map(skill, "cd")]
    assert Policy(skills).decide("x", ["a", "d"], 6).picks == [
        Pick("a"),
        Pick("d"),
        Pick("b", "it is a companion of a"),
    ]


@pytest.mark.parametrize("value", ["b,c", "b c", " B, c, ", ["b", "c"], "ues-b, ues-c"])
def test_names_may_be_listed_in_any_usual_way(value):
    assert fired([skill("a", companions=value), skill("b"), skill("c")], ["a"]) == ["a", "b", "c"]


def test_names_still_resolve_once_installed_with_the_prefix():
    assert fired([skill("ues-a", companions="b"), skill("ues-b")], ["ues-a"]) == ["ues-a", "ues-b"]


def test_a_task_class_calls_for_a_skill():
    policy = Policy([skill("doctor", task_classes="review, debug")])
    assert policy.decide("The parser crashes", [], 6).picks == [
        Pick("doctor", "the task class 'debug' calls for it")
    ]
    assert policy.decide("The parser is fine", [], 6).picks == []


def test_a_replaced_skill_goes_with_its_companions_and_frees_its_place():
    skills = [
        skill("web", companions="css"),
        skill("mobile", replaces="web"),
        *map(skill, ["css", "z"]),
    ]
    decision = Policy(skills).decide("x", ["web", "mobile", "z"], 2)
    assert decision.picks == [Pick("mobile"), Pick("z")]
    assert decision.dropped == {"web": "mobile replaces it"}
    assert fired(skills, ["web"]) == ["web", "css"]


def test_of_two_that_replace_each_other_the_better_match_stays():
    assert fired([skill("a", replaces="b"), skill("b", replaces="a")], ["b", "a"]) == ["b"]


def test_priority_decides_who_stays_over_the_limit():
    skills = [
        skill("low", priority="-1"),
        skill("plain"),
        skill("lead", priority=1, companions="low, plain"),
    ]
    decision = Policy(skills).decide("x", ["lead"], 2)
    assert [pick.name for pick in decision.picks] == ["lead", "plain"]
    assert decision.dropped == {"low": "the limit of 2 was reached"}
    assert fired(skills, ["low", "lead"], limit=2) == ["lead", "low"]


def test_the_fallback_fires_only_for_code_that_nothing_else_took():
    skills = [skill("guide", task_classes="unmatched"), skill("doctor", task_classes="debug")]
    assert fired(skills, [], "Where is this function used?") == ["guide"]
    assert fired(skills, [], "This function crashes") == ["doctor"]
    assert fired(skills, ["doctor"], "Where is this function used?") == ["doctor"]
    assert fired(skills, [], "Where is Lisbon?") == []


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"companion": "b"}, "metadata.ues-companion: unknown key .*'ues-companions'"),
        ({"task_classes": "debugg"}, "unknown task class 'debugg' .*'debug'"),
        ({"priority": "high"}, "should be a whole number, not 'high'"),
        ({"replaces": {"a": 1}}, "should be comma-separated text"),
    ],
)
def test_a_mistyped_declaration_is_refused(declared, message):
    with pytest.raises(InputError, match=message):
        Policy([skill("a", **declared)])


@pytest.mark.parametrize(
    ("prompt", "classes"),
    [
        ("Fix my bike", set()),
        ("Verify that the page matches", {"verify"}),
        ("Add a visual regression story", {"implement", "non-trivial"}),
        ("Is the rollback documented?", {"high-risk", "non-trivial"}),
        ("Refactor the entire codebase", {"refactor", "non-trivial", "long-horizon"}),
        ("Sửa lỗi đăng nhập", {"debug", "non-trivial", "high-risk"}),
    ],
)
def test_task_classes(prompt, classes):
    assert task_classes(prompt, matched=prompt != "Fix my bike") == classes


def test_a_subject_among_the_task_classes_is_a_keyword():
    skills = [skill("ledger", task_classes="payment, react")]
    assert fired(skills, [], "Retry the payments") == ["ledger"]
    assert fired(skills, [], "Retry the request") == []
