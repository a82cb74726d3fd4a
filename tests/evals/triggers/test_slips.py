"""A slip in a case file never drops a check in silence, and a harmless extra never stops a run."""

import pytest

from ues.errors import InputError
from ues.evals.triggers import formats, reading
from ues.evals.triggers.accepted import accept
from ues.evals.triggers.discovery import is_authors_folder
from ues.settings import Project

BARE_LIST = [{"query": "a", "should_trigger": True}]
GRADER = {"type": "tool_used", "tool": "Skill", "input_match": "minutes"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("evals/a.json", {"cases": [{"prompt": "a", "includes": ["x"]}]}, "did you mean 'include'"),
        ("cases.yaml", [{"prompt": "a", "exlude": ["x"], "owner": "b"}], "unknown key"),
        ("evals/a.json", '{"cases": [', "not valid JSON"),
        ("evals/a.json", [{"promt": "a", "include": ["minutes"]}], "did you mean 'prompt'"),
        ("evals/a.csv", "ask,should_trigger\na,yes\n", "has no header row"),
        ("skills/minutes/cases.json", '[{"query": "a", "should_trigger": true},]', "not valid"),
        ("skills/minutes/minutes.eval.yaml", "cases: [{task: a", "not valid YAML"),
        (
            "evals/minutes/trigger_tests.yaml",
            {"should_trigger_prompts": ["a"], "should_not_trigger_promts": ["b"]},
            "did you mean 'should_not_trigger_prompts'",
        ),
        (
            "skills/minutes/skillseal.yaml",
            {"routing": {"should_triger": ["a"], "should_not_trigger": ["b"]}},
            "did you mean 'should_trigger'",
        ),
        (
            "skills/minutes/tests/asks.json",
            '[{"query": "a", "should_trigger": true},]',
            "not valid",
        ),
        ("checks/asks.yaml", "should_trigger_prompts: [a", "not valid YAML"),
        ("checks/asks.yaml", "cases:\n- prompt: a\n  include: [minutes", "not valid YAML"),
        (
            "promptfooconfig.yaml",
            {"prompts": ["a"] * 500, "tests": [{}] * 500},
            "limit of 200,000 cases",
        ),
        (
            "promptfooconfig.yaml",
            {"prompts": ["{{a}}" * 9999], "tests": [{"vars": {"a": "b" * 99_999}}]},
            "limit of 256 MB",
        ),
        ("evals/triggers.json", {"rows": [{"say": "a", "to": "b"}]}, "cases.shapes"),
        ("promptfooconfig.yaml", {"prompts": ["a"], "tests": "file://**a/b.yaml"}, "file://**a"),
        (
            "promptfooconfig.yaml",
            {"prompts": ["a"], "tests": [{"assert": [{"type": "skill-used", "valeu": "x"}]}]},
            "has no value",
        ),
        ("evals/a/case.yaml", {"graders": [GRADER | {"type": "tool-used"}]}, "write 'tool_used'"),
        ("evals/a/case.yaml", {"graders": [GRADER | {"tool": "skill"}]}, "write 'Skill'"),
    ],
)
def test_a_slip_is_an_error(repo, name, content, cause):
    repo.write(name, content)
    [case], _ = repo.discover()
    outcome = case.judge()
    assert outcome.status == "error"
    assert cause in outcome.message


def test_the_inputs_of_tasks_may_be_broken_and_a_strange_shape_is_counted(repo):
    repo.write("evals/files/input.json", "{")
    repo.write("evals/deploy.yaml", "kind: A\n---\nkind: B\n")
    repo.write("evals/a.json", {"rows": [{"say": "a", "to": "minutes"}]})
    repo.write("evals/tasks.json", [{"prompt": "a", "must_include": ["a word"]}])
    cases, header = repo.discover()
    assert not cases
    assert "not run: 3 files among evals, in no shape that UES knows" in header


def test_a_spare_column_is_named_and_a_misspelt_label_is_refused(repo):
    repo.write("evals/a.csv", "prompt,include,Notes,Owner\na,minutes,fine,Support\n")
    [case], header = repo.discover()
    assert case.include == ("minutes",)
    assert "fields not read: notes, owner" in header
    with pytest.raises(InputError, match="did you mean 'exclude'"):
        repo.read("b.csv", "prompt,include,notes,Excluded skills\na,minutes,fine,calendar\n")


def test_what_another_tools_file_holds_beyond_its_shape_is_named(repo):
    case = {"prompt": "a", "expected_skill": "minutes", "rivals": ["calendar"]}
    repo.write("evals/a.json", {"cases": [case], "small_talk": ["hello"], "tags": []})
    assert "fields not read: rivals, small_talk" in repo.discover()[1].splitlines()


def test_a_repeated_id_never_takes_the_place_of_another_case(repo):
    ids = ["a", "a", "a~2", "a"]
    cases = repo.read("minutes.json", [BARE_LIST[0] | {"id": each} for each in ids])
    assert [case.id for case in cases] == ["a", "a~3", "a~2", "a~4"]


@pytest.mark.parametrize("name", ["c.csv", "c.jsonl"])
def test_too_many_cases_are_refused_and_never_cut_short(repo, monkeypatch, name):
    for module in (formats, reading):
        monkeypatch.setattr(module, "MAX_CASES", 2)
    head, row = ("prompt,include\n", "a,minutes\n")
    if name == "c.jsonl":
        head, row = "", '{"prompt": "a", "include": "minutes"}\n'
    assert len(repo.read(name, head + row * 2)) == 2
    with pytest.raises(InputError, match="limit of 2 cases"):
        repo.read(name, head + row * 9)


def test_a_prompt_is_the_same_in_a_checkout_with_windows_line_ends(repo):
    test = {"assert": [{"type": "skill-used", "value": "minutes"}]}
    seen = set()
    for line_end in ("\n", "\r\n"):
        repo.write("ask.txt", f"two{line_end}lines{line_end}")
        [case] = repo.read("a.yaml", {"prompts": ["file://ask.txt"], "tests": [test]})
        seen.add((case.id, case.digest()))
    assert len(seen) == 1


def test_a_mapping_may_say_that_a_case_with_no_label_is_a_yes(repo):
    mapping = 'files = "tests/*/eval.yaml"\nshould_trigger = "fires"\nunlabelled = "should-trigger"'
    repo.write("tests/minutes/eval.yaml", [{"prompt": "a"}, {"prompt": "b", "fires": False}])
    assert "has no label" in repo.discover()[0][0].judge().message
    repo.write("ues.toml", f"[[cases.shapes]]\n{mapping}")
    labels = [(case.include, case.exclude) for case in repo.discover()[0]]
    assert labels == [(("minutes",), ()), ((), ("minutes",))]


def test_the_members_of_a_promptfoo_assert_set_are_labels(repo):
    def test(**more):
        members = [{"type": "not-skill-used", "value": "calendar"}]
        used = {"type": "skill-used", "value": "minutes"}
        return {"assert": [used, {"type": "assert-set", "assert": members, **more}]}

    config = {"prompts": ["a"], "tests": [test(), test(threshold=0.5)]}
    assert [case.exclude for case in repo.read("a.yaml", config)] == [("calendar",), ()]


def test_a_quoted_zero_still_forbids_a_skill(repo):
    [case] = repo.read("evals/a/case.yaml", {"prompt": "a", "graders": [GRADER | {"max": "0"}]})
    assert (case.include, case.exclude) == ((), ("minutes",))


def test_half_an_emoji_can_be_sent_between_workers(repo):
    cut = {"id": "a\ud83d", "prompt": "é \ud83d", "include": ["minutes"]}
    [case] = repo.read("a.json", [cut])
    assert (case.id, case.prompt) == ("a?", "é ?")


def test_the_error_of_a_dead_link_can_be_accepted(repo):
    (repo.root / "skills/gone").mkdir()
    (repo.root / "skills/gone/SKILL.md").symlink_to("nowhere")
    accept(Project(repo.root), repo.results(update=True))
    assert [row.accepted for row in repo.results() if row.status == "failed"] == [True]


def test_a_folder_among_skills_is_searched_by_shape(repo):
    repo.write("skills/minutes/evals/trigger_eval.json", BARE_LIST)
    repo.write("skills/minutes/agents/openai.yaml", {"interface": {}})
    repo.write("suites/a/cases.json", BARE_LIST)
    names = ("skills", "skills/minutes/agents", "suites/a")
    assert [is_authors_folder(repo.root / n, repo.root) for n in names] == [True, True, False]
    [case] = repo.suite().search(repo.root / "skills", set())
    assert case.include == ("minutes",)
    with pytest.raises(InputError, match="has no cases"):
        repo.suite().search(repo.root / "skills/calendar", set())
    repo.write("skills/minutes/evals/eval_set.json", "[")
    with pytest.raises(InputError, match="not valid JSON"):
        repo.suite().search(repo.root / "skills", set())
