import json

import pytest

from ues.errors import InputError, UesError
from ues.evals.merging import merge as merge_files
from ues.evals.provenance import suite_digest
from ues.evals.summary import Summary

WHOLE = suite_digest({f"s/cases.json::{task}": task for task in "abc"})


def merge(paths):
    return merge_files(paths).model_dump()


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


@pytest.mark.parametrize("flaw", ["updated", "uncommittedChanges"])
def test_a_flaw_of_one_shard_is_a_flaw_of_all(shard, flaw):
    shards = [shard("ab", **{flaw: False}), shard("c", **{flaw: True})]
    assert merge(shards)["provenance"][flaw] is True


def test_other_suites_add_up_and_are_whole_only_if_each_is(shard, make_summary, make_runs):
    digests = {"t/cases.json::x": "x"}
    other = make_summary("t.json", make_runs("x", suite="t"), suiteDigest=suite_digest(digests))
    whole = merge([shard("abc"), other])["provenance"]
    digests |= {f"s/cases.json::{task}": task for task in "abc"}
    assert (whole["filtered"], whole["suiteDigest"]) == (False, suite_digest(digests))
    part = merge([shard("ab"), other])["provenance"]
    assert part["filtered"]
    assert merge([shard("ab")])["provenance"]["suiteDigest"] == WHOLE


@pytest.mark.parametrize(
    ("task", "fields", "message"),
    [
        ("a", {"digest": "edited"}, "the definition of s/cases.json::a"),
        ("a", {"judge": "codex, m2"}, "the judge of s/cases.json::a"),
        ("b", {"judge": "claude, m1"}, "the agent is"),
    ],
)
def test_trials_that_were_judged_otherwise_are_refused(
    make_summary, make_runs, task, fields, message
):
    def run(name, task, **fields):
        fields = {"judge": "codex, m1", **fields}
        return make_summary(name, make_runs(task, "PP", source="live", fields=fields))

    with pytest.raises(InputError, match=message):
        merge([run("1.json", "a"), run("2.json", task, **fields)])


def test_a_deterministic_case_counts_once_whatever_it_measured(shard, make_summary, make_runs):
    with pytest.raises(InputError, match="repeats"):
        merge([shard("a"), make_summary("again.json", make_runs("a", totalTokens=1))])
    [case] = merge([make_summary("sum.json", make_runs("1+2"))])["cases"]
    assert case["id"] == "s/cases.json::1+2"


def test_only_trials_that_never_started_may_look_alike(make_summary, make_runs):
    def twice(evidence):
        runs = make_runs("a", "EE", source="live", fields={"evidence": evidence})
        return merge([make_summary("1.json", runs), make_summary("2.json", runs)])

    assert twice({})["totalResults"] == 4
    receipt = {"usage": {}, "usageCoverage": "UNAVAILABLE", "costUsd": None, "warnings": []}
    with pytest.raises(InputError, match="repeats"):
        twice({"receipt": receipt | {"failureClass": "timeout"}})


def test_a_merged_summary_takes_more_trials_and_knows_its_own(make_summary, make_runs, tmp_path):
    runs = [
        make_summary(f"{n}.json", make_runs("a", "PF", source="live", cost=n)) for n in (1, 2, 3)
    ]
    merged = tmp_path / "merged.json"
    merge_files(runs[:2]).write(merged)
    with pytest.raises(InputError, match="repeats"):
        merge([merged, runs[1]])
    merge_files([merged, runs[2]]).write(merged)
    summary = Summary.load(merged)
    assert (len(summary.outcomes), list(summary.defects())) == (6, [])


def test_what_holds_no_cases_is_refused(tmp_path):
    with pytest.raises(UesError, match="holds no JSON file"):
        merge([tmp_path])
    (tmp_path / "means.json").write_text('{"modes": {"ues": {"passRate": 1}}}')
    with pytest.raises(InputError, match="means cannot be merged"):
        merge([tmp_path])


@pytest.mark.parametrize("evidence", ['{"receipt": {"usage": 1}}', '{"score": NaN}'])
def test_damaged_evidence_is_refused_by_its_file(make_summary, make_runs, evidence):
    file = make_summary("s.json", make_runs("a", "PP", source="live"))
    file.write_text(file.read_text().replace('"evidence": {}', f'"evidence": {evidence}'))
    with pytest.raises(InputError, match=r"s\.json: has evidence that no run writes"):
        merge([file])


def test_a_refused_merge_leaves_no_earlier_result_and_every_input(cli, shard):
    earlier, part = shard("abc"), shard("a")
    assert cli("eval-report", part, part, "--out", earlier).code == 2
    assert cli("eval-report", part, part, "--out", part).code == 2
    assert (earlier.exists(), part.exists()) == (False, True)


@pytest.mark.parametrize(
    ("tasks", "origin", "message"),
    [
        ("bc", {}, "repeats s/cases.json::b"),
        ("c", {"commit": "beef"}, "the commit is beef here"),
        ("c", {"profile": "v10"}, "the profile is v10 here and v11 there"),
        ("c", {"without": ["dedupe"]}, "v11 without dedupe"),
        ("c", {"uesVersion": "9"}, "the UES version is 9 here"),
        ("c", {"options": {"skills": ["old"]}}, "the catalog is old here"),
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


def test_a_whole_run_stays_whole_with_only_baselines_or_several_judges(make_summary, make_runs):
    runs = (make_runs(task, fields={"mode": "baseline", "judge": task}) for task in "abc")
    assert not merge([make_summary("s.json", *runs, suiteDigest=WHOLE)])["provenance"]["filtered"]


def test_shards_of_one_agent_merge_though_only_one_needed_a_judge(make_summary, make_runs):
    def shard(task, judge, agent):
        runs = make_runs(task, "PP", source="live", fields={"judge": judge})
        return make_summary(f"{task}.json", runs, options={"agent": [agent]})

    first = shard("a", "claude", "claude")
    assert merge([first, shard("b", "claude, graded by j", "claude")])["totalResults"] == 4
    with pytest.raises(UesError, match="the agent is codex here and claude there"):
        merge([first, shard("c", "codex", "codex")])
