"""What a page names must exist: links, commands, options and settings, run or not."""

import re
import tomllib
from urllib.parse import urlsplit

import click
import pytest

from tests.docs import generate
from tests.docs.manual import PAGES, ROOT, Page
from ues.cli import ablation, main
from ues.schemas import Settings

# Not named `page`, which is a fixture of pytest-playwright.
each_page = pytest.mark.parametrize("doc", PAGES, ids=lambda doc: doc.name)


def unknown_words(line):
    """Those of a command line that its program does not have."""
    program, *words = re.sub(r"\"[^\"]*\"|'[^']*'| (#|--|&&|\|) .*", " ", line).split()
    command = ablation.command if program == "ues-ablation" else main.ues
    while isinstance(command, click.Group) and words and re.fullmatch(r"[a-z][a-z-]+", words[0]):
        try:
            command = command.get_command(click.Context(command), words[0])
        except click.UsageError:
            command = None
        if command is None:
            return words[:1]
        words.pop(0)
    known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return sorted(
        set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(words))) - known - {"--help"}
    )


def test_a_wrong_command_or_option_is_noticed():
    assert unknown_words("ues skills lnit") == ["lnit"]
    assert unknown_words("ues store gc . --max-entires 3") == ["--max-entires"]


@each_page
def test_commands_and_options_exist(doc):
    lines = [line for block in doc.blocks for line, _ in block.commands()]
    lines += [token.content for token in doc.inline("code_inline")]
    ours = [line for line in lines if re.match(r"ues(-ablation)? ", line)]
    assert {line: words for line in ours if (words := unknown_words(line))} == {}


@each_page
def test_pytest_options_and_benchmarks_exist(doc, pytestconfig):
    text = doc.file.read_text("utf-8")
    for option in re.findall(r"--ues-[a-z][a-z-]*", text):
        pytestconfig.getoption(option)  # raises for an unknown one
    for script in re.findall(r"benchmarks/[\w/]+\.py", text):
        assert (ROOT / script).is_file()


@each_page
def test_settings_are_valid(doc):
    for block in doc.blocks:
        if block.language == "toml" and not block.title.endswith("pyproject.toml"):
            Settings.model_validate(tomllib.loads(block.text))  # raises for a wrong key or value


@pytest.mark.parametrize("doc", [*PAGES, Page(ROOT / "CHANGELOG.md")], ids=lambda doc: doc.name)
def test_links_lead_somewhere(doc):
    for token in doc.inline("link_open", "image"):
        link = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if not link.scheme:
            target = doc.file.parent / (link.path or doc.file.name)
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in Page(target).anchors, link.geturl()


@each_page
def test_generated_parts_are_current(doc):
    assert doc.file.read_text("utf-8") == generate.current(doc), (
        "run: python -m tests.docs.generate"
    )


def test_every_setting_is_on_its_page():
    page = (ROOT / "docs/reference/settings.md").read_text("utf-8")
    assert [name for name in Settings.model_fields if f"## `[{name}" not in page] == []


def test_the_readme_or_the_index_of_the_reference_lists_every_page():
    indexes = (PAGES[0], Page(ROOT / "docs/reference/README.md"))
    linked = {
        index.file.parent / token.attrs["href"]
        for index in indexes
        for token in index.inline("link_open")
    }
    assert {page.file for page in PAGES[1:]} - linked == set()


@each_page
def test_a_file_to_save_is_named_above_its_block(doc):
    """GitHub does not show the title of a block."""
    text = doc.file.read_text("utf-8")
    unnamed = [
        block.title
        for block in doc.blocks
        if block.title
        and f"{block.title.rpartition('/')[2]}`" not in text.partition(f'title="{block.title}"')[0]
    ]
    assert unnamed == []
