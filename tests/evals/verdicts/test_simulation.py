"""The rerun rules against a seeded client that misses, varies and drifts like the real one."""

import runpy
import statistics
from itertools import product
from pathlib import Path

import pytest

from ues.evals.verdicts.labels import Labels
from ues.skills.skill import Skill

BENCHMARK = Path(__file__).parents[3] / "benchmarks/trigger_reruns.py"
TOPICS = [
    "".join(parts) for parts in product(("ba", "ko", "mi", "tu"), "lrvzn", ("am", "ok", "ix"))
]


@pytest.fixture(scope="module")
def edits():
    """For each kind of edit: the share rerun, cases changed, changes missed and false alarms."""
    skills = [Skill(topic, f"Handles {topic} work. Use when a user asks.") for topic in TOPICS]
    # The last of each skill's prompts shares no word with any description but the common ones.
    labels = {
        prompt: Labels.of([topic], (), ())
        for number, topic in enumerate(TOPICS)
        for prompt in (*(f"a user asks for {topic} {n}" for n in range(4)), f"thing{number}")
    }
    return runpy.run_path(str(BENCHMARK))["simulate"](skills, labels, edits=10)


def test_an_edit_among_60_skills_reruns_under_a_fifth(edits):
    shares = [share for share, *_ in edits["changes nothing"]]
    assert statistics.median(shares) <= 0.2
    assert sum(share > 0.2 for share in shares) <= 1


@pytest.mark.parametrize("kind", ["loses 1 of its own prompts", "claims another's topic, takes 3"])
def test_a_change_that_the_edit_points_to_is_never_missed(edits, kind):
    _, changed, missed, _ = map(sum, zip(*edits[kind], strict=True))
    assert (changed >= 10, missed) == (True, 0)


def test_a_broad_change_reruns_all(edits):
    assert sum(share == 1 for share, *_ in edits["changes nothing, on a day of drift"]) >= 9
