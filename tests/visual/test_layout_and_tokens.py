"""`ues ui layout`, `ues ui tokens` and `ues visual viewports`."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues import UesError
from ues.visual.box import Box
from ues.visual.capture import Element, read_element
from ues.visual.layout import check_layout
from ues.visual.tokens import DesignTokens


def issues(*boxes, ratio=0.15):
    elements = [Element(id=str(index), box=Box(*box)) for index, box in enumerate(boxes)]
    return check_layout(elements, 390, 844, min_touch=44, overlap_ratio=ratio).model_dump()[
        "issues"
    ]


def test_the_command_prints_the_original_shape(cli, write):
    close = {"name": "close", "role": "button", "box": {"x": 0, "y": 0, "width": 24, "height": 24}}
    write("boxes.json", {"viewport": {"width": 390, "height": 844}, "boxes": [close]})
    done = cli("ui", "layout", "boxes.json")
    assert done.code == 1
    assert done.json == {
        "schemaVersion": 1,
        "viewport": {"width": 390, "height": 844},
        "elementCount": 1,
        "pairChecks": 0,
        "verdict": "FAIL",
        "issues": [
            {
                "kind": "small-touch-target",
                "id": "close",
                "role": "button",
                "actual": {"width": 24, "height": 24},
                "minimum": 44,
            }
        ],
    }
    assert cli("ui", "layout", "boxes.json", "--min-touch", 24).code == 0


BOX = {"id": "a", "x": 0, "y": 0, "width": 50, "height": 50}


def test_a_part_of_a_page_does_not_pass_for_the_whole(cli, write):
    done = cli(
        "ui", "layout", write("boxes.json", {"elements": [BOX], "omitted": 9}), "--width=390"
    )
    assert (done.code, done.json["issues"]) == (1, [{"kind": "incomplete", "omitted": 9}])


def test_a_viewport_beside_named_boxes_is_no_box(cli, write):
    boxes = write("boxes.json", {"viewport": {"width": 390, "height": 844}, "a": BOX})
    done = cli("ui", "layout", boxes)
    assert (done.code, done.json["elementCount"]) == (0, 1)


def test_a_box_past_any_page_is_refused(cli, write):
    huge = BOX | {"x": 1e308, "width": 1e308}
    done = cli("ui", "layout", write("boxes.json", [huge]), "--width=390")
    assert (done.code, "[0].x" in done.err) == (2, True)


def test_no_viewport_is_an_error(cli, write):
    done = cli("ui", "layout", write("boxes.json", [{"id": "a"}]))
    assert (done.code, "give --width" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("boxes", "kinds"),
    [
        ([(0, 5000, 390, 10)], []),
        ([(0, 5000, 391, 10)], ["viewport-overflow"]),
        ([(-1, 0, 10, 10)], ["viewport-overflow"]),
        ([], ["no-elements"]),
        ([(0, 0, 1, 1), (0.5, 0, 1, 1)], ["element-overlap"]),
        ([(0, float("nan"), 10, 10)], ["missing-coordinates"]),
    ],
)
def test_the_fold_is_no_edge_and_no_data_is_no_pass(boxes, kinds):
    assert [issue["kind"] for issue in issues(*boxes)] == kinds


WIDE = {"x": 0, "y": 0, "width": 400, "height": 20}
LINK = BOX | {"role": "link", "height": 20}
TEXT = BOX | {"textOnly": True}


@pytest.mark.parametrize(
    ("entries", "kinds"),
    [
        ([WIDE, BOX | {"parent": 0}, WIDE | {"parent": 1}], ["viewport-overflow"]),
        ([WIDE | {"visible": False}], ["no-elements"]),
        ([BOX | {"clippedText": 1}], ["clipped-text"]),
        ([LINK], ["small-touch-target"]),
        ([LINK | {"inline": True}], []),
        ([LINK | {"labelBox": BOX}], []),
        ([TEXT, TEXT], ["element-overlap"]),
        ([TEXT, BOX], []),
        ([BOX, BOX | {"x": 25, "y": None}], ["missing-coordinates"]),
    ],
)
def test_each_fault_and_its_exceptions(entries, kinds):
    report = check_layout([read_element(entry) for entry in entries], 390, 844)
    assert [finding.check for finding in report.findings] == kinds


def test_an_overlap_is_cured_along_its_shorter_side():
    pair = [read_element(BOX), read_element(BOX | {"x": 30})]
    report = check_layout(pair, 390, 844)
    assert (report.pair_checks, report.findings[0].fix.endswith(" 20 px apart")) == (1, True)


def test_an_overlap_is_found_among_millions_of_pairs():
    [issue] = issues(*[(0, 20 * row, 100, 10) for row in range(3000)], (50, 59_980, 100, 10))
    assert issue == {
        "kind": "element-overlap",
        "a": "2999",
        "b": "3000",
        "intersectionArea": 500,
        "smallerElementRatio": 0.5,
    }


@given(st.lists(st.builds(Box, *[st.integers(0, 12)] * 4), min_size=1, max_size=12))
def test_the_sweep_finds_what_trying_every_pair_finds(boxes):
    wanted = {
        (str(first), str(second))
        for (first, one), (second, other) in combinations(enumerate(boxes), 2)
        if (least := min(one.area, other.area)) > 0
        and least / 4 <= one.intersection(other).area < least
    }
    assert {(issue["a"], issue["b"]) for issue in issues(*boxes, ratio=0.25)} == wanted


@given(st.data())
def test_no_box_collides_with_an_ancestor_another_layer_or_flowing_text(data):
    elements, ancestors = [], []
    for index in range(8):
        parent = data.draw(st.sampled_from([None, *range(index)]))
        ancestors.append(set() if parent is None else {parent, *ancestors[parent]})
        layer, inline = (data.draw(st.integers(0, 4)) == 4 for _ in range(2))
        box = Box(8 - index, 8 - index, 99, 99)
        elements.append(Element(id=str(index), box=box, parent=parent, layer=layer, inline=inline))
    wanted = {
        (one.id, other.id)
        for (first, one), (second, other) in combinations(enumerate(elements), 2)
        if first not in ancestors[second]
        if one.layer == other.layer and not (one.inline or other.inline)
    }
    found = check_layout(elements, 390, 844).model_dump()["issues"]
    assert {(issue["a"], issue["b"]) for issue in found} == wanted


def test_a_long_row_is_checked_and_a_heap_of_boxes_is_refused():
    assert issues(*[(column / 100, 0, 0.005, 10) for column in range(10_001)]) == []
    with pytest.raises(UesError, match="50,005,000 pairs of boxes may overlap"):
        issues(*[(0, 0, 10, 10)] * 10_001)


def test_viewports(cli):
    sizes = [tuple(viewport.values()) for viewport in cli("visual", "viewports").json]
    assert sizes == [
        ("mobile", 390, 844),
        ("tablet", 768, 1024),
        ("desktop", 1440, 900),
        ("wide", 1920, 1080),
    ]


def test_tokens_have_the_original_shape(cli, write):
    css = ":root { --brand: #0a7; } a { border-radius: 4px; font-size: 16px }"
    printed = cli("ui", "tokens", write("styles.css", css)).json
    lists = {
        "colors": ["#0a7"],
        "spacingCandidates": [4, 16],
        "radii": ["4px"],
        "fontSizes": ["16px"],
        "shadows": [],
    }
    stats = {"variableCount": 1, "colorCount": 1, "lengthCount": 2}
    assert printed == {
        "tokens": {"schemaVersion": 1, "variables": {"--brand": "#0a7"}, **lists, "stats": stats},
        "evidence": {
            "schemaVersion": 1,
            "summary": {"variables": [["--brand", "#0a7"]], **lists},
            "stats": stats,
        },
    }


def test_tokens_come_from_nested_rules_and_functions(write):
    css = """.dark { --ink: white } @layer base { :root { --ink: OKLCH(20% 0 0) } }
    .sepia { --ink: tan }
    .card { &:hover { BOX-SHADOW: 0 1PX 2px #0002 !important; width: calc((100% - 24px) / 2) }
      background: url(a.svg#abc), linear-gradient(#FFF, hsl(0 0% 9%)); margin: -8px 129px }"""
    tokens = DesignTokens.load(write("styles.css", css)).report().tokens
    assert tokens["variables"] == {"--ink": "OKLCH(20% 0 0)"}
    assert tokens["colors"] == ["oklch(20% 0 0)", "#0002", "#fff", "hsl(0 0% 9%)"]
    assert tokens["spacingCandidates"] == [1, 2, 24]
    assert tokens["shadows"] == ["0 1PX 2px #0002"]


def test_the_most_used_colours_outlast_the_cut(write):
    css = "".join(f"a {{ color: #{number:06} }}" for number in [*range(200), 199, 199])
    evidence = DesignTokens.load(write("styles.css", css)).report().evidence
    assert (len(evidence["summary"]["colors"]), evidence["stats"]["colorCount"]) == (24, 200)
    assert "#000199" in evidence["summary"]["colors"]


@pytest.mark.parametrize(
    ("css", "cause"),
    [("just some words", "is not CSS"), ("a{" * 5000, "nested too deeply")],
    ids=["words", "deep"],
)
def test_what_is_no_style_sheet_is_refused(write, css, cause):
    with pytest.raises(UesError, match=cause):
        DesignTokens.load(write("styles.css", css))
