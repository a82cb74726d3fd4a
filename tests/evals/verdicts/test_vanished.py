"""Cases that had a verdict cannot leave a run unnoticed."""

import json
import shutil

import pytest

CASES = [{"prompt": f"q{number} balam", "include": ["balam"]} for number in range(2)]


@pytest.fixture
def twins(author):
    """Two plugins whose cases have the same prompts."""
    shutil.rmtree(author.root / "evals")
    for plugin in ("one", "two"):
        shutil.copytree(author.root / "skills/balam", author.root / plugin / "skills/balam")
        author.write(f"{plugin}/.claude-plugin/plugin.json", json.dumps({"name": plugin}))
        author.cases(CASES, f"{plugin}/evals/triggers.json")
    shutil.rmtree(author.root / "skills")
    assert author.record().code == 0
    return author


def test_another_plugins_case_does_not_stand_in_for_a_lost_one(twins):
    (twins.root / "two/evals/triggers.json").unlink()
    ran = twins.replay("--text")
    assert (ran.code, "2 prompts of two/evals/triggers.json" in ran.out) == (1, True)
    assert twins.replay("--skills=one").code == 0
    assert [twins.replay("--update").code, twins.replay().code] == [0, 0]


def test_a_recording_drops_the_verdict_of_one_plugins_removed_case(twins):
    twins.cases(CASES[:1], "two/evals/triggers.json")
    assert twins.replay().code == 1
    twins.record()
    assert twins.replay().code == 0
    assert twins.file.read_text().count("q1 balam") == 1


def test_a_moved_file_is_not_lost(twins):
    (twins.root / "two/evals/triggers.json").rename(twins.root / "two/evals/cases.json")
    assert twins.replay().code == 0


@pytest.mark.parametrize(
    ("settings", "options"), [('[cases]\nsplits = ["test"]', []), ("", ["--skills=skills"])]
)
def test_a_run_of_some_splits_or_skills_notices_a_lost_file(author, settings, options):
    author.write("ues.toml", settings)
    author.cases([CASES[0] | {"split": "test"}])
    author.cases([CASES[1] | {"split": "test"}], "skills/balam/evals/triggers.json")
    assert author.record(*options).code == 0
    (author.root / "skills/balam/evals/triggers.json").unlink()
    ran = author.replay("--text", *options)
    assert (ran.code, "no longer found: 1 prompt of skills/balam" in ran.out) == (1, True)
    assert [author.replay("--update", *options).code, author.replay(*options).code] == [0, 0]


def test_a_run_of_some_skills_notices_a_lost_file_beside_them(author):
    author.write("ues.toml", "")
    author.cases([{"prompt": "only here balam", "include": ["balam"]}], "evals/more.json")
    assert author.record("--skills=skills").code == 0
    (author.root / "evals/more.json").unlink()
    ran = author.replay("--text", "--skills=skills")
    assert (ran.code, "of evals/more.json" in ran.out) == (1, True)


def test_another_splits_cases_are_not_lost_when_their_file_moves(author):
    shutil.rmtree(author.root / "evals")
    author.cases([CASES[0] | {"split": "test"}, CASES[1] | {"split": "train"}], "evals/a.json")
    assert author.record().code == 0
    author.write("ues.toml", '[cases]\nsplits = ["test"]')
    (author.root / "evals/a.json").rename(author.root / "evals/b.json")
    assert author.replay().code == 0
