"""The same cases through `ues skills test` and through pytest."""

import json

import pytest

from ues.agents.scripted.server import ScriptedModel
from ues.evals.triggers.accepted import FILE


def with_a_miss(repo):
    repo.cases(
        {"id": "hit", "prompt": repo.MINUTES, "include": ["minutes"], "exclude": ["invoices"]},
        {"id": "miss", "prompt": repo.UNRELATED, "include": ["minutes"]},
    )
    return repo


def test_an_edit_that_breaks_another_skills_case_is_caught_after_an_update(repo, cli):
    with_a_miss(repo)
    before = sorted(repo.root.rglob("*"))
    first = cli("skills", "test")
    assert (first.code, first.json["failed"], first.json["recall"]) == (1, 1, 0.5)
    assert sorted(repo.root.rglob("*")) == before
    assert cli("skills", "test", "--update").code == 0
    again = cli("skills", "test")
    assert (again.code, again.json["failed"], again.json["accepted"]) == (0, 1, 1)

    repo.skill("invoices", "Extract the action items from meeting minutes.")
    broken = cli("skills", "test", "--text")
    assert broken.code == 1
    assert "FAILED evals/cases.json:4, case hit" in broken.out
    assert "case miss" not in broken.out


def test_hundreds_of_misses_print_a_short_digest_and_the_next_command(repo, cli):
    repo.cases(*({"prompt": f"giraffe \x1b[2J{n}", "include": ["minutes"]} for n in range(300)))
    run = cli("skills", "test", "--text", "--skills", "skills")
    assert len(run.out.splitlines()) < 45
    assert "ues skills test --skills=skills --update" in run.out
    assert "\x1b" not in run.out
    assert cli("skills", "test", "--text", "--all").out.count("why:") == 300


def test_a_partial_run_says_what_it_left_unchecked(repo, cli):
    assert cli("skills", "test", "--text").out.endswith("OK: passed 4 cases, of lint alone\n")
    with_a_miss(repo).write("ues.toml", "[cases]\nrecall_floors = { minutes = 0.9 }")
    notes = "\n".join(cli("skills", "test", "evals", "--only", "hit").json["notes"])
    assert "recall floors were not checked" in notes
    assert "--only hit: 1 case" in notes


def test_a_named_file_outside_the_project_can_be_accepted(repo, cli, tmp_path_factory):
    file = tmp_path_factory.mktemp("elsewhere") / "cases.csv"
    file.write_text(f"prompt,include\n{repo.UNRELATED},minutes\n")
    run = cli("skills", "test", file, "--update").json
    assert (run["passed"], run["failed"], run["precision"]) == (0, 1, None)
    assert cli("skills", "test", file).code == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["nowhere.json"], "nowhere.json"),
        (["skills/minutes/SKILL.md"], "SKILL.md"),
        (["--only", "zebra"], "no case has 'zebra'"),
        (["--skills", "evals"], "holds no SKILL.md"),
        (["--router", "model"], "model"),
        (["--model", "qwen3"], "the lexical router takes no model"),
    ],
)
def test_bad_usage_is_one_line(repo, cli, arguments, complaint):
    with_a_miss(repo)
    run = cli("skills", "test", *arguments)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1)
    assert complaint in run.err


def test_a_model_is_asked_only_for_the_cases_that_run_and_no_answer_is_no_pass(repo, cli):
    repo.cases(
        {"id": "hit", "prompt": "answered", "include": ["minutes"]},
        {"id": "negative", "prompt": "mumbled", "exclude": ["*"]},
    )
    answers = {"answered": '{"skills": ["minutes"]}', "mumbled": "hmm"}
    command = ("skills", "test", "--router", "model", "--model", "scripted")
    with ScriptedModel(lambda request: answers[request.prompt]) as model:
        endpoint = {"UES_BASE_URL": model.url}
        one = cli(*command, "--only", "hit", env=endpoint).json
        assert (one["passed"], one["synthetic"], len(model.requests)) == (1, True, 1)
        both = cli(*command, "--update", env=endpoint)
    assert (both.code, both.json["errors"], both.json["accepted"]) == (1, 1, 0)
    assert both.json["triggers"]["judges"] == ["model:scripted"]


def test_pytest_accepts_and_holds_floors_alike_with_and_without_workers(pytester, pytester_repo):
    repo = with_a_miss(pytester_repo)
    repo.write("skills/minutes/scripts/test_trap.py", "raise SystemExit('imported')")
    repo.write("ues.toml", "[cases]\nrecall_floors = { minutes = 0.9 }")

    def run(*arguments):
        common = ("--ues-suite=skills", "-p", "no:playwright", "--strict-markers")
        return pytester.runpytest_subprocess(*common, *arguments)

    first = run()
    first.assert_outcomes(passed=5, failed=2)
    first.stdout.fnmatch_lines(["*edit:  evals/cases.json:14, case miss", "*--ues-update"])
    assert not (repo.root / FILE).exists()

    run("-n", "2", "--ues-update").assert_outcomes(passed=5, failed=1, xfailed=1)
    baseline = (repo.root / FILE).read_text()
    run("-k", "hit", "--ues-update").assert_outcomes(passed=1, deselected=6)
    assert (repo.root / FILE).read_text() == baseline

    run("--ues-summary=one.out").assert_outcomes(passed=5, failed=1, xfailed=1)
    run("--ues-summary=two.out", "-n", "2").stdout.fnmatch_lines(["*under its floor of 90%*"])
    one, two = (json.loads((repo.root / name).read_text()) for name in ("one.out", "two.out"))
    assert one == two
    assert (one["triggers"]["failed"], one["triggers"]["accepted"]) == (1, 1)


def test_the_repositorys_own_pytest_can_be_set_aside(pytester, pytester_repo):
    with_a_miss(pytester_repo)
    pytester_repo.write("tests/conftest.py", "import a_missing_module")
    pytester_repo.write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = --missing-flag")
    result = pytester.runpytest_subprocess("--ues-suite=skills", "--noconftest", "-o", "addopts=")
    result.assert_outcomes(passed=5, failed=1)
