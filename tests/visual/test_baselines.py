"""The `ues_visual` fixture on PNG files, in real pytest runs."""

import sys
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.errors import InputError
from ues.settings import Project
from ues.visual.baselines import Baselines, file_name

HEAD = """
import os
import numpy as np
import pytest
from ues.visual.raster import encode

def shot(width=200, height=100):
    return encode(np.full((height, width, 4), int(os.environ.get("SHADE", 255)), np.uint8))
"""


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def run(tests, *arguments):
        pytester.makepyfile(test_ui=HEAD + tests)
        return pytester.runpytest_subprocess(
            "-p", "no:playwright", "-p", "no:cacheprovider", *arguments
        )

    return run


def pngs(folder):
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.png"))


def test_only_an_update_writes_a_baseline(project, pytester):
    tests = "def test_home(ues_visual): ues_visual.assert_matches(shot())"
    missing = project(tests)
    missing.assert_outcomes(failed=1)
    missing.stdout.fnmatch_lines(
        ["*there is no baseline*", "*--ues-update*", "*actual: *1.actual.png"]
    )
    assert not (pytester.path / "baselines").exists()

    project(tests, "--ues-update").stdout.fnmatch_lines(["wrote baselines/*/1.png", "*1 passed*"])
    assert pngs(pytester.path) == [
        f"baselines/screenshots/image-{sys.platform}/test_ui.py/test_home/1.png"
    ]
    project(tests).assert_outcomes(passed=1)


def test_workers_keep_each_others_failure_images(project, pytester, monkeypatch):
    tests = """
@pytest.mark.parametrize("name", ["a b", "a/b", "A B", "a-b", "..", "con", "é", "x" * 300])
def test_page(ues_visual, name): ues_visual.assert_matches(shot())

@pytest.mark.parametrize("number", range(50))
def test_plain(number): assert number < 50
"""
    project(tests, "--ues-update")
    assert len({name.lower() for name in pngs(pytester.path / "baselines")}) == 8
    monkeypatch.setenv("SHADE", "0")
    project(tests, "-n", "4").assert_outcomes(passed=50, failed=8)
    assert len(list(pytester.path.rglob("*.diff.png"))) == 8

    before = sorted((pytester.path / ".ues-cache").rglob("*"))
    project(tests, "-k", "plain").assert_outcomes(passed=50)
    assert sorted((pytester.path / ".ues-cache").rglob("*")) == before


def test_a_run_with_no_screenshot_creates_nothing(project, pytester):
    project("def test_idle(ues_visual): assert ues_visual.baselines.used == []").assert_outcomes(
        passed=1
    )
    assert not {".ues-cache", "baselines"} & {path.name for path in pytester.path.iterdir()}


def test_another_size_is_an_ordinary_failure(project, pytester):
    tests = """
@pytest.mark.parametrize("size", [(200, 104), (100, 200), (200, 96)])
def test_page(ues_visual, size): ues_visual.assert_matches(shot({}))
"""
    project(tests.format(""), "--ues-update")
    done = project(tests.format("*size"))
    done.assert_outcomes(failed=3)
    done.stdout.fnmatch_lines(
        [f"*the image is {size}, expected 200x100" for size in ("200x104", "100x200", "200x96")]
    )
    for kind in ("expected", "actual", "diff", "region-1"):
        assert len(list(pytester.path.rglob(f"1.{kind}.png"))) == 3


def test_unused_baselines_are_listed_and_kept(project, pytester):
    test = "def test_{}(ues_visual): {}\n".format
    both = "ues_visual.assert_matches(shot(), 'one'); ues_visual.assert_matches(shot(), 'two')"
    project("".join(test(name, both) for name in ("shrunk", "skipped", "removed")), "--ues-update")
    tests = test("shrunk", both.partition(";")[0]) + test("skipped", "pytest.skip()")

    def unused(*arguments):
        lines = project(tests, *arguments).outlines
        return [line.partition("test_ui.py/")[2] for line in lines if line.startswith("unused ")]

    assert unused("-n", "2") == [
        "test_removed/one.png",
        "test_removed/two.png",
        "test_shrunk/two.png",
    ]
    assert unused("-k", "shrunk") == ["test_shrunk/two.png"]
    assert len(pngs(pytester.path / "baselines")) == 6


def test_misuse_is_refused(project):
    tests = """
def test_twice(ues_visual):
    ues_visual.assert_matches(shot(), "same")
    ues_visual.assert_matches(shot(), "same")

def test_typo(ues_visual): ues_visual.assert_matches(shot(), treshold=3)
def test_no_png(ues_visual): ues_visual.assert_matches(b"text")
"""
    done = project(tests, "--ues-update")
    done.assert_outcomes(failed=3)
    done.stdout.fnmatch_lines(
        ["*two screenshots are called 'same'*", "*did you mean 'threshold'*", "*is not a PNG file"]
    )


@given(st.text(), st.text())
def test_two_names_never_share_a_file(one, other):
    assert (file_name(one).lower() == file_name(other).lower()) == (one == other)
    assert not set(file_name(one)) & set('/\\:*?"<>|.')


def test_old_failure_images_are_never_deleted_through_a_link(tmp_path):
    album = tmp_path / "album"
    album.mkdir()
    (album / "holiday.png").touch()
    baselines = Baselines(Project(tmp_path / "clone"), PurePosixPath("test_ui/test_page"))
    baselines.failure_folder.parent.mkdir(parents=True)
    baselines.failure_folder.symlink_to(album)
    with pytest.raises(InputError, match="is a link"):
        baselines.failure_stem("page")
    assert (album / "holiday.png").exists()
