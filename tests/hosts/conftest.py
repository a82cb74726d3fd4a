"""What the tests of the helper tools and of the OpenCode plugin share."""

import json
import re
from functools import partial

import pytest

from tests.git import git_in
from ues.files import write_atomically
from ues.hosts.tools.table import tool_named
from ues.hosts.tools.tool import Call
from ues.skills.catalog import Catalog

PLAN = {
    "goal": "There is a greeting",
    "tasks": [
        {
            "id": "T1",
            "title": "Write the greeting",
            "summary": "Add hello.txt",
            "files": {"create": ["hello.txt"]},
            "acceptance": ["It says hello"],
            "verification": ["grep -q hello hello.txt"],
            "risk": "low",
        }
    ],
}


@pytest.fixture
def host_project(tmp_path, monkeypatch):
    """An empty project, with a config folder of its own."""
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(tmp_path / "config"))
    (root := tmp_path.resolve() / "project").mkdir()
    return root


@pytest.fixture
def use_tool(host_project):
    return lambda name, **arguments: tool_named(name).run(Call(host_project), arguments)


@pytest.fixture
def host_skills(host_project):
    """Installs the bundled skills, and gives their files by name."""
    files = {}
    for skill in Catalog.bundled().skills:
        name = f"ues-{skill.name}"
        files[name] = str(file := host_project / ".opencode" / "skills" / name / "SKILL.md")
        text = skill.file.read_text("utf-8")
        write_atomically(file, re.sub(r"(?m)^name: .*", f"name: {name}", text, count=1))
    return files


@pytest.fixture
def git_in_project(host_project):
    git = partial(git_in, host_project)
    git("init", "-q", "-b", "main")
    git("commit", "-q", "--allow-empty", "-m", "Start")
    return git


@pytest.fixture
def approved_work(host_project, git_in_project):
    """The work item `greet`, whose task T1 is ready."""
    from ues.cli.main import ues
    from ues.workflow.items.item import WorkItem

    (plan := host_project.with_name("plan.json")).write_text(json.dumps(PLAN))
    for step in (
        ["init", "greet", host_project, "--goal", PLAN["goal"]],
        ["plan", "greet", plan, host_project],
        ["approve-plan", "greet", host_project, "--evidence", "It was read."],
    ):
        assert not ues.main(["work", *map(str, step)], standalone_mode=False)
    return WorkItem.open(host_project, "greet")
