"""Every `sh`, `console` and `python` block of the manual runs, unless it says what it `needs`."""

import shutil
import sys

import pytest

from tests.docs.manual import PAGES, Page
from tests.docs.projects import lay_out
from tests.docs.reader import reader_in

IN_A_BROWSER = {"README.md", "browser.md", "verify-a-page.md", "visual.md"}
WITH_EXAMPLES = [
    page for page in PAGES if any(block.commands() and not block.needs for block in page.blocks)
]


@pytest.fixture
def follow(require, tmp_path):
    require(sys.platform != "win32", "the examples are typed into bash on a terminal")

    def follow(page):
        if page.file.name == "episodes.md":
            require(shutil.which("rg"), "ripgrep is not on PATH")
        if page.file.name in IN_A_BROWSER:
            require(shutil.which("chromium"), "Chromium is not on PATH")
            variables = {}
        else:
            variables = {"PYTEST_ADDOPTS": "-p no:playwright"}  # it slows every start
        lay_out(page, tmp_path / "project")
        with reader_in(tmp_path / "project", tmp_path / "home", **variables) as reader:
            assert (
                reader.type("git init -q && git add . && git commit --allow-empty -m Start")[0] == 0
            )
            reader.follow(page)

    return follow


@pytest.mark.parametrize("doc", WITH_EXAMPLES, ids=lambda doc: doc.name)
def test_the_examples_work_as_typed(doc, follow):
    follow(doc)


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("sh\nues store stauts", "exit 2"),
        ("sh\nues skills lint", "exit 1"),
        ('sh fails="no skills"\nues skills lnit', "exit 2"),
        ('sh fails="it once did"\ntrue', "one should fail"),
        ("console\n$ echo 3 passed\n4 …", "other output"),
        ("console\n$ echo 3 passed, 1 failed\n3 passed", "other output"),
        ("python\nimport ues.nothing", "exit 1"),
        ("python\nprint(3)\n```\n\n```text\n4", "other output"),
    ],
)
def test_a_wrong_example_is_noticed(example, complaint, follow, tmp_path):
    (tmp_path / "wrong.md").write_text(f"```{example}\n```\n", encoding="utf-8")
    with pytest.raises(AssertionError, match=complaint):
        follow(Page(tmp_path / "wrong.md"))
