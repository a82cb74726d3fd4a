"""Folders that are named as suites, through pytest."""

import pytest

CONTRACT = {"tasks": [{"id": "a", "objective": "It fails.", "check": "checks.py::fails"}]}


def test_a_folder_of_skills_runs_its_case_files_and_our_own_suites(pytester, pytester_repo):
    repo = pytester_repo
    repo.write("skills/minutes/evals/a.json", [{"query": repo.MINUTES, "should_trigger": True}])
    repo.write("skills/minutes/evals/evals.json", {"evals": [{"id": 1, "prompt": "a"}]})
    repo.write("skills/minutes/evals/eval.yaml", {"tasks": ["tasks/*.yaml"]})
    repo.write("skills/minutes/agents/openai.yaml", {"interface": {}})
    repo.write("skills/checks.json", CONTRACT)
    repo.write("skills/checks.py", "def fails(scenario): scenario.check(False, 'no')")
    result = pytester.runpytest_subprocess("--ues-suite", "./skills")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*not run: 1 file of live tasks*evals.json"])


def test_a_failure_that_a_worker_cannot_send_is_no_pass(pytester, pytester_repo):
    pytester_repo.write("suites/cut/checks.json", CONTRACT)
    pytester_repo.write("suites/cut/checks.py", r"def fails(scenario): assert 0, '\ud83d'")
    result = pytester.runpytest_subprocess("--ues-suite=skills", "--ues-suite=cut", "-n", "1")
    assert result.ret != pytest.ExitCode.OK
