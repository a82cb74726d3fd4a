"""Each shape gives the labels that its authors mean."""

import pytest

from ues.errors import InputError

M, C, NOTHING = ("minutes",), ("calendar",), ("*",)
YES_AND_NO = [("a", M, ()), ("b", (), M)]
BARE_LIST = [{"query": "a", "should_trigger": True}, {"query": "b", "should_trigger": False}]


def labels(cases):
    return [(case.prompt, case.include, case.exclude) for case in cases]


def invocation(**config):
    return [{"type": "regex"}, {"type": "skill-invocation", "config": config}]


SHAPES = {
    "ours": (
        "x/any.json",
        {"cases": [{"id": "1", "prompt": "a", "include": ["ues-minutes"], "exclude": ["*"]}]},
        [("a", M, NOTHING)],
    ),
    "ours in YAML": ("x/any.yaml", [{"prompt": "a", "include": "minutes"}], [("a", M, ())]),
    "ours in JSON Lines": (
        "x/any.jsonl",
        '{"prompt": "a", "include": ["minutes"]}\n\n{"prompt": "b", "exclude": ["minutes"]}\n',
        YES_AND_NO,
    ),
    "ours in CSV": (
        "x/any.csv",
        'prompt,include,exclude\n"a, please",minutes;calendar,\nb,,*\n',
        [("a, please", M + C, ()), ("b", (), NOTHING)],
    ),
    "routing": (
        "x/any.json",
        {"version": 2, "scenarios": [{"name": "n", "prompt": "a", "expect": ["minutes"]}]},
        [("a", M, ())],
    ),
    "skill-creator": ("skills/minutes/evals/any.json", BARE_LIST, YES_AND_NO),
    "skill-creator in CSV": ("x/minutes.csv", "Query,Should Trigger\na,TRUE\nb,no\n", YES_AND_NO),
    "skill-creator, with a subject on each": (
        "x/any.json",
        [case | {"expected_skill": "minutes"} for case in BARE_LIST],
        YES_AND_NO,
    ),
    "skill-creator, with a winner on each": (
        "x/any.json",
        [BARE_LIST[0] | {"expected_skill": "minutes"}, BARE_LIST[1] | {"expected_skill": C[0]}],
        [("a", M, ()), ("b", C, M)],
    ),
    "waza": (
        "x/any.yaml",
        {
            "skill": "minutes",
            "should_trigger_prompts": [{"prompt": "a", "confidence": "medium"}],
            "should_not_trigger_prompts": [{"prompt": "b"}],
        },
        YES_AND_NO,
    ),
    "skillseal": (
        "skills/minutes/skillseal.yaml",
        {"version": 1, "routing": {"should_trigger": ["a"], "should_not_trigger": ["b"]}},
        YES_AND_NO,
    ),
    "skill-lens": (
        "skills/minutes/any.eval.yaml",
        {"cases": [{"task": "a", "trajectory": {"skill_triggered": True}}, {"task": "live"}]},
        [("a", M, ())],
    ),
    "promptfoo": (
        "promptfooconfig.yaml",
        {
            "prompts": ["say {{ request }}"],
            "defaultTest": {"assert": [{"type": "not-skill-used", "value": "calendar"}]},
            "tests": [
                {"vars": {"request": "a"}, "assert": [{"type": "skill-used", "value": M[0]}]}
            ],
        },
        [("say a", M, C)],
    ),
    "an empty winner means that nothing may fire": (
        "x/any.jsonl",
        '{"prompt": "a", "expected_skill": "minutes"}\n{"prompt": "b", "expected_skill": ""}\n'
        '{"prompt": "c", "expected_skill": null}',
        [("a", M, ()), ("b", (), NOTHING), ("c", (), NOTHING)],
    ),
    "a near miss names the winner": (
        "x/any.json",
        {
            "skill": "minutes",
            "queries": [
                {"q": "a", "expect": "trigger"},
                {"q": "b", "expect": "no-trigger"},
                {"q": "c", "expect": "no-trigger", "near_miss_of": "calendar"},
            ],
        },
        [*YES_AND_NO, ("c", C, M)],
    ),
    "stimuli": (
        "x/eval.yaml",
        {"stimuli": [{"prompt": "a", "graders": invocation(required=[*M], disallowed=[*C])}]},
        [("a", M, C)],
    ),
    "a no that means nothing may fire": (
        "skills/minutes/evals/evals.json",
        {
            "evaluations": [
                {"prompt": "a", "skill_should_trigger": True},
                {"prompt": "b", "skill_should_trigger": False},
            ]
        },
        [("a", M, ()), ("b", (), NOTHING)],
    ),
    "the owner is the label, and skill only groups": (
        "x/any.json",
        {"cases": [{"skill": "minutes", "prompt": "a", "expected_owner": "calendar"}]},
        [("a", C, ())],
    ),
    "expect is a name, and route is prose": (
        "x/any.json",
        {"cases": [{"prompt": "a", "expect": "minutes", "route": "not calendar"}]},
        [("a", M, ())],
    ),
}


@pytest.mark.parametrize(("name", "content", "wanted"), SHAPES.values(), ids=SHAPES)
def test_a_shape_is_read_alike_when_named_and_when_found(repo, name, content, wanted):
    assert labels(repo.read(name, content)) == wanted
    assert labels(repo.discover()[0]) == wanted


def test_cases_that_need_an_agent_are_counted(repo):
    graders = invocation(required=["minutes"])
    repo.write("evals/a.yaml", {"stimuli": [{"turns": ["a", "b"], "graders": graders}]})
    repo.write(
        "evals/b.yaml",
        {"stimuli": [{"prompt": "a", "environment": {"files": ["f"]}, "graders": graders}]},
    )
    cases, notes = repo.discover()
    assert cases == []
    assert "live only 2" in notes
    assert "triggers were not tested" in notes


def test_promptfoo_follows_files_and_leaves_to_promptfoo_what_needs_it(repo):
    used = [{"type": "skill-used", "value": ["minutes", "calendar"]}]
    by_pattern = [{"type": "skill-used", "value": {"pattern": "min*", "min": 1}}]
    repo.write("p/prompt.txt", "{{request}}!")
    repo.write(
        "p/tests/one.yaml",
        [
            {"vars": {"request": "a"}, "assert": used},
            {"vars": {"request": "b"}, "assert": by_pattern},
            {"vars": {"request": ["c", "d"]}, "assert": used},
            {"vars": {"request": "e"}, "assert": [{"type": "contains", "value": "x"}]},
        ],
    )
    tests = ["file://tests/*.yaml", "file://make.py:tests"]
    repo.write("p/promptfooconfig.yaml", {"prompts": ["file://prompt.txt"], "tests": tests})
    cases, notes = repo.discover()
    assert labels(cases) == [("a!", M + C, ())]
    assert "live only 4" in notes


def test_claude_plugin_eval_folders(repo):
    grader = "---\ntype: tool_used\ntool: Skill\ninput_match: '{}'\n{}---\n"
    repo.write("evals/one/prompt.md", "---\nmax_turns: 4\n---\na\n")
    repo.write(
        "evals/one/graders/used.md", grader.format(r'"skill"\s*:\s*"(?:[\w-]+:)?minutes"', "")
    )
    repo.write("evals/one/graders/not.md", grader.format("notes:calendar", "min: 0\nmax: 0\n"))
    never = {"type": "tool_used", "tool": "Skill", "min": 0, "max": 0}
    repo.write("evals/two/case.yaml", {"execution": {"prompt": "b"}, "graders": [never]})
    repo.write("evals/either/prompt.md", "c")
    repo.write("evals/either/graders/used.md", grader.format("minutes|calendar", ""))
    cases, _ = repo.discover()
    assert labels(cases) == [("c", M, ()), ("a", M, C), ("b", (), NOTHING)]
    assert cases[0].either == C


@pytest.mark.parametrize(
    ("mapping", "content", "wanted"),
    [
        (
            'cases = "suite.rows"\nprompt = "say"\nwinner = "checks[is=route].to"',
            {"suite": {"rows": [{"say": "a", "checks": [{"is": "route", "to": "minutes"}]}]}},
            [("a", M, ())],
        ),
        (
            'prompt = "say"\nshould_trigger = "ok"\nskill = "about"\nno_means = "nothing"',
            [{"say": "a", "ok": 1, "about": "minutes"}, {"say": "b", "ok": 0}],
            [("a", M, ()), ("b", (), NOTHING)],
        ),
        (
            'positives = "good"\nnegatives = "bad"\nskill = "about"',
            {"about": "minutes", "good": ["a"], "bad": ["b"]},
            YES_AND_NO,
        ),
        (
            'positives = "good"\nnegatives = "bad"\nno_means = "nothing"',
            {"skill": "minutes", "good": ["a"], "bad": ["b"]},
            [("a", M, ()), ("b", (), NOTHING)],
        ),
    ],
)
def test_settings_map_any_shape(repo, mapping, content, wanted):
    repo.write("ues.toml", f'[[cases.shapes]]\nfiles = "fixtures/*.json"\n{mapping}')
    repo.write("fixtures/odd.json", content)
    assert labels(repo.discover()[0]) == wanted


@pytest.mark.parametrize(
    ("mapping", "complaint"),
    [
        ('files = "x.json"\nwiner = "w"', "did you mean 'winner'"),
        ('files = "x.json"', "says nothing of labels"),
        ('files = "x.json"\nwinner = "a[b"', "is no path"),
        ('files = "/x.json"\nwinner = "w"', "is no glob"),
    ],
)
def test_a_faulty_mapping_is_refused(repo, mapping, complaint):
    repo.write("ues.toml", f"[[cases.shapes]]\n{mapping}")
    with pytest.raises(InputError, match=complaint):
        repo.discover()


def test_a_split_can_be_selected(repo):
    queries = [{"q": split, "expect": "trigger", "split": split} for split in ("train", "test")]
    repo.write("evals/minutes.json", {"queries": queries})
    repo.write("ues.toml", '[cases]\nsplits = ["test"]')
    cases, notes = repo.discover()
    assert [case.prompt for case in cases] == ["test"]
    assert "in another split 1" in notes
    repo.write("ues.toml", '[cases]\nsplits = ["tests"]')
    [case], _ = repo.discover()
    assert "no case is in the split 'tests' (did you mean 'test'?)" in case.judge().message
