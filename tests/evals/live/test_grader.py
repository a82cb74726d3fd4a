"""A grader alone: which command it is, which files define it, and what its ending means."""

import sys

import pytest

from ues.errors import UesError
from ues.evals.live.grader import Grader, find_command
from ues.evals.live.workspace import Tree, fresh_workspace
from ues.files import write_atomically


@pytest.mark.parametrize(
    ("name", "first_line", "program"),
    [("g.sh", "#!/bin/bash", "bash"), ("g.sh", "", "sh"), ("g.py", "# bash", sys.executable)],
)
def test_a_script_runs_by_its_suffix(tmp_path, name, first_line, program):
    (tmp_path / name).write_text(first_line)
    assert find_command(name, tmp_path, Tree())[0][0] == program


def test_only_files_of_the_suite_are_made_absolute(tmp_path):
    for name in ("hidden", "both", "program"):
        (tmp_path / name).touch()
    program, fixture = str(tmp_path / "program"), Tree({"both": tmp_path / "both"})
    command, files = find_command([program, "hidden", "./both", "-q"], tmp_path, fixture)
    assert command == (program, str(tmp_path / "hidden"), "./both", "-q")
    assert [file.name for file in files.sources.values()] == ["hidden"]


def test_a_grader_is_defined_by_all_the_code_that_it_brings_in(tmp_path):
    wanted = {
        "g/main.py": "import near\nfrom kit.deep import x\nopen('data.csv'); run('b.mjs') # other",
        "g/near.py": "import main, os",
        "g/data.csv": "",
        "g/kit/__init__.py": "",
        "g/kit/deep.py": "",
        "g/b.mjs": "import { x } from '../lib/c.mjs'; require('./sub/d'); import './gone.js'",
        "lib/c.mjs": "",
        "g/sub/d.js": "",
    }
    for name, text in {**wanted, "g/other.py": "", "g/near/e.py": "", "lib/f.mjs": ""}.items():
        write_atomically(tmp_path / name, text)
    files = find_command("g/main.py", tmp_path, Tree())[1].sources.values()
    assert {file.relative_to(tmp_path.resolve()).as_posix() for file in files} == set(wanted)


def grade(script, timeout=30):
    with fresh_workspace() as workspace:
        grader = Grader((sys.executable, "-S", "-c", script), Tree(), timeout, (1,))
        return grader.grade(workspace, "t", {})


def test_a_grader_has_an_empty_home():
    assert grade("import os; print(os.listdir(os.path.expanduser('~')))").output == "[]"


def test_a_trip_over_the_agents_result_is_a_rejection():
    assert not grade("None[0]").accepted


def test_a_grader_that_was_ended_gives_no_verdict(monkeypatch):
    with pytest.raises(UesError, match=r"limit of 0\.05 s"):
        grade("import time; time.sleep(50)", 0.05)
    monkeypatch.setattr("ues.evals.live.grader._OUTPUT_LIMIT_BYTES", 1000)
    with pytest.raises(UesError, match="printed more than"):
        grade("while True: print('x' * 1000)")
