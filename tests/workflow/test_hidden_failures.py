import shutil
import subprocess
import sys

import pytest

from ues.errors import InputError
from ues.workflow.items import leases
from ues.workflow.plans.hidden_failures import hidden_failure, ran_no_tests

HIDING = [
    "false | tail -5",
    "false 2>&1 | tee /dev/null && true",
    "false || true",
    "false || echo 'it failed'  # for now",
    "false &",
    "false && true\ntrue",
    "true\nfalse && true; true",
    "! true\n# next\ntrue",
]
SOUND = [
    "true; false; true",
    "true\nfalse\ntrue",
    "true && false",
    "true &&\n  false",
    "true && false;",
    "true && \\\n  false",
    "false && true || exit 1\ntrue",
    "echo a | sort | grep -q b",
    "false || { echo failed; exit 1; }",
    "test -z 'a | tail' # || true",
    'test -z "$(echo a | head -1)"',
    "true\n! true",
    "false 2>&1",
]


@pytest.mark.parametrize("check", HIDING + SOUND)
def test_a_check_is_refused_just_if_the_shell_would_lose_its_failure(check):
    passes = subprocess.run(["sh", "-ec", check], capture_output=True).returncode == 0
    assert bool(hidden_failure(check)) == passes == (check in HIDING)


def test_a_plan_with_such_a_check_is_not_run(repo):
    with pytest.raises(InputError, match=r"though 'pytest \| tail' failed: in a pipe"):
        repo.item(repo.task("a", verification=["pytest | tail"]))


@pytest.mark.parametrize(
    ("none", "some"),
    [
        ("Ran 0 tests in 0.000s\n\nOK\n", "Ran 10 tests in 0.1s\n\nOK\n"),
        ("Ran 2 tests in 0.0s\n\nOK (skipped=2)\n", "Ran 2 tests in 0.0s\n\nOK (skipped=1)\n"),
        ("\x1b[33m== 2 skipped, 1 warning in 0.01s ==\n", "== 1 passed, 2 skipped in 0.01s ==\n"),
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
