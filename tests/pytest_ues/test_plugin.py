import json

import pytest

CHECKS = """
import os

def holds(scenario):
    scenario.check(True, "it holds")

def breaks(scenario):
    scenario.equal(1, 2, "the sum")

def empty(scenario):
    pass

def dies(scenario):
    os._exit(1)

def interrupts(scenario):
    raise KeyboardInterrupt
"""


@pytest.fixture
def suite(pytester):
    """Write `suites/mine/`, with a contract for each named function of CHECKS."""

    def write(*names):
        folder = pytester.path / "suites" / "mine"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "test_checks.py").write_text(CHECKS)
        tasks = [
            {"id": name, "objective": "o", "check": f"test_checks.py::{name.partition('-')[0]}"}
            for name in names
        ]
        (folder / "tasks.json").write_text(json.dumps({"tasks": tasks}, indent=1))
        return folder

    return write


@pytest.fixture
def run(pytester):
    """Run the suite `mine`, and give pytest's result and the summary, or None."""

    def run_suite(*arguments):
        options = ["--ues-suite=mine", "--ues-summary=out/summary.json", "-p", "no:playwright"]
        result = pytester.runpytest_subprocess(*options, *arguments)
        file = pytester.path / "out" / "summary.json"
        return result, json.loads(file.read_text()) if file.exists() else None

    return run_suite


def statuses(summary):
    return {result["case"]: result["status"] for result in summary["cases"]}


def test_without_a_suite_it_collects_writes_and_imports_nothing(pytester, suite):
    suite("breaks")
    pytester.makepyfile(
        test_own="""
        import sys

        def test_imports():
            assert not [name for name in sys.modules if name.split(".")[0] in ("ues", "pydantic")]
        """
    )
    before = set(pytester.path.rglob("*.json"))
    pytester.runpytest_subprocess("test_own.py").assert_outcomes(passed=1)
    assert set(pytester.path.rglob("*.json")) == before
    assert not (pytester.path / ".ues-cache").exists()


def test_the_summary_is_the_same_under_xdist(suite, run):
    suite("holds", "breaks", "empty")
    alone, summary = run("--junitxml=junit.xml")
    shared, shared_summary = run("-n", "2")
    for result in (alone, shared):
        result.assert_outcomes(passed=1, failed=1, errors=1)
        result.stdout.fnmatch_lines(["ues: suite mine (suites/mine): 3 cases", "*contract 1/3*"])
    assert summary == shared_summary
    assert statuses(summary) == {"holds": "passed", "breaks": "failed", "empty": "error"}
    assert summary["modes"]["ues"]["passRate"] == 1 / 3
    assert summary["modes"]["ues"]["avgTokens"] is None
    assert summary["provenance"]["complete"]
    assert not summary["provenance"]["filtered"]


def test_a_failure_says_what_to_edit_and_its_command_reruns_it(pytester, suite, run):
    suite("holds", "breaks")
    result, _ = run()
    result.stdout.fnmatch_lines(
        ["*the sum: wanted 2, got 1", "edit:  suites/mine/tasks.json:8, case breaks"]
    )
    rerun = next(line for line in result.outlines if line.startswith("rerun: pytest "))
    pytester.runpytest_subprocess(*rerun.split()[2:]).assert_outcomes(failed=1, deselected=1)


def test_only_named_suites_run_unless_paths_are_given(pytester, suite, run):
    suite("holds")
    pytester.makepyfile(test_own="def test_own(): pass")
    run()[0].assert_outcomes(passed=1)
    result, summary = run("test_own.py")
    result.assert_outcomes(passed=2)
    assert summary["totalResults"] == 1


def test_filters_work_and_are_recorded(suite, run):
    suite("holds", "breaks")
    _, whole = run("-m", "ues_contract")
    assert not whole["provenance"]["filtered"]
    for arguments in (["--lf"], ["-k", "breaks", "-n", "1"]):
        _, summary = run(*arguments)
        assert statuses(summary) == {"breaks": "failed"}
        assert summary["provenance"]["filtered"]
        assert summary["provenance"]["suiteDigest"] == whole["provenance"]["suiteDigest"]


@pytest.mark.parametrize("first", ["breaks", "interrupts"])
def test_a_run_that_stops_early_is_not_complete(suite, run, first):
    suite(first, "holds")
    assert not run("-x")[1]["provenance"]["complete"]


def test_a_run_that_dies_leaves_no_summary(suite, run):
    suite("holds")
    assert run()[1]
    suite("dies")
    assert run()[1] is None


def test_a_worker_that_dies_gives_an_error(suite, run):
    suite("dies", "holds")
    assert statuses(run("-n", "1")[1]) == {"dies": "error", "holds": "passed"}


def test_a_skipped_case_is_an_error_in_the_summary(pytester, suite, run):
    suite("holds")
    pytester.makeconftest(
        "def pytest_collection_modifyitems(items):\n    items[0].add_marker('skip')"
    )
    assert statuses(run()[1]) == {"holds": "error"}


def test_many_failures_are_cut_short_and_still_counted(suite, run):
    suite(*(f"breaks-{number}" for number in range(30)))
    result, _ = run("-rN")  # in CI, pytest's short summary repeats each failure whole
    result.assert_outcomes(failed=30)
    assert result.stdout.str().count("rerun:") == 5
    result.stdout.fnmatch_lines(["25 more failures not shown*"])


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--ues-suite=mien", "*did you mean 'mine'*"),
        ("--ues-suite=hollow", "*'hollow'*has no cases"),
        ("--ues-suite=broken.json", "*broken.json:1: not valid JSON*"),
        ("--ues-case=mine/tasks.json::hold", "*did you mean 'mine/tasks.json::holds'*"),
        ("--ues-without=everything", "*everything*"),
        ("--ues-skills=nowhere", "*no such folder"),
    ],
)
def test_bad_usage_is_one_line_and_exit_4(pytester, suite, run, argument, message):
    suite("holds")
    pytester.mkdir("hollow")
    pytester.makefile(".json", broken="{")
    result, summary = run(argument)
    assert (result.ret, summary) == (pytest.ExitCode.USAGE_ERROR, None)
    result.stderr.fnmatch_lines([message])
    assert len(result.stderr.str().strip().splitlines()) == 1


def test_ids_do_not_follow_rootdir_or_the_way_a_file_is_named(pytester, suite):
    (suite("holds") / "pytest.ini").write_text("[pytest]")
    arguments = ["--ues-suite", "suites/mine/tasks.json", "--ues-suite", "mine", "--co", "-q"]
    result = pytester.runpytest_subprocess(*arguments)
    assert [line for line in result.outlines if "::" in line] == ["mine/tasks.json::holds"]


def test_a_label_does_not_hide_the_case_files_in_a_folder_of_its_name(suite, run):
    folder = suite("holds") / "holds"
    folder.mkdir()
    case = {"id": "t", "prompt": "What is for lunch?", "exclude": ["*"]}
    (folder / "triggers.json").write_text(json.dumps({"cases": [case]}))
    assert statuses(run()[1]) == {"holds": "passed", "t": "passed"}


def test_fixtures_serve_users_own_tests(pytester):
    skill = pytester.path / "skills" / "minutes"
    skill.mkdir(parents=True)
    description = "Extracts action items and owners from meeting minutes."
    (skill / "SKILL.md").write_text(f"---\nname: minutes\ndescription: {description}\n---\n")
    pytester.makepyfile(
        """
        def test_own(ues_router, ues_store):
            assert ues_router.route("list the action items in these minutes").skills == ["minutes"]
            assert ues_store.read(ues_store.put(b"log").ref) == b"log"
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_a_conftest_overrides_our_fixture(pytester):
    pytester.makeconftest("import pytest\n@pytest.fixture\ndef ues_store(): return 'mine'")
    pytester.makepyfile("def test_own(ues_store): assert ues_store == 'mine'")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_plugin_leaves_the_process_as_it_found_it(pytester, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    pytester.makeconftest(
        """
        import gc, os, sys

        before = list(sys.meta_path), os.environ.get("OPENBLAS_NUM_THREADS"), gc.isenabled()

        def pytest_collection_modifyitems():
            assert (sys.meta_path, os.environ.get("OPENBLAS_NUM_THREADS"), gc.isenabled()) == before
        """
    )
    assert pytester.runpytest_subprocess("--ues-suite=v11", "-m", "ues_trigger").ret == 0
