"""A small repository of skills, whose descriptions share no word that a prompt here uses.

Its settings always choose the offline router.
"""

import json
from pathlib import Path

import pytest
import yaml

from ues.evals.options import RunOptions
from ues.evals.suites import PlannedCase
from ues.evals.triggers.suite import SkillCases
from ues.settings import Project

DESCRIPTIONS = {
    "minutes": "Extract action items and owners from meeting minutes and transcripts.",
    "calendar": "Book rooms, schedule appointments and send calendar invitations.",
    "invoices": "Reconcile supplier invoices against purchase orders and ledgers.",
}


class Repository:
    MINUTES = "extract the action items from these meeting minutes"
    CALENDAR = "book rooms and send calendar invitations"
    UNRELATED = "how tall is a giraffe"

    def __init__(self, root: Path):
        self.root = root.resolve()
        (root / ".git").mkdir(exist_ok=True)
        self.write("ues.toml", "")
        for name, description in DESCRIPTIONS.items():
            self.skill(name, description)

    def skill(self, name, description, *, folder="skills", extra=""):
        text = f"---\nname: {name}\ndescription: {description}\n{extra}---\nBody.\n"
        return self.write(f"{folder}/{name}/SKILL.md", text)

    def write(self, name, content):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = (
                yaml.dump(content) if name.endswith(".yaml") else json.dumps(content, indent=1)
            )
        if name == "ues.toml" and isinstance(content, str) and "[router]" not in content:
            content += '\n[router]\nkind = "lexical"\n'
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def cases(self, *cases, name="evals/cases.json", **header):
        return self.write(name, {"version": 2, **header, "cases": list(cases)})

    def suite(self, **options):
        return SkillCases(RunOptions(project=Project(self.root), **options))

    def read(self, name, content):
        return self.suite().read(self.write(name, content))

    def discover(self, **options):
        """All but the lint cases, and the header."""
        suite = self.suite(**options)
        cases = [case for case in suite.discover() if case.kind != "lint"]
        return cases, "\n".join(suite.notes())

    def results(self, **options):
        rows = []
        for case in self.suite(**options).discover():
            file = case.file.relative_to(self.root).as_posix()
            rows.append(PlannedCase(case, "s", file, file).result(case.judge()))
        return rows


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def pytester_repo(pytester):
    return Repository(pytester.path)
