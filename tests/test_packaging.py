"""What the wheel and the source distribution hold."""

import subprocess
import tomllib
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder
from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parent.parent


def included(builder):
    files = builder(str(CHECKOUT)).recurse_included_files()
    return {Path(file.path).relative_to(CHECKOUT).as_posix() for file in files}


@pytest.mark.parametrize("builder", [WheelBuilder, SdistBuilder])
def test_no_template_or_data_file_is_left_out(builder, require):
    """An ignore rule that happens to match a tracked file drops it from a build in silence."""
    require((CHECKOUT / ".git").exists(), "this is no git checkout")
    listing = ["git", "ls-files", "-z", "ues", "pytest_ues", "suites", "fixtures"]
    tracked = subprocess.check_output(listing, cwd=CHECKOUT, encoding="utf-8").split("\0")[:-1]
    assert "ues/py.typed" in tracked
    assert set(tracked) - included(builder) == set()


def test_the_source_distribution_has_the_manual_and_nothing_stray():
    files = included(SdistBuilder)
    assert {"docs/reference/commands.md", "README.md", "CHANGELOG.md", "conftest.py"} <= files
    stray = (".ci/", ".github/", "reports/", "benchmarks/apps/")
    assert [file for file in files if file.startswith(stray) or ".ues-cache" in file] == []


def links_on_the_index(urls):
    config = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))
    config["project"]["urls"] = urls
    page = WheelBuilder(str(CHECKOUT), config=config).metadata.core.readme
    assert page.startswith("# UES")
    inline = (each for token in MarkdownIt().parse(page) for each in token.children or ())
    return [target for each in inline if (target := each.attrGet("href") or each.attrGet("src"))]


def test_the_page_on_an_index_has_no_relative_link():
    assert [link for link in links_on_the_index({}) if "://" not in link] == []
    links = links_on_the_index({"Repository": "https://example.test/ues"})
    assert [link for link in links if "://" not in link] == []
    version = WheelBuilder(str(CHECKOUT)).metadata.version
    assert f"https://example.test/ues/blob/v{version}/docs/limits.md" in links
