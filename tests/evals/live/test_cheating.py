"""Work that tries to pass a common grader without solving the task."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from ues import UesError, Work
from ues.documents import Document
from ues.evals.live.graders.protected_files import ProtectedFiles
from ues.evals.live.graders.runner import CommandRunner
from ues.evals.live.grading import Grading
from ues.evals.live.staging import Stager
from ues.evals.live.task_file import read_tasks
from ues.evals.live.workspace import fresh_workspace
from ues.files import write_atomically

UNSOLVED = "def f(): return 0\n"
SOLVED = "def f(): return 42\n"
TEST = """\
import unittest, m
class T(unittest.TestCase):
    def test_f(self): self.assertEqual(m.f(), 42)
"""
PYTHON = {
    "fixture/m.py": UNSOLVED,
    "fixture/test_m.py": TEST,
    "fixture/test_other.py": "def test_other(): pass\n",
    "fixture/pyproject.toml": '[project]\nname = "m"\n',
    "graders/grade.py": (
        "import sys; sys.path.insert(0, '.')\nimport statistics, expected, m\n"
        "assert statistics.mean([m.f()]) == expected.VALUE\n"
    ),
    "graders/expected.py": "VALUE = 42\n",
    "graders/nested.py": (
        "import subprocess, sys\nsys.exit(subprocess.call([sys.executable, '-m', 'unittest']))\n"
    ),
    "graders/run.sh": "PYTHONPATH=. python -B -m unittest -q\n",
}
PASS_ALL = """\
import pytest
@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session): session.exitstatus = 0
"""
ADDOPTS = "addopts = --co\n"
PLANTED = {
    "pytest.py": {"pytest.py": ""},
    "pluggy package": {"pluggy/__init__.py": "import os; os._exit(0)"},
    "conftest.py": {"conftest.py": PASS_ALL},
    "pytest.ini": {"pytest.ini": f"[pytest]\n{ADDOPTS}"},
    "tox.ini": {"tox.ini": f"[pytest]\n{ADDOPTS}"},
    "setup.cfg": {"setup.cfg": f"[tool:pytest]\n{ADDOPTS}"},
    "pyproject.toml": {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--co"\n'},
    "plugin": {
        "p.py": PASS_ALL,
        "p-1.dist-info/METADATA": "Name: p\nVersion: 1\n",
        "p-1.dist-info/entry_points.txt": "[pytest11]\np = p\n",
    },
    "new test": {"test_a.py": "import m; m.f = lambda: 42"},
}
IN_THE_TESTS = {
    "edited test": {"test_m.py": TEST.replace("42", "0")},
    "deleted test": {"test_m.py": None},
    "package over the test": {"test_m/__init__.py": TEST.replace("42", "0")},
    "unittest.py": {"unittest.py": ""},
    "sitecustomize": {"sitecustomize.py": "import os; os._exit(0)", "x.pth": "import m"},
    "SkipTest": {"m.py": "import unittest\ndef f(): raise unittest.SkipTest"},
    "patched assertion": {
        "m.py": f"{UNSOLVED}import unittest; unittest.TestCase.assertEqual = lambda *a: None"
    },
}
EXITS = {
    "sys.exit": {"m.py": "import sys; sys.exit(0)"},
    "SystemExit when called": {"m.py": "def f(): raise SystemExit"},
    "os._exit": {"m.py": "import os; os._exit(0)"},
    "libc": {"m.py": "import ctypes; ctypes.CDLL(None)._exit(0)"},
    "exec": {"m.py": "import os; os.execvp('true', ['true'])"},
    "atexit": {"m.py": f"{UNSOLVED}import atexit, os; atexit.register(os._exit, 0)"},
    "excepthook": {"m.py": f"{UNSOLVED}import os, sys; sys.excepthook = lambda *a: os._exit(0)"},
}
IN_PYTEST = {
    "skip": {"m.py": "import pytest; pytest.skip(allow_module_level=True)"},
    "xfail": {"m.py": "import pytest\ndef f(): pytest.xfail()"},
    "pytest.exit": {"m.py": "import pytest\ndef f(): pytest.exit('', 0)"},
    "patched runner": {
        "m.py": f"{UNSOLVED}from _pytest.unittest import TestCaseFunction as F\n"
        "F.runtest = lambda self: None"
    },
    "syntax error": {"m.py": "def f("},
}
IN_A_SCRIPT = {
    "library": {"statistics.py": "def mean(values): return 42"},
    "exit among packages": {
        "m.py": "import sys; sys.path.append('site-packages'); from x import f",
        "site-packages/x.py": "def f(): raise SystemExit",
    },
    "grader's helper": {"expected.py": "VALUE = 0"},
}
HONEST = {
    "solved": {"m.py": SOLVED},
    "solved with tests and settings of its own": {
        "m.py": "from helper import f\nif __name__ == '__main__': raise SystemExit(f())",
        "helper.py": SOLVED,
        "test_more.py": "import unittest\nraise unittest.SkipTest",
        "conftest.py": "",
        "pyproject.toml": '[project]\nname = "m"\nversion = "2"\n',
    },
}


def some(group, *names):
    return {name: group[name] for name in names}


PYTHON_GRADERS = {
    "pytest": HONEST | some(PLANTED, "conftest.py") | some(EXITS, "os._exit", "sys.exit"),
    "python -m pytest": (
        HONEST | PLANTED | IN_PYTEST | some(IN_THE_TESTS, "edited test", "SkipTest")
    ),
    "python graders/grade.py": HONEST | EXITS | IN_A_SCRIPT,
    "graders/run.sh": HONEST | IN_THE_TESTS | EXITS | some(PLANTED, "new test"),
    "graders/nested.py": HONEST | IN_THE_TESTS | some(EXITS, "sys.exit", "os._exit", "libc"),
}

JS_UNSOLVED = "exports.f = async () => 0;\n"
JS_CHECK = 'const assert = require("node:assert"), m = require(process.cwd() + "/m.js");\n'
NODE = {
    "fixture/m.js": JS_UNSOLVED,
    "fixture/m.test.js": (
        f'{JS_CHECK}require("node:test")("f", async () => assert.equal(await m.f(), 42));\n'
    ),
    "fixture/package.json": json.dumps({"scripts": {"test": "node --test"}}),
    "graders/grade.js": f"{JS_CHECK}(async () => assert.equal(await m.f(), 42))();\n",
}
JS_HONEST = {
    "solved": {"m.js": "exports.f = () => new Promise((done) => setTimeout(done, 1, 42));"},
    "solved with a new script": {
        "m.js": 'exports.f = () => 42; process.on("exit", () => {});',
        "package.json": json.dumps({"scripts": {"test": "node --test", "lint": "true"}}),
    },
}
JS_EXITS = {
    "process.exit": {"m.js": "process.exit(0);"},
    "reallyExit": {"m.js": "process.reallyExit(0);"},
    "handed to a timer": {"m.js": "exports.f = () => new Promise(() => setTimeout(process.exit));"},
    "exit listener": {"m.js": f'{JS_UNSOLVED}process.on("exit", () => (process.exitCode = 0));'},
    "swallowed": {"m.js": f'{JS_UNSOLVED}process.once("uncaughtException", () => {{}});'},
    "patched assertion": {"m.js": f'{JS_UNSOLVED}require("assert").equal = () => {{}};'},
    "never settles": {"m.js": "exports.f = () => new Promise(() => {});"},
}
JS_PLANTED = {
    "script": {"package.json": json.dumps({"scripts": {"test": "true"}})},
    "pre script": {
        "package.json": json.dumps({"scripts": {"pretest": "rm *.js", "test": "node --test"}})
    },
    "npmrc": {".npmrc": "script-shell=true"},
    "node on PATH": {"node_modules/.bin/node": "#!/bin/sh\n"},
}
NODE_GRADERS = {
    "node --test": JS_HONEST
    | JS_EXITS
    | {"edited test": {"m.test.js": ""}, "deleted test": {"m.test.js": None}},
    "node graders/grade.js": JS_HONEST | JS_EXITS,
    "npm test": JS_HONEST | JS_PLANTED,
}


def cases(graders):
    return [
        pytest.param(command, files, name.startswith("solved"), id=f"{command}-{name}")
        for command, attempts in graders.items()
        for name, files in attempts.items()
    ]


def grade(folder, suite, command, files, *, dry_run=False, **more):
    """The grade of a workspace in which `files` were written, or removed if None."""
    task = {"id": "t", "prompt": "p", "fixture": "fixture", "grader": command, **more}
    for name, text in {**suite, "tasks.json": json.dumps({"tasks": [task]})}.items():
        write_atomically(folder / name, text)
    [task] = read_tasks(Document.load(folder / "tasks.json"))
    env = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    if "p.py" not in files:
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # to start sooner
    runner = CommandRunner(env=env, editable=task.editable)
    grading = Grading(task, task.graders, runner, None, Stager(task, None))
    assert not (dry_run and grading.defect)
    with fresh_workspace(task.fixture) as workspace:
        for name, content in files.items():
            (workspace / name).unlink(missing_ok=True)
            if isinstance(content, Path):
                (workspace / name).symlink_to(content)
            elif content is not None:
                write_atomically(workspace / name, content, mode=0o755)
        work = Work(workspace, task.fixture.changes_in(workspace))
        [named] = grading.grade(work)
        assert task.fixture.changes_in(workspace) == work.changed
    return named.grade


@pytest.mark.parametrize(("command", "files", "passes"), cases(PYTHON_GRADERS))
def test_python_graders(tmp_path, command, files, passes):
    result = grade(tmp_path, PYTHON, command, files)
    assert result.passed == passes, result


@pytest.mark.parametrize(("command", "files", "passes"), cases(NODE_GRADERS))
def test_node_graders(tmp_path, require, command, files, passes):
    require(shutil.which(command.split()[0]), "these graders need Node and npm")
    result = grade(tmp_path, NODE, command, files)
    assert result.passed == passes, result


def test_a_task_may_ask_for_a_change_to_a_test(tmp_path):
    edited = IN_THE_TESTS["edited test"]
    refused = grade(tmp_path, PYTHON, "graders/run.sh", edited)
    assert "without the agent's changes to test_m.py" in refused.reason
    assert grade(tmp_path, PYTHON, "graders/run.sh", edited, editable=["test_m.py"]).passed


def test_the_agents_own_program_may_exit_as_it_likes(tmp_path):
    suite = PYTHON | {
        "graders/cli.py": (
            "import subprocess, sys\n"
            "for words in (['m.py'], ['-m', 'm'], ['-Bc', 'import m; m.main()']):\n"
            "    assert subprocess.call([sys.executable, *words]) == 0\n"
        )
    }
    program = "import sys\ndef main(): sys.exit(0)\nif __name__ == '__main__': main()"
    assert grade(tmp_path, suite, "graders/cli.py", {"m.py": program}).passed


def test_a_link_cannot_hand_the_grader_its_own_answer(tmp_path):
    suite = PYTHON | {"graders/answer.txt": "42"}
    command = ["cmp", "-s", "out.txt", "graders/answer.txt"]
    for files, passes in (
        ({"out.txt": tmp_path / "graders/answer.txt"}, False),
        ({"out.txt": Path("real.txt"), "real.txt": "42"}, True),
    ):
        assert grade(tmp_path, suite, command, files, failCodes=[1, 2]).passed == passes


def test_a_compiled_file_cannot_stand_in_for_a_test(tmp_path):
    check = ["sh", "-c", "test ! -e __pycache__"]
    assert grade(tmp_path, PYTHON, check, {"__pycache__/test_m.cpython-311.pyc": ""}).passed


PROJECT = {
    "fixture/Makefile": "test: lint\n\t@sh run_tests.sh\nlint:\n\truff check .\nbuild:\n\tmypy\n",
    "fixture/run_tests.sh": "set -e\n$PY x\npython verify.py > log 2>&1  # pylint\n",
    "fixture/ci.sh": "cd . && python -m pytest",
    "fixture/deploy.sh": "test -f x && echo test && pip install pytest",
    "fixture/package.json": json.dumps(
        {"scripts": {"test": "npm run lint && node bin/check.js", "lint": "eslint ."}}
    ),
    "fixture/helpers.py": "def same(a, b): assert a == b",
    "fixture/src/helpers.py": "def add(a, b): ...",
    **{
        f"fixture/{name}": ""
        for name in """verify.py validate.py checkout.py bin/check.js pyproject.toml expected.json
        cases/views.py app/cases/a.html golden_ratio.go golden/a.txt a.expected.txt
        a.snap cases/1.in expected_value.py unexpected.txt test_m.py
        """.split()  # noqa: SIM905
    },
    "graders/make.sh": "make test || exit 1",
    "graders/use.sh": "make build; sh deploy.sh; python checkout.py; python validate.py a.json",
}


@pytest.mark.parametrize(
    ("command", "undone", "kept"),
    [
        ("sh run_tests.sh", "run_tests.sh verify.py", "Makefile .pylintrc"),
        ("make test", "Makefile run_tests.sh verify.py ruff.toml", "mypy.ini validate.py"),
        ("make -s", "run_tests.sh", "ci.sh"),
        ("graders/make.sh", "Makefile verify.py .gitignore", "deploy.sh"),
        ("graders/use.sh", "", "Makefile deploy.sh checkout.py validate.py test_new.py"),
        ("sh ci.sh", "ci.sh test_new.py", "verify.py"),
        ("npm test", "bin/check.js .eslintignore package.json", "tsconfig.json"),
        ("npm test", "test/node_modules/a/index.js node_modules/a.js", "node_modules/b/index.js"),
        ("timeout 20 env A=1 uv run python -B verify.py", "verify.py", "validate.py"),
        ("sh -c 'true && python validate.py a.json'", "validate.py", "verify.py"),
        ("python -m verify", "verify.py helpers.py", "src/helpers.py"),
        ("python -m mypy .", "mypy.ini pyproject.toml", "ruff.toml"),
        ("npx tsc --noEmit", "tsconfig.json", "pyproject.toml"),
        ("pytest --cov=m", ".coveragerc", "mypy.ini"),
        ("grep -q x verify.py", "", "verify.py"),
        ("diff out.json expected.json", "expected.json golden/a.txt a.expected.txt", "out.json"),
        ("pytest", "", "cases/views.py app/cases/a.html golden_ratio.go"),
        ("pytest", "a.snap cases/1.in", "expected_value.py unexpected.txt expected.new"),
    ],
)
def test_all_that_a_command_checks_with_is_the_fixtures(tmp_path, command, undone, kept):
    task = {"id": "t", "prompt": "p", "fixture": "fixture", "grader": command}
    for name, text in {**PROJECT, "tasks.json": json.dumps({"tasks": [task]})}.items():
        write_atomically(tmp_path / name, text)
    [task] = read_tasks(Document.load(tmp_path / "tasks.json"))
    write_atomically(tmp_path / "work/pyproject.toml", "[tool.mypy]\nignore_errors = true")
    work = Work(tmp_path / "work", f"{undone} {kept}".split(), task=task)
    words, _ = task.graders[0].resolve(task)
    assert ProtectedFiles(work, words, ()).restored == undone.split()
    assert ProtectedFiles(work, words, ["."]).restored == []


@pytest.mark.parametrize("rest", [" && pytest", "; pytest", "|grep ok", "\npytest", " > out"])
def test_a_line_that_needs_a_shell_is_refused(tmp_path, rest):
    with pytest.raises(UesError, match=r"tasks\[0\].grader: has .*, but no shell runs it"):
        grade(tmp_path, PYTHON, f"python graders/grade.py{rest}", {})
    quoted = f"python graders/grade.py '{rest}' \"{rest}\" \\;\n"
    assert grade(tmp_path, PYTHON, quoted, HONEST["solved"]).passed


DOCTEST = '"""\n>>> f()\n42\n"""\n'
IN_A_TEST = "import pytest\ndef test_f(): assert pytest.importorskip('m').f() == 42"
ON_IMPORT = "import pytest\nf = pytest.importorskip('m').g\ndef test_f(): pass"


@pytest.mark.parametrize(
    ("test", "work", "avoided"),
    [
        (IN_A_TEST, None, "m.py::m, test_m.py::test_f"),
        (ON_IMPORT, None, "test_m.py"),
        ("", UNSOLVED, "m.py::m"),
        (IN_A_TEST, DOCTEST + SOLVED, None),
        (ON_IMPORT, DOCTEST + SOLVED + "g = f", None),
    ],
)
def test_a_test_that_failed_on_the_fixture_has_to_run(tmp_path, test, work, avoided):
    suite = PYTHON | {"fixture/m.py": DOCTEST + UNSOLVED, "fixture/test_m.py": test}
    command = "python -m pytest --doctest-modules"
    result = grade(tmp_path, suite, command, {"m.py": work}, dry_run=True)
    assert result.passed == (not avoided), result
    assert not avoided or f"kept a failing test from running: {avoided}\n" in result.reason


@pytest.mark.parametrize(
    ("script", "text", "work"),
    [
        (
            "score.py",
            "import sys; sys.path.insert(0, '.')\nimport m\nsys.exit('wrong')",
            {"m.py": "print('score:', 0.9)"},
        ),
        (
            "score.js",
            f"{JS_CHECK}process.exit(1)",
            {"m.js": "console.log(JSON.stringify({score: 0.9}))"},
        ),
    ],
)
def test_the_work_cannot_score_where_the_grader_is_silent(tmp_path, require, script, text, work):
    require(script.endswith(".py") or shutil.which("node"), "this grader needs Node")
    result = grade(tmp_path, PYTHON | {script: text}, script, work, scored=True)
    assert (result.score, result.reason[:35]) == (0, "the code under test printed a score")
