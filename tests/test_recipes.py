"""The CI recipes: linted, and their commands run in a repository of skills."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ues.files import write_atomically

ROOT = Path(__file__).parents[1]
RECIPES = sorted((ROOT / "docs" / "recipes").iterdir())
TOOLS = ROOT / ".ci" / "tools" / "actionlint" / "bin"
SETTINGS = """
[router]
kind = "lexical"

[release.summaries]
skills = "pytest --ues-suite skills"

[[release.gates]]
name = "Every case passes"
cases = { skills = ["*"] }
"""


@pytest.fixture
def actionlint(require):
    require((TOOLS / "actionlint").exists(), "actionlint is missing: run .ci/install-actionlint")
    command = [TOOLS / "actionlint", "-shellcheck", TOOLS / "shellcheck"]
    return lambda *files: subprocess.run([*command, *files], capture_output=True, text=True)


def test_actionlint_passes_our_workflows_and_the_job_that_init_writes(actionlint, cli, tmp_path):
    assert cli("init").code == 0
    github = [recipe for recipe in RECIPES if recipe.name.startswith("github-")]
    linted = actionlint(
        *(tmp_path / ".github/workflows").iterdir(), *github, *ROOT.glob(".github/workflows/*")
    )
    assert (linted.returncode, linted.stdout) == (0, "")
    broken = github[0].read_text().replace('"$NUMBER"', "${{ github.head_ref }} $NUMBER")
    (tmp_path / "broken.yml").write_text(broken)
    complaints = actionlint(tmp_path / "broken.yml").stdout
    assert "[expression]" in complaints
    assert "[shellcheck]" in complaints


def commands_and_artifacts(recipe):
    document = yaml.safe_load(recipe.read_text())
    [job] = document.get("jobs", document).values()
    if "steps" not in job:
        return job["before_script"] + job["script"], job["artifacts"]["paths"]
    uploads = [step["with"]["path"] for step in job["steps"] if "upload" in step.get("uses", "")]
    return [step["run"] for step in job["steps"] if "run" in step], uploads


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_a_recipes_commands_pass_and_leave_its_artifacts(recipe, tmp_path):
    skill = "---\nname: minutes\ndescription: Use for minutes of a meeting.\n---\nList them.\n"
    cases = "cases:\n- {id: a, prompt: tidy these meeting minutes, include: [minutes]}\n"
    files = {"skills/minutes/SKILL.md": skill, "evals/triggers.yaml": cases, "ues.toml": SETTINGS}
    for name, text in files.items():
        write_atomically(tmp_path / name, text)
    commands, artifacts = commands_and_artifacts(recipe)
    install, *others = commands
    assert install.startswith('pip install "pytest-ues @ ${UES_SOURCE:?')
    commit = "git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm t"
    offline = [command for command in others if not command.startswith(("gh ", "sudo "))]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**os.environ, "PATH": path, "PYTEST_ADDOPTS": "-p no:playwright"}
    done = subprocess.run(["sh", "-ec", "\n".join([commit, *offline])], cwd=tmp_path, env=env)
    assert done.returncode == 0
    assert all(list(tmp_path.glob(pattern.rstrip("/"))) for pattern in artifacts)
