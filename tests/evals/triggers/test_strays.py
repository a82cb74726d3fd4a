"""A file that seems to hold labelled prompts is read, or is an error that names the cure."""

import pytest

from ues.errors import InputError
from ues.evals.casefiles import read_cases
from ues.evals.options import RunOptions
from ues.settings import Project

OWN = "skills/minutes/evals"
BOTH = [("a b", ("minutes",), ()), ("c d", (), ("minutes",))]
LOOSE = "// why\n[{query: 'a b', should_trigger: true}, {query: 'c d', should_trigger: false},]"
READ = {
    "evals/a.toml": '[[cases]]\nprompt = "a b"\ninclude = ["minutes"]\n'
    '[[cases]]\nprompt = "c d"\nexclude = ["minutes"]',
    "skills/minutes/checks.toml": 'should_trigger = ["a b"]\nshould_not_trigger = ["c d"]',
    f"{OWN}/a.json5": LOOSE,
    f"{OWN}/a.JSONC": LOOSE,
    f"{OWN}/ticks.md": '## Should trigger\n- [x] `a b`\n## Should not trigger\n> "c d".',
    f"{OWN}/table.md": '| # | Prompt | Should trigger |\r\n|-|-|-|\r\n| 1 | "a b" | yes |\r\n'
    "| 2 | c d | no |\r\n",
    f"{OWN}/marks.md": "Prompt | Should trigger\n--|--\na b | ✅\nc d | ❌\n",
    f"{OWN}/remarks.md": '## Should trigger\n> Run twice.\n- "a b"\n  - a hard one\n'
    '## Should not trigger\n- "c d"',
    f"{OWN}/indented.md": '## Should trigger\n  - "a b"\n* * *\n## Should not trigger\n'
    '~~~\n# run it\n~~~\n  - "c d"\n',
    f"{OWN}/gap.md": "| Prompt | Should trigger |\n|-|-|\n| a b | yes |\n\n| c d | no |\n\n"
    "| Date | Author |\n|-|-|\n| May | me |\n",
    f"{OWN}/mixed.md": "## Should trigger\n| Query |\n|--|\n| a b |\n\n"
    '## Should not trigger\n- "c d"',
}


@pytest.mark.parametrize("name", READ)
def test_other_formats_are_read(repo, name):
    named = repo.read(name, READ[name])
    for cases in (named, repo.discover()[0]):
        assert [(case.prompt, case.include, case.exclude) for case in cases] == BOTH


def test_quotes_in_a_prompt_do_not_end_it(repo):
    cases = repo.read(f"{OWN}/a.md", '## Should trigger\n- "say "hi", then go" (not "bye")')
    assert [case.prompt for case in cases] == ['say "hi", then go']


def test_a_table_in_a_prompt_does_not_hide_its_case(repo):
    table = "| Input | Expected |\n|-|-|\n| a | b |"
    repo.write(f"{OWN}/a.md", f"---\nshould_trigger: true\n---\n{table}")
    assert [(case.prompt, case.include) for case in repo.discover()[0]] == [(table, ("minutes",))]


def test_a_suites_toml_is_read_unless_it_is_settings(repo):
    repo.write("suites/s/ruff.toml", "line-length = 100")
    repo.write("suites/s/deno.jsonc", '{"lock": false}')
    folder = repo.write("suites/s/a.toml", READ["evals/a.toml"]).parent
    cases = read_cases(folder, RunOptions(project=Project(repo.root)), repo.suite(), None)
    assert [(case.prompt, case.include, case.exclude) for case in cases] == BOTH


PAIRS = "list the tasks{0}minutes\nbook a room{0}calendar\n"
REFUSED = {
    f"{OWN}/should_trigger.txt": "list the tasks\n",
    "skills/minutes/should-not-trigger": "book a room\n",
    "tests/triggers/positive.txt": "list the tasks\n",
    f"{OWN}/a.txt": "Should trigger:\nlist the tasks\n",
    "evals/arrows.txt": PAIRS.format(" -> "),
    "evals/tabs.dat": "minutes\tlist the tasks\ncalendar\tbook a room\n",
    "evals/a.xml": "<case><prompt>a</prompt><expected_skill>minutes</expected_skill></case>",
    "evals/a.ini": "[a]\nprompt = a\nshould_trigger = true\n",
    "evals/triggers.xlsx": b"PK\x03\x04",
    "evals/cases.ts": 'export default [{query: "list the tasks", shouldTrigger: true}]',
    "evals/asks.py": 'SHOULD_TRIGGER = [\n    "list the tasks",\n]',
    "evals/bare.csv": PAIRS.format(","),
    "evals/bare.json": {"list the tasks": "minutes", "book a room": "calendar"},
    "evals/pairs.json": [["list the tasks", "minutes"], ["book a room", "calendar"]],
    f"{OWN}/some.md": '## Should trigger\n- "a b"\n- list the tasks\n',
    f"{OWN}/two.md": '## Should trigger\n- "a b", "c d"\n',
    f"{OWN}/columns.md": "| Should trigger | Should not trigger |\n|-|-|\n| a b | c d |\n",
    "evals/triggers/minutes.txt": "list the tasks\n",
    f"{OWN}/none.md": "## Should trigger\n- list the tasks\n",
    f"{OWN}/code.md": '## Should trigger\n- "a b"\n## Should not trigger\n```\nc d\n```\n',
}


@pytest.mark.parametrize("name", REFUSED)
def test_labelled_prompts_that_are_not_run_are_an_error(repo, name):
    file = repo.write(name, REFUSED[name])
    [case] = [case for case in repo.suite().discover() if case.file == file]
    assert (case.judge().status, "cases.ignore" in case.cause) == ("error", True)
    with pytest.raises(InputError, match=r"cases\.ignore"):
        repo.suite().search(file.parent, set())
    repo.write("ues.toml", f'[cases]\nignore = ["{name}"]')
    assert {row.status for row in repo.results()} == {"passed"}


@pytest.mark.parametrize("name", ["evals/a.toml", "evals/a.json5"])
def test_a_broken_file_is_an_error(repo, name):
    with pytest.raises(InputError, match=r"not valid (TOML|JSON5): .*line 1"):
        repo.read(name, "prompt = = 1")


OTHER = {
    "evals/run_eval.py": 'for case in cases:\n    should_trigger = case["should_trigger"]\n',
    "tests/test_eval.py": 'CASE = {"query": "list the tasks", "should_trigger": True}',
    "evals/triggers/requirements.txt": "pyyaml\n",
    "evals/triggers/Makefile": "all:\n\tpython run.py\n",
    "evals/triggers.sql": "create trigger a before insert on b;",
    "tests/triggers/a.cpp": "check(a, should_fire, b);",
    "skills/minutes/assets/trigger-skill.mp4": b"\0abc",
    "evals/summary.txt": PAIRS.format(" -> "),
    "evals/report.md": "## Should trigger\n- 9 of 10 passed\n",
    "evals/RESULTS.md": "| Prompt | Expected skill | Result |\n|-|-|-|\n| a b | old | PASS |\n",
    "evals/notes.txt": "The skill should trigger more often.\n",
    "evals/triggers/.gitkeep": "",
    "evals/triggers.yaml.bak": "should_trigger: [a]",
    "evals/results/a.txt": PAIRS.format(" -> "),
    "evals/README.md": "| Input | Expected output |\n|-|-|\n| a b | c |\n",
    "commands/minutes.toml": 'description = "Runs the skill"\nprompt = "list the tasks"',
    "pkg/pyproject.toml": '[[tool.ues.cases.shapes]]\nprompt = "say"\nshould_trigger = "ok"',
}


@pytest.mark.parametrize("name", OTHER)
def test_scripts_notes_and_settings_block_nobody(repo, name):
    repo.write(name, OTHER[name])
    assert {(row.kind, row.status) for row in repo.results()} == {("lint", "passed")}
