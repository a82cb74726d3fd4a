import json

import pytest

from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.lint.run import lint


class Repository:
    """A repository of skills, made file by file."""

    def __init__(self, root):
        self.root = root.resolve()
        (root / ".git").mkdir()

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content, indent=1) if isinstance(content, dict) else content
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def skill(self, folder, description=None, *, name=None, more="", body=""):
        name = name or folder.rpartition("/")[2]
        description = description or f"On x{name}x."
        text = f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}"
        return self.write(f"{folder}/SKILL.md", text)

    def plugin(self, folder, name, **keys):
        self.write(f"{folder}/.claude-plugin/plugin.json", {"name": name, **keys})

    def catalog(self):
        return Catalog.find(Project(self.root))

    def roles(self):
        skills = self.catalog().all_skills
        return {skill.folder.relative_to(self.root).as_posix(): skill.role for skill in skills}

    def lint(self):
        return lint(self.catalog(), Project(self.root))

    def issues(self):
        return [(finding.issue, finding.severity) for finding in self.lint().findings]


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path)
