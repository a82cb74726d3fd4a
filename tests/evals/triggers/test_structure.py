"""Labelled prompts are told by their structure, and nothing else is taken for them."""

import json

import pytest

from ues.evals.verdicts.labels import Labels

OWN = "skills/minutes/evals/evals.json"
ROUTING = "evals/routing.json"
YES, NO = "a: +minutes", "b: -minutes"
TASK = {"expected_output": "A list", "assertions": ["It has owners"]}
BARE_LIST = [{"query": "a", "should_trigger": True}, {"query": "b", "should_trigger": False}]


def shown(case):
    marks = zip("+|-", (case.include, case.either, case.exclude), strict=True)
    return " ".join([f"{case.prompt}:", *(mark + name for mark, names in marks for name in names)])


def ask(prompt, **fields):
    return {"prompt": prompt, **fields}


READ = {
    "any key, at any depth": (
        "checks/a.json",
        {"suite": {"groups": [{"rows": [{"userPrompt": "a", "expectedSkill": "minutes"}]}]}},
        [YES],
    ),
    "one case a file": (OWN, {"question": "a", "expected_skill": "minutes", **TASK}, [YES]),
    "beside live tasks": (
        OWN,
        {"evals": [ask("task", **TASK), ask("a", should_activate=True, **TASK)]},
        [YES],
    ),
    "under the key of our own tasks": (OWN, {"tasks": BARE_LIST}, [YES, NO]),
    "lists of texts": (OWN, {"shouldNotTrigger": ["b"], "shouldTrigger": ["a"]}, [YES, NO]),
    "near misses": (
        OWN,
        {"triggers": [{"text": "a"}], "near_misses": [{"text": "b"}]},
        [YES, NO],
    ),
    "lists for each skill": (
        "evals/triggers.yaml",
        {
            "skills": [
                {"name": "minutes", "positive": ["a"], "negative": [ask("b", route="calendar")]}
            ]
        },
        [YES, "b: +calendar -minutes"],
    ),
    "keyed by skill": ("evals/a.yaml", {"minutes": BARE_LIST}, [YES, NO]),
    "one label for several prompts": (
        ROUTING,
        [{"expected_skill": "minutes", "queries": ["a", "c"]}],
        [YES, "c: +minutes"],
    ),
    "the label is a value": (
        "skills/minutes/test-prompts.json",
        [
            ask("a", type="should_trigger"),
            ask("b", type="should_not_trigger"),
            ask("c", type="edge_case", expected_behavior="It depends"),
        ],
        [YES, NO],
    ),
    "labels in an inner object": (
        ROUTING,
        [{"input": {"text": "a"}, "expect": {"skill": "minutes", "not": ["calendar"]}}],
        ["a: +minutes -calendar"],
    ),
    "a check that expects a no": (
        "evals/a.json",
        [ask("b", checks=[{"type": "skill_triggered", "skill": "minutes", "expected": "no"}])],
        [NO],
    ),
    "a plain key that names skills": (
        "checks/a.json",
        [ask("a", expected="minutes"), ask("b", expected="NONE")],
        [YES, "b: -*"],
    ),
    "a word of the authors' own": (
        ROUTING,
        [ask("a", expected_agent="minutes", type="negative")],
        [YES],
    ),
    "a skill and nothing else": (ROUTING, [ask("a", skill="minutes")], [YES]),
    "null in a skill's own file": (
        OWN,
        [ask("a", expected_skill="minutes"), ask("b", expected_skill=None)],
        [YES, NO],
    ),
    "null in a file that routes to others": (
        OWN,
        [ask("a", expected_skill="calendar"), ask("b", expected_skill=None)],
        ["a: +calendar", "b: -*"],
    ),
    "neither of two": (
        ROUTING,
        [ask("b", expected_skill="neither", should_not_trigger="minutes", forbid=["calendar"])],
        ["b: -minutes -calendar"],
    ),
    "a no about the skill beside it": (
        ROUTING,
        [
            ask("a", expected_skill="minutes", should_fire=True),
            ask("c", expected_skill="calendar", should_fire=True),
            ask("b", expected_skill="minutes", should_fire=False),
        ],
        [YES, "c: +calendar", NO],
    ),
    "alternatives": (
        ROUTING,
        [
            ask("a", expected_skill="minutes", acceptable_alternative="calendar"),
            ask("b", expected_skill="minutes or invoices"),
        ],
        ["a: +minutes |calendar", "b: +minutes |invoices"],
    ),
    "retired cases": (OWN, {"queries": BARE_LIST[:1], "retired": BARE_LIST[1:]}, [YES]),
    "skill-validator expects activation by default": (
        "tests/minutes/eval.yaml",
        {"scenarios": [ask("a", rubric=["x"]), ask("b", rubric=["x"], expect_activation=False)]},
        [YES, NO],
    ),
    "frontmatter": (
        "skills/minutes/evals-extra/one.md",
        "---\nquery: a\nshould_trigger: true\n---\nNotes.",
        [YES],
    ),
    "lists in Markdown": (
        "evals/minutes.md",
        '## Should trigger\n1. "a"\n## Should NOT trigger\n### Near\n- "b" (x)\n## End\n- "c"',
        [YES, NO],
    ),
    "near misses in Markdown": (
        "evals/minutes.MD",
        '## Should trigger\n- "a"\n\n**Near misses**\n- "b"',
        [YES, NO],
    ),
    "texts under a skill's name": (ROUTING, {"minutes": ["a b"]}, ["a b: +minutes"]),
    "comments in JSON Lines": ("evals/a.jsonl", '// why\n{"q": "a", "expect": "minutes"}', [YES]),
    "the kind of test is no label": (
        ROUTING,
        [ask("a", type="trigger", expected="minutes"), ask("b", type="trigger", expected=None)],
        [YES, "b: -*"],
    ),
    "where a skill leads is no label": (
        OWN,
        [ask("a", should_trigger=True, route="calendar", expected_handoff="invoices")],
        [YES],
    ),
    "a table": ("evals/a.csv", "Question,Expected Skill\na,minutes\nb,\n", [YES, "b: -*"]),
    "a folder above is named after the skill": ("testing/minutes/x/a.json", BARE_LIST, [YES, NO]),
    "among fixtures, if it names the project's skills": (
        "tests/fixtures/routing.json",
        [ask("a", expected_skill="minutes")],
        [YES],
    ),
}


@pytest.mark.parametrize(("name", "content", "wanted"), READ.values(), ids=READ)
def test_labels_are_read_alike_when_named_and_when_found(repo, name, content, wanted):
    assert [shown(case) for case in repo.read(name, content)] == wanted
    assert [shown(case) for case in repo.discover()[0]] == wanted


@pytest.mark.parametrize(
    ("name", "content", "fix"),
    [
        ("x/a.json", [{"says": "list the tasks", "expected_skill": "minutes"}], "is it 'says'"),
        ("evals/a.json", [ask("a", to="minutes")], "'to' does not say whether"),
        (OWN, [ask("a", expected_skill="minutes", should_match=False)], "may negate"),
        ("evals/a.json", [ask("a", skill="minutes", mode="negative")], "may negate"),
        (ROUTING, [ask("a", expected="minuts")], "cases.shapes"),
        (OWN, {"positive": ["a b"], "negative": ["c d"]}, "about triggering"),
        (OWN, [ask("a", shuld_trigger=True, **TASK)], "did you mean 'should_trigger'"),
        (OWN, {"should_trigger": [ask("a", should_trigger=False)]}, "both as a yes and as a no"),
        (ROUTING, [ask("a", expected_skill="minutes", type="negative")], "add `skill`"),
    ],
)
def test_an_unclear_label_is_an_error_that_names_the_fix(repo, name, content, fix):
    repo.write(name, content)
    [case], _ = repo.discover()
    assert case.judge().status == "error"
    assert fix in case.judge().message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (OWN, ""),
        (OWN, []),
        ("evals/triggers.json", {"version": 2, "cases": []}),
        ("evals/triggers.yaml", "# none yet\n"),
        ("skills/minutes/skillseal.yaml", "routing:\n  should_trigger: []\n"),
        ("evals/a.csv", "prompt,include\n"),
        ("evals/triggers.json", [{"query": "<a prompt>", "should_trigger": True}]),
        ("evals/triggers.json", [ask("a", expected_skill="<skill-name>")]),
        ("evals/trigger-template.json", BARE_LIST),
        ("evals/a.json", [ask("2 + 2", expected="4"), ask("a colour", expected="red")]),
        ("evals/a.json", [{"text": "superb", "label": "positive"}]),
        (OWN, [ask("a", type="negative", skill="minutes", **TASK)]),
        ("alerts/rules.yaml", [{"query": "cpu > 90", "should_fire": True}]),
        ("skills/minutes/hook.json", [{"input": "rm -rf x", "should_trigger": True}]),
        ("data/jobs.json", [{"text": "We are hiring", "required_skills": ["Python"]}]),
        ("data/reviews.json", {"positive": ["superb"], "negative": ["dull"]}),
        ("data/tickets.csv", "text,owner,label\nIt broke,support,bug\n"),
        ("config/bot.json", [ask("a", include=["*.py"], model="m")]),
        ("skills/index.json", [{"skill": "minutes", "prompt": "a", "triggers": ["to-dos"]}]),
        (
            "skills/minutes/skill.json",
            {"name": "minutes", "triggers": ["a"], "anti_triggers": ["b"]},
        ),
        ("evals/README.md", "## Should trigger\n- Requests about meetings\n"),
        ("skills/minutes/reports/a.json", BARE_LIST),
        ("evals/a.json", [ask("a", expected="minutes", actual="calendar")]),
        ("docs/cases.json", [ask("a", expected_skill="an-example")]),
    ],
)
def test_blanks_templates_and_other_data_block_nobody(repo, name, content):
    repo.write(name, content)
    assert repo.discover()[0] == []


def test_an_alternative_may_fire_in_place_of_the_expected_skill(repo):
    labels = {"expected_skill": "minutes", "acceptable_alternative": "calendar"}
    prompts = (repo.MINUTES, repo.CALENDAR, repo.UNRELATED)
    outcomes = [case.judge() for case in repo.read(ROUTING, [ask(p, **labels) for p in prompts])]
    assert [each.status for each in outcomes] == ["passed", "passed", "failed"]
    assert outcomes[1].evidence["include"] == ["calendar"]
    recorded = Labels.of(["a"], ["*"], "abc", ["b"])
    assert [recorded.is_met(loaded) for loaded in ("a", "b", "", "bc")] == [
        True,
        True,
        False,
        False,
    ]


def test_a_grader_that_names_no_skill_wants_any_of_the_plugins(repo):
    grader = {"type": "tool_used", "tool": "Skill", "min": 1}
    for name, prompt in (("a", repo.MINUTES), ("b", repo.UNRELATED)):
        repo.write(f"evals/{name}/case.yaml", {"prompt": prompt, "graders": [grader]})
    assert [case.judge().status for case in repo.discover()[0]] == ["passed", "failed"]


def test_a_file_that_a_mapping_misses_is_searched_or_blames_the_mapping(repo):
    repo.write("ues.toml", '[[cases.shapes]]\nfiles = "x/*.json"\nprompt = "say"\nwinner = "to"')
    repo.write("x/a.json", [{"say": "a", "to": "minutes"}])
    repo.write("x/b.json", {"evals": [ask("b", expected_skill="calendar")]})
    repo.write("x/c.json", [{"ask2": "c", "goes": "minutes"}])
    broken, *cases = repo.discover()[0]
    assert [shown(case) for case in cases] == [YES, "b: +calendar"]
    assert "cases.shapes" in broken.judge().message


def test_lists_named_as_splits_can_be_selected(repo):
    repo.write(OWN, {"train": BARE_LIST[:1], "test": BARE_LIST[1:]})
    repo.write("ues.toml", '[cases]\nsplits = ["test"]')
    assert [shown(case) for case in repo.discover()[0]] == [NO]


def test_data_that_is_nested_too_deeply_is_one_error(repo):
    repo.write(OWN, '{"a":' * 600 + json.dumps(BARE_LIST) + "}" * 600)
    [case], _ = repo.discover()
    assert "nested" in case.judge().message


def test_pytest_takes_labelled_tasks_for_triggers_in_any_locale(
    pytester, pytester_repo, monkeypatch
):
    case = {"id": "ü", "prompt": pytester_repo.MINUTES, "should_activate": True}
    pytester_repo.write(OWN, {"tasks": [case]})
    for name, value in (("LC_ALL", "C"), ("PYTHONUTF8", "0"), ("PYTHONCOERCECLOCALE", "0")):
        monkeypatch.setenv(name, value)
    pytester.runpytest_subprocess("--ues-suite", OWN).assert_outcomes(passed=1)
