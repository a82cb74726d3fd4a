"""`--min`, `--max` and `--max-ratio`, on a plugin's metric and on built-in ones."""

import pytest


@pytest.fixture
def verdict(gate, make_summary, make_runs):
    """Each side lists the metrics of its tasks."""

    def decide(reference, candidate, **limits):
        files = [
            make_summary(name, *(make_runs(f"t{n}", **each) for n, each in enumerate(side)))
            for name, side in (("a.json", reference), ("b.json", candidate))
        ]
        result = gate(*files, pass_rate_only=True, **limits)
        [check] = [check for check in result.checks if check.key == "metricLimits"]
        assert result.passes == (check.verdict in ("PASS", "not required"))
        return check.verdict

    return decide


@pytest.mark.parametrize(
    ("before", "after", "limits", "expected"),
    [
        ([4, 6], [4, 6], {"maximums": {"words": 5}}, "PASS"),
        ([4, 6], [5, 6], {"maximums": {"words": 5}}, "FAIL"),
        ([4, 6], [4, 5], {"minimums": {"words": 5}}, "FAIL"),
        ([4, 6], [0, 0], {"maximums": {"words": 0}}, "PASS"),
        ([4, 6], [1, None], {"maximums": {"words": 5}}, "MISSING"),
        ([4, 6], [None, None], {"maximums": {"words": 5}}, "MISSING"),
        ([4, 6], [5, 6], {"max_ratios": {"words": 1.1}}, "PASS"),
        ([4, 6], [6, 6], {"max_ratios": {"words": 1.1}}, "FAIL"),
        ([0, 0], [0, 1], {"max_ratios": {"words": 9}}, "FAIL"),
        ([0, 0], [0, 0], {"max_ratios": {"words": 1}}, "PASS"),
        ([4, None], [4, 6], {"max_ratios": {"words": 9}}, "MISSING"),
        ([None, None], [None, None], {"max_ratios": {"words": 9}}, "MISSING"),
        ([4, 6], [9, 9], {}, "not required"),
    ],
)
def test_any_metric_can_be_limited(verdict, before, after, limits, expected):
    sides = ([{"words": value} for value in side] for side in (before, after))
    assert verdict(*sides, **limits) == expected


def test_a_task_that_stops_reporting_the_metric_blocks(verdict):
    before, after = [{"words": 1}, {"words": 9}], [{"words": 1}, {}]
    assert verdict(before, after, maximums={"words": 5}) == "MISSING"


@pytest.mark.parametrize("name", ["misspelt", "cost", "totalTokens"])
def test_a_limit_without_data_blocks(verdict, name):
    side = [{"totalTokens": 0, "toolCalls": 1}]
    assert verdict(side, side, maximums={name: 5}) == "MISSING"


def test_an_earlier_digest_is_the_same_definition(gate, make_summary, make_runs):
    reference = make_summary("a.json", make_runs("t", fields={"digest": "old"}))
    for earlier, passes in ((["old"], True), (["other"], False)):
        runs = make_runs("t", fields={"digest": "new", "earlierDigests": earlier})
        assert gate(reference, make_summary("b.json", runs), pass_rate_only=True).passes == passes


def test_the_command_takes_limits_by_name(cli, make_summary, make_runs):
    for name, cost in (("a.json", 0.2), ("b.json", 0.3)):
        make_summary(name, make_runs("t", cost=cost))

    def code(*limits):
        options = ("--pass-rate-only", "--require-gate", *limits)
        return cli("a.json", "b.json", *options, script="ues-ablation").code

    assert code("--max", "cost=0.3", "--min", "cost=0.1", "--max-ratio", "cost=1.5") == 0
    assert code("--max-ratio", "cost=1.2") == 1
    assert code("--max", "cost=nan") == code("--max", "cost=0.1", "--max", "cost=9") == 2
