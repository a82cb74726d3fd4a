"""The manual uses the names in `ues` and no others, and describes each of them."""

import ast
import re
from pathlib import Path

import pytest

import ues
from tests.docs.manual import PAGES, ROOT
from ues import hookspecs

REFERENCE = (ROOT / "docs/reference/api.md").read_text("utf-8")
USERS_PAGES = [page for page in PAGES if page.file.name != "architecture.md"]


def internal_imports(code):
    found = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found += [f"{node.module}.{alias.name}" for alias in node.names]
    public = {f"ues.{name}" for name in ues.__all__}
    return [name for name in found if re.match(r"(pytest_)?ues\.", name) and name not in public]


def test_an_internal_import_is_noticed():
    code = "import ues, ues.git\nfrom ues import Router, files\nfrom ues.settings import Project"
    assert internal_imports(code) == ["ues.git", "ues.files", "ues.settings.Project"]


@pytest.mark.parametrize("doc", USERS_PAGES, ids=lambda doc: doc.file.name)
def test_the_manual_imports_from_ues_alone(doc):
    blocks = [block.text for block in doc.blocks if block.language == "python"]
    assert [name for code in blocks for name in internal_imports(code)] == []
    packages = "|".join(path.stem for path in Path(ues.__file__).parent.glob("[a-z]*"))
    texts = [token.content for token in doc.inline("code_inline")]
    assert [text for text in texts if re.match(rf"ues\.({packages})\.\w", text)] == []


def test_every_public_name_exists_and_is_described():
    hooks = [name for name in vars(hookspecs) if name.startswith("ues_")]
    assert all(getattr(ues, name) for name in ues.__all__)
    assert [
        name for name in (*ues.__all__, *hooks) if not re.search(f"`{name}\\b", REFERENCE)
    ] == []


def test_type_checkers_see_the_same_names():
    nodes = ast.walk(ast.parse(Path(ues.__file__).read_text("utf-8")))
    assert {node.asname for node in nodes if getattr(node, "asname", None)} == set(ues.__all__)
