import json

import pytest

from ues.errors import InputError
from ues.evals.merging import merge
from ues.evals.provenance import suite_digest

WHOLE = suite_digest({f"s/cases.json::{task}": task for task in "abc"})


@pytest.fixture
def shard(make_summary, make_runs):
    def make(tasks, **origin):
        origin = {"filtered": len(tasks) < 3, "suiteDigest": WHOLE, **origin}
        runs = (make_runs(task, totalTokens=ord(task)) for task in tasks)
        return make_summary(f"{tasks}.json", *runs, **origin)

    return make


def test_all_shards_together_equal_the_whole_run(shard):
    merged = merge([shard("c"), shard("ab")])
    del merged["files"]
    assert merged == json.loads(shard("abc").read_text())


def test_a_lost_or_interrupted_shard_shows(shard):
    assert merge([shard("a"), shard("b")])["provenance"]["filtered"]
    assert not merge([shard("ab"), shard("c", complete=False)])["provenance"]["complete"]


@pytest.mark.parametrize(
    ("tasks", "origin", "message"),
    [
        ("bc", {}, "repeats s/cases.json::b"),
        ("c", {"commit": "beef"}, "the commit is beef here"),
        ("c", {"profile": "v10"}, "the profile is v10 here and v11 there"),
        ("c", {"without": ["dedupe"]}, "v11 without dedupe"),
    ],
)
def test_runs_that_do_not_belong_together_are_refused(shard, tasks, origin, message):
    with pytest.raises(InputError, match=message):
        merge([shard("ab"), shard(tasks, **origin)])


def test_more_trials_add_up_but_a_copy_does_not(make_summary, make_runs):
    def run(name, duration, source="live", **origin):
        return make_summary(
            name, make_runs("a", "PF", source=source, durationMs=duration), **origin
        )

    merged = merge([run("1.json", 10), run("2.json", 20)])
    assert merged["byTask"]["s/cases.json::a"]["ues"] == {"passed": 2, "total": 4, "passRate": 0.5}
    assert len({result["id"] for result in merged["cases"]}) == 4
    for other in (run("3.json", 10), run("4.json", 5, "synthetic"), run("5.json", 5, model="m")):
        with pytest.raises(InputError):
            merge([run("1.json", 10), other])


def test_an_edited_summary_is_not_laundered(shard):
    file = shard("abc")
    file.write_text(file.read_text().replace('"totalTokens": 97', '"totalTokens": 1'))
    with pytest.raises(InputError, match="its cases give"):
        merge([file])


def test_the_originals_result_files_keep_their_shape_and_their_nulls(cli, tmp_path):
    counted = {"tokens": {"total": 900}, "firstUsage": {"input": 400}, "usageSamples": 2}
    blind = {"tokens": {"total": 0}, "usageSamples": 0, "cost": 0, "costSamples": 0}
    rows = [
        {"task": "leap", "mode": "ues", "trial": 1, "passed": True, "telemetry": counted},
        {"task": "leap", "mode": "ues", "trial": 2, "passed": True, "telemetry": blind},
        {"task": "leap", "mode": "baseline", "passed": True, "timedOut": True},
    ]
    (tmp_path / ".ues-evals").mkdir()
    (tmp_path / ".ues-evals" / "1.json").write_text(json.dumps({"model": "m", "results": rows}))
    report = cli("eval-report", "--out", "merged.json").json
    ues = report["modes"]["ues"]
    assert (report["totalResults"], report["passRateDelta"]) == (3, None)
    assert (ues["avgTokens"], ues["telemetryCoverage"]["tokens"], ues["avgCost"]) == (
        900,
        0.5,
        None,
    )
    assert report["byTask"]["leap"]["baseline"] == {"passed": 0, "total": 1, "passRate": 0}
    assert cli("merged.json", "merged.json", script="ues-ablation").json["paired"]


def test_a_run_without_the_skills_does_not_make_shards_whole(shard, make_summary, make_runs):
    baseline = make_runs("c", fields={"mode": "baseline"})
    other = make_summary("other.json", baseline, filtered=True, suiteDigest=WHOLE)
    assert merge([shard("ab"), other])["provenance"]["filtered"]
