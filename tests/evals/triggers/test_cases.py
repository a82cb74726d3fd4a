"""Judging, and what the results add up to."""

from types import SimpleNamespace

import pytest

from ues.evals.triggers.figures import digest, percent, trigger_figures
from ues.evals.triggers.scoring import score
from ues.routing.router import Router


@pytest.mark.parametrize(
    ("include", "exclude", "fired", "missed", "misfired"),
    [
        ("a", "b", "ac", "", ""),
        ("ab", "", "a", "b", ""),
        ("a", "b", "ab", "", "b"),
        ("", "*", "", "", ""),
        ("", "*", "ab", "", "ab"),
        ("a", "*", "ab", "", "b"),
    ],
)
def test_scoring_needs_only_the_names_that_fired(include, exclude, fired, missed, misfired):
    result = score(SimpleNamespace(include=(*include,), exclude=(*exclude,)), [*fired])
    assert result == ([*missed], [*misfired])
    assert result.passed == (not missed and not misfired)


def test_a_miss_says_what_was_asked_wanted_and_fired_and_why(repo):
    [case] = repo.read("c.json", [{"prompt": repo.CALENDAR, "include": ["minutes"]}])
    outcome = case.judge()
    assert (outcome.status, outcome.judge, outcome.accepted) == ("failed", "lexical", False)
    for part in (repo.CALENDAR, "wanted: minutes", "fired:  calendar", "calendar won", '"rooms"'):
        assert part in outcome.message


@pytest.mark.parametrize(
    ("labels", "complaint"),
    [
        ({"exclude": ["minuets"]}, "unknown skill 'minuets' (did you mean 'minutes'?)"),
        ({"include": ["minutes"], "exclude": ["ues-minutes"]}, "both included and excluded"),
        ({"include": [], "exclude": []}, "could never fail"),
    ],
)
def test_labels_that_cannot_be_judged_are_an_error_of_that_case_alone(repo, labels, complaint):
    sound = {"prompt": repo.MINUTES, "include": ["minutes"]}
    first, second = (c.judge() for c in repo.read("c.json", [{"prompt": "a", **labels}, sound]))
    assert (first.status, second.status) == ("error", "passed")
    assert complaint in first.message


def test_a_file_is_routed_at_its_own_limit(repo):
    both = {"prompt": f"{repo.MINUTES}, then {repo.CALENDAR}", "include": ["minutes", "calendar"]}
    repo.cases(both, name="evals/a.json")
    repo.cases(both, name="evals/b.json", maxSkills=1)
    wide, narrow = repo.discover()[0]
    assert (wide.judge().status, narrow.judge().status) == ("passed", "failed")
    assert wide.digest() != narrow.digest()


def test_all_prompts_are_routed_in_one_batch_when_the_first_is_needed(repo, monkeypatch):
    batches, route_many = [], Router.route_many
    monkeypatch.setattr(
        Router,
        "route_many",
        lambda self, prompts, limit: batches.append(prompts) or route_many(self, prompts, limit),
    )
    repo.cases({"prompt": "a", "exclude": ["*"]}, name="evals/a.json")
    repo.cases({"prompt": "b", "exclude": ["*"]}, name="evals/b.json")
    cases, _ = repo.discover()
    assert batches == []
    assert [case.judge().status for case in cases] == ["passed", "passed"]
    assert batches == [["a", "b"]]


def test_a_skill_that_only_people_can_call_is_said_once_and_answers_to_its_command(repo):
    repo.skill("deploy", "Deploy the site.", extra="disable-model-invocation: true\n")
    prompts = ("deploy the site", "ship it", "/notes:deploy today")
    repo.write("evals/deploy.json", [{"query": q, "should_trigger": True} for q in prompts])
    cases, notes = repo.discover()
    assert [case.judge().status for case in cases] == ["failed", "failed", "passed"]
    assert notes.count("deploy cannot trigger") == 1
    assert "wanted by 2 cases" in notes


def test_figures(repo):
    repo.cases(
        {"prompt": repo.MINUTES, "include": ["minutes"]},
        {"prompt": repo.CALENDAR, "include": ["minutes"]},
        {"prompt": repo.CALENDAR + ".", "exclude": ["*"]},
        {"prompt": repo.UNRELATED, "include": ["unknown"], "exclude": ["minutes"]},
    )
    results = repo.results()
    figures = trigger_figures(results)
    assert (figures["passed"], figures["failed"], figures["errors"]) == (1, 2, 1)
    assert (figures["recall"], figures["precision"], figures["unlabelledFires"]) == (0.5, 0.5, 1)
    assert figures["skills"]["calendar"]["precision"] == 0
    assert figures["skills"]["calendar"]["recall"] is None
    assert figures["skills"]["invoices"]["precision"] is None
    assert figures["steals"] == [{"by": "calendar", "from": "minutes", "prompts": 1}]
    assert figures["skillsWithoutCases"] == ["calendar", "invoices"]
    assert figures["skillsWithoutNegatives"] == ["minutes"]
    assert digest(results, update_command="AGAIN")[-1].endswith("only on new ones: AGAIN")


def test_when_nothing_fires_precision_is_undefined_and_the_set_up_is_doubted(repo):
    repo.cases(*({"prompt": f"giraffe {n}", "include": ["minutes"]} for n in range(300)))
    lines = digest(repo.results(), update_command="AGAIN")
    assert len(lines) < 12
    assert "precision undefined" in "\n".join(lines)
    assert "check the set-up" in "\n".join(lines)


def test_with_no_prompts_there_are_no_figures(repo):
    results = repo.results()
    assert trigger_figures(results) is None
    assert "triggers: not tested" in digest(results, update_command="")[-1]


def test_only_a_perfect_rate_shows_as_perfect():
    assert [*map(percent, (0.99999, 1, 0.29, None))] == ["99.9%", "100%", "29%", "undefined"]


@pytest.mark.parametrize(
    ("floors", "verdicts"),
    [
        ("minutes = 0.5", ["passed"]),
        ("minutes = 0.51", ["failed"]),
        ('"*" = 0.9', ["passed", "failed"]),
        ('"*" = 0.9, ues-minutes = 0.5', ["passed", "passed"]),
        ("minutes = 0.9, ues-minutes = 0.1, MINUTES = 0.2", ["failed"]),
        ("invoices = 0.1", ["error"]),
        ("minuts = 0.1", ["error"]),
    ],
)
def test_recall_floors_hold_even_while_misses_are_accepted(repo, floors, verdicts):
    repo.write("ues.toml", f"[cases]\nrecall_floors = {{ {floors} }}")
    repo.cases(
        {"prompt": repo.MINUTES, "include": ["minutes"]},
        {"prompt": repo.UNRELATED, "include": ["minutes"]},
        {"prompt": repo.CALENDAR, "include": ["calendar"]},
    )
    rows = [row for row in repo.results(update=True) if row["kind"] == "recall"]
    assert [row["status"] for row in rows] == verdicts
    assert not any(row["accepted"] for row in rows)


def test_a_real_catalog_is_judged_whole(repo, shared_data):
    folder = shared_data / "routing" / "pm-skills"
    cases = repo.suite(skills=(folder / "skills",)).read(folder / "triggers.json")
    assert len(cases) == 1030
    assert {case.judge(explain=False).status for case in cases} == {"passed", "failed"}
