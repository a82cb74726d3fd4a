import shutil
import subprocess
import sys

import pytest

from ues.errors import InputError
from ues.workflow.items import checks, leases
from ues.workflow.items.runner_output import ran_no_tests, reported_failure
from ues.workflow.plans.shell_checks import hidden_failure, instrumented

REFUSED = [
    "false || true",
    "false || true; test a",
    "false || /bin/true",
    "false || echo 'it failed'  # for now",
    "false 2>&1 || { echo failed; exit 0; }",
    "(false || :) && test a",
    "test a && false >/dev/null || echo no",
    "sh <<END || true\nfalse\nEND",
    "false || failed=1",
    "f() { false; true; }; f && test a",
    "false &",
    "false & sleep 0",
    "false & test a & wait",
    "false && true\ntrue",
    "false && true 2>&1 | cat; true",
    "true\nfalse && true; true",
    "false && exit 0; echo failed",
    "! true\n# next\ntrue",
    "! echo a | grep a; true",
    "{ false && true; }; test a",
    "if test a; then false && true; fi; test a",
    "for n in 1 2; do test $n = 2 && echo fine; done",
    "if false; then echo fine; else echo failed; fi",
    "if false; then echo fine; fi",
    "(false; true) && test a",
    "test a && { false; true; } && test a",
    "set +e; false; true",
    "trap 'exit 0' EXIT; false",
    "find . -maxdepth 0 -exec false {} \\;",
    "sh -c 'false; true'",
    "env A=1 sh -ec 'false | cat'",
    'bash -c "false || true"',
    "eval 'false | cat'",
]
CAUGHT = [
    "false | tail -5",
    "false 2>&1 | tee /dev/null && true",
    "cd . && false 2>&1 | cat",
    "(echo 1 failed; false) | grep -E 'passed|failed'",
    "echo a | false 2>&1 | cat >/dev/null",
    "echo a | grep b | sort",
    "false |  # why\n  cat",
    "! false | grep error",
    "! grep a missing-file | grep b",
    "if false | grep -q error; then exit 1; fi",
    "for n in 1; do { false | cat; } 2>/dev/null; done",
    "f() { false | cat; }; f",
    "sh <<END | cat\nfalse\nEND",
    "sh -ec 'seq 100000; false' | head -1",
    'test -z "$(false)"',
    'test -z "`false`"',
    'test -z "$(false | sort)"',
    "export A=$(false)",
    "A=$(false) true",
    "for n in $(false); do false; done",
]
FAILING = [
    "true; false; true",
    "true &&\n  false",
    "true && \\\n  false",
    "true && false;",
    "false && true || exit 1\ntrue",
    "echo a | sort | grep -q b",
    "false || { echo failed; exit 1; }",
    "false || code=$?; true; exit $code",
    "test -z 'a | tail' # || true",
    'test -z "$(echo é | head -1)"',
    "true\n! true",
    "! (echo failed; false) | grep failed",
    "! seq 100000 | grep -q 1",
    "false & wait $!",
    "A=$(false); true",
    "bash -o pipefail -c 'false | cat'",
]
PASSING = [
    "seq 100000 | grep -q 1",
    "yes | head -1",
    'test -n "$(tr -dc a-z </dev/urandom | head -c 8)"',
    "cd / && pwd 2>&1 | grep -qx / && test $PWD = /",
    "! echo a | grep b | grep c",
    "(! false) | cat",
    'test -z "$(echo a | grep b)"',
    "n=$(echo a | grep -c b || true); test $n = 0",
    "rm missing-file || true; test a",
    "echo a | grep -q b && exit 1; test $((1 | 2)) = 3",
    "case a in a|b) test a;; esac",
    "cat <<END | grep -q 'a|b'\na|$(echo b)\nEND",
    "until cat flag | grep -q up; do echo up >flag; done",
    "sleep 5 >/dev/null 2>&1 & test a; kill $!",
    "if out=$(false); then exit 1; fi",
    "sh -ec 'true; true'",
    "if [ ! -e made ]; then touch made; fi; test -e made",
]


def passes(script, folder):
    return subprocess.run(["sh", "-ec", script], capture_output=True, cwd=folder).returncode == 0


@pytest.mark.parametrize("check", REFUSED)
def test_a_check_whose_failure_the_shell_would_lose_is_refused(check, tmp_path):
    assert passes(check, tmp_path)
    assert hidden_failure(check)


@pytest.mark.parametrize("check", CAUGHT + FAILING + PASSING)
def test_instrumentation_keeps_the_exit_code_and_logs_dropped_failures(check, tmp_path):
    log = tmp_path / "the log"
    assert hidden_failure(check) is None
    assert passes(instrumented(check, log), tmp_path) == (check not in FAILING)
    assert passes(check, tmp_path) == (check not in FAILING)
    assert check in FAILING or log.exists() == (check in CAUGHT)


def test_a_plan_with_such_a_check_is_not_run(repo):
    with pytest.raises(InputError, match=r"though 'pytest \|\| true' failed: what follows"):
        repo.item(repo.task("a", verification=["pytest || true"]))


@pytest.mark.parametrize(
    ("check", "failure"),
    [
        ("sh -c 'exit 3' | cat", "in a pipe or `$(...)` that failed with exit code 3"),
        ("sh hides.sh", "its output says: 1 failed, 1 passed in 0.01s"),
        ("! sh -e hides.sh", None),
    ],
)
def test_a_hidden_failure_fails_the_check(repo, check, failure):
    repo.write("hides.sh", "echo '1 failed, 1 passed in 0.01s'; false; true")
    item = repo.item(repo.task("a", verification=[check]))
    found = checks.first_failure(checks.verify_command(item, "a", leases.start(item, "a")["runId"]))
    assert failure in found if failure else found is None


@pytest.mark.parametrize(
    "summary",
    [
        "=== 1 passed, 2 errors in 0.1s ===",
        "Ran 2 tests in 0.0s\n\nFAILED (failures=1)",
        "# pass 1\n# fail 1",
        "Tests:       1 failed, 1 passed, 2 total",
        "  1 passing (1ms)\n  1 failing",
        "FAIL\tshop\t0.01s\nok  \tshop/tax\t0.01s",
        "test result: FAILED. 1 passed; 1 failed;",
        "3 examples, 1 failure",
        "2 runs, 2 assertions, 1 failures, 0 errors, 0 skips",
        "Tests: 2, Assertions: 2, Failures: 1.",
        "[INFO] BUILD FAILURE",
        "BUILD FAILED in 2s",
        "Failed!  - Failed:     1, Passed:     1",
        "50% tests passed, 1 tests failed out of 2",
        " 1 pass\n 1 fail",
        "FAILED | 1 passed | 1 failed (2ms)",
        "1 failed in 0.1s\n2 passed in 0.2s",
    ],
)
def test_a_runners_report_of_a_failure_is_read(summary):
    assert reported_failure("sh test.sh", f"{summary}\n")


def test_the_failure_of_an_inner_run_is_not_the_outer_runs():
    output = "1 failed in 0.1s\n== 2 passed, 1 xfailed in 0.2s ==\n"
    assert not reported_failure("python -m pytest -s", output)
    assert not reported_failure("sh test.sh", "3 examples, 0 failures\n 0 fail\n")


@pytest.mark.parametrize(
    ("none", "some"),
    [
        ("Ran 0 tests in 0.000s\n\nOK\n", "Ran 10 tests in 0.1s\n\nOK\n"),
        ("Ran 2 tests in 0.0s\n\nOK (skipped=2)\n", "Ran 2 tests in 0.0s\n\nOK (skipped=1)\n"),
        ("\x1b[33m== 2 skipped, 1 warning in 0.01s ==\n", "== 1 passed, 2 skipped in 0.01s ==\n"),
        ("== 1/3 tests collected (2 deselected) in 0.01s ==\n", "3 passed in 0.01s\n"),
        ("sss      [100%]\n", "s.s      [ 50%]\nsss      [100%]\n"),
        ("# tests 0\n# pass 0\n", "# tests 10\n# pass 10\n"),
        ("No tests found, exiting with code 0\n", "Tests:       1 skipped, 1 passed, 2 total\n"),
        ("      Tests  2 skipped (2)\n", "      Tests  1 passed | 1 skipped (2)\n"),
        ("  0 passing (1ms)\n", "  10 passing (1ms)\n"),
        ("?   \tshop/cmd\t[no test files]\n", "ok  \tshop\t0.01s\n"),
        ("ok  \tshop\t0.01s [no tests to run]\n", "ok  \tshop/tax\t(cached)\n"),
        ("test result: ok. 0 passed; 0 failed;\n", "test result: ok. 10 passed; 0 failed;\n"),
    ],
)
def test_one_test_that_ran_is_enough(none, some):
    assert ran_no_tests(none)
    assert not ran_no_tests(some)
    assert not ran_no_tests(none + some)


@pytest.mark.parametrize("runner", ["unittest", "pytest", "node"])
def test_a_real_runner_that_ran_nothing_completes_nothing(repo, cli, runner, monkeypatch):
    if runner == "node" and not shutil.which("node"):
        pytest.skip("node is not installed")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    repo.write(
        "test_a.py",
        "import unittest\n@unittest.skip('')\nclass A(unittest.TestCase):\n def test(self): 1/0\n",
    )
    check = "node --test" if runner == "node" else f"'{sys.executable}' -m {runner}"
    item = repo.item(repo.task("a", verification=[check]))
    own = ("demo", "a", "--run-id", leases.start(item, "a")["runId"])
    done = cli("work", "verify-command", *own, cwd=repo.root)
    assert (done.code, done.json["receipt"]["exitCode"]) == (1, 0)
    assert "ran no tests" in done.err
    assert cli("work", "complete", *own, "--evidence", "e", cwd=repo.root).code == 1
