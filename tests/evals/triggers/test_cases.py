"""Judging one case, and what is said of a miss."""

from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError
from ues.evals.options import RunOptions
from ues.evals.triggers.judging import Acceptance
from ues.evals.triggers.scoring import score
from ues.routing.router import Router
from ues.settings import Project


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
    result = score(SimpleNamespace(include=(*include,), exclude=(*exclude,), either=()), [*fired])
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


@pytest.mark.parametrize(
    ("labels", "headline", "wanted"),
    [
        ({"include": "minutes"}, "minutes did not fire", "minutes"),
        ({"exclude": "calendar"}, "calendar fired, and should not have", "not calendar"),
        ({"exclude": "*"}, "calendar fired, and should not have", "nothing"),
        (
            {"include": "minutes", "exclude": "*"},
            "minutes did not fire; calendar fired, and should not have",
            "minutes and nothing else",
        ),
    ],
)
def test_each_sort_of_miss_is_told_in_its_own_words(repo, labels, headline, wanted):
    [case] = repo.read("c.json", [{"prompt": repo.CALENDAR, **labels}])
    lines = case.judge().message.splitlines()
    assert lines[:3] == [headline, f'prompt: "{repo.CALENDAR}"', f"wanted: {wanted}"]
    assert len(lines[4:]) == len(headline.split(";"))
    assert case.judge(explain=False).message == headline
    assert case.judge().source == "deterministic"


def test_a_long_prompt_is_shortened_and_a_tie_is_told(repo):
    cases = [{"query": "é" * length, "should_trigger": True} for length in (400, 401)]
    whole, cut = (case.judge().message.splitlines() for case in repo.read("minutes.json", cases))
    assert (whole[1], cut[1]) == (f'prompt: "{"é" * 400}"', f'prompt: "{"é" * 400}..."')
    assert cut[2:4] == [
        "wanted: minutes (tied by the file's name)",
        "fired:  nothing (judged by lexical, among 3)",
    ]


def test_the_order_of_labels_is_no_part_of_a_case(repo):
    repo.skill("mail", "Send mail.")
    labels = [("minutes,mail", "calendar,invoices"), ("mail,minutes", "invoices,calendar")]
    one, two = repo.read("c.json", [{"prompt": "a", "include": i, "exclude": e} for i, e in labels])
    assert (one.digest(), one.definition()) == (two.digest(), two.definition())


def test_a_case_that_cannot_be_judged_has_a_line_and_a_digest_of_its_prompt(repo):
    repo.write("evals/a.jsonl", '\n{"id": "a", "prompt": "one", "include": "x"}')
    repo.write("evals/b.json", {"cases": [{"id": "a", "prompt": "one", "include": "x"}]})
    repo.write("evals/c.jsonl", '{"id": "a", "prompt": "two", "include": "x"}')
    repo.write("evals/d.json", "\n\n{")
    unreadable, a, b, c = repo.discover()[0]
    assert (unreadable.line(), a.line()) == (3, 2)
    assert a.digest() == b.digest() != c.digest()


def test_a_router_that_cannot_start_is_tried_once_and_passes_no_case(repo, monkeypatch):
    tries = []

    def refuse(*_):
        tries.append(1)
        raise UesError("no such model")

    monkeypatch.setattr(Router, "route_many", refuse)
    repo.cases({"prompt": "a", "exclude": ["*"]}, {"prompt": "b", "exclude": ["*"]})
    assert [case.judge().status for case in repo.discover()[0]] == ["error", "error"]
    assert len(tries) == 1


def test_a_model_is_asked_case_by_case_and_a_scripted_one_is_marked(repo, monkeypatch):
    repo.cases(
        *({"prompt": prompt, "exclude": ["*"]} for prompt in ("mumbled", "answered", "spare"))
    )
    with ScriptedModel(
        lambda asked: '{"skills": []}' * (asked.prompt == "answered") or "hm"
    ) as model:
        monkeypatch.setenv("UES_BASE_URL", model.url)
        first, second = (case.judge() for case in repo.discover(router="model", model="m")[0][:2])
    assert (first.status, second.status, second.source) == ("error", "passed", "synthetic")
    assert len(model.requests) == 2


def test_a_file_outside_the_project_has_a_key_of_its_own_even_on_another_drive(
    repo, tmp_path_factory
):
    baseline = Acceptance(RunOptions(project=Project(repo.root)), applies=True)
    files = (repo.root / "a/b.json", repo.root.parent / "b.json", PureWindowsPath("D:/b.json"))
    marks = [baseline.mark_if_outside(baseline.key(file)).get("outsideFile") for file in files]
    assert marks == [None, "../b.json", "D:/b.json"]
    file = tmp_path_factory.mktemp("elsewhere") / "c.csv"
    file.write_text("prompt,include\na,minutes\n")
    assert repo.suite().read(file)[0].judge().evidence["outsideFile"].startswith("../")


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


def test_a_real_catalog_is_judged_whole(repo, shared_data):
    folder = shared_data / "routing" / "pm-skills"
    cases = repo.suite(skills=(folder / "skills",)).read(folder / "triggers.json")
    assert len(cases) == 1030
    assert {case.judge(explain=False).status for case in cases} == {"passed", "failed"}
