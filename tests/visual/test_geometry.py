"""Specs, recorded captures, and the geometry receipt."""

import pytest

from ues import UesError
from ues.context.trust import Untrusted
from ues.documents import Document
from ues.visual.box import Box
from ues.visual.capture import Capture
from ues.visual.elements import check_capture
from ues.visual.findings import directives
from ues.visual.spec import VisualSpec, spec_errors

CART = {
    "name": "cart",
    "viewport": {"width": 390, "height": 844, "deviceScaleFactor": 1},
    "tokens": {"brand": "#0a7"},
    "elements": [
        {
            "id": "buy",
            "role": "button",
            "region": "footer",
            "x": 100,
            "y": [190, 210],
            "width": 120,
            "tolerance": {"position": 4, "size": 2},
        }
    ],
}
BUY = {"id": "buy", "x": 107, "y": 200, "width": 121, "height": 44}


@pytest.fixture
def findings(write):
    def judge(elements, boxes, *, semantics=True, **spec):
        loaded = VisualSpec.load(write("spec.json", {"elements": elements, **spec}))
        return check_capture(
            loaded, Capture.load(write("boxes.json", boxes)), semantics=semantics
        ).findings

    return judge


def keys(found):
    return [finding.key for finding in found]


def test_the_receipt_has_the_original_shape_and_a_failure_exits_1(cli, write):
    done = cli("visual", "geometry", write("spec.json", CART), write("boxes.json", [BUY]))
    receipt = done.json
    assert done.code == 1
    assert receipt.pop("generatedAt").endswith("Z")
    assert receipt.pop("repairPlan") == {
        "action": "repair",
        "failedElementIDs": ["buy"],
        "geometryFailures": [{"id": "buy", "failures": ["x"]}],
        "pixelRegion": None,
        "directives": ["move buy left by 7 px"],
    }
    assert receipt == {
        "schemaVersion": 1,
        "kind": "visual-geometry",
        "verdict": "FAIL",
        "viewport": CART["viewport"],
        "total": 1,
        "passed": 0,
        "failed": 1,
        "elements": [
            {
                "id": "buy",
                "verdict": "FAIL",
                "failures": ["x"],
                "checks": {"x": False, "y": True, "width": True},
                "expected": {"x": 100, "y": [190, 210], "width": 120},
                "actual": {"x": 107, "y": 200, "width": 121, "height": 44},
            }
        ],
    }


def test_a_normalised_spec_is_a_spec_with_the_same_meaning(cli, write):
    first = cli("visual", "spec", write("spec.json", CART)).json
    assert (first["valid"], first["errors"]) == (True, [])
    assert first["spec"]["elements"][0]["expected"] == {"x": 100, "y": [190, 210], "width": 120}
    assert cli("visual", "spec", write("again.json", first["spec"])).json == first


def test_an_invalid_spec_lists_every_error_and_exits_1(cli, write):
    elements = [{"id": "a", "x": "left"}, {"id": "a"}, {"id": "b", "widht": 3}]
    done = cli("visual", "spec", write("spec.json", {"elements": elements}))
    assert (done.code, done.json["valid"]) == (1, False)
    told = "\n".join(done.json["errors"])
    for cause in ("elements[0].x: should be a number", "duplicate id 'a'", "did you mean 'width'"):
        assert cause in told


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({}, "has no elements"),
        ({"elements": [{"x": 1}]}, "'id' is missing"),
        ({"elements": [{"id": "a", "x": True}]}, "should be a number"),
        ({"elements": [{"id": "a", "x": {}}]}, "should be a number"),
        ({"elements": [{"id": "a", "x": [5, 1]}]}, "[min, max]"),
        ({"elements": [{"id": "a", "x": [1, 2, 3]}]}, "[min, max]"),
        ({"elements": [{"id": "a", "relations": [{"leftOf": "b"}]}]}, "no element has the id 'b'"),
        ({"elements": [{"id": "a", "relations": [{"alignedWith": "a"}]}]}, "needs an edge"),
        ({"elements": [{"id": "menu"}], "steps": [{"click": "manu"}]}, "did you mean 'menu'"),
        ({"elements": [{"id": "a"}], "steps": [{"click": "a", "press": "b"}]}, "give one of"),
        ({"elements": [{"id": "a"}], "responsive": {"viewports": ["mobil"]}}, "did you mean"),
        ({"elements": [{"id": "a"}], "responsive": {"viewports": ["wide"] * 2}}, "duplicate id"),
    ],
)
def test_a_faulty_spec_names_its_cause(write, spec, cause):
    assert cause in spec_errors(Document.load(write("spec.json", spec)))[0]


@pytest.mark.parametrize("fault", [{"x": "left"}, {"relations": [{"above": "gone"}]}])
def test_at_most_a_hundred_errors_are_listed(write, fault):
    spec = {"elements": [{"id": number, **fault} for number in range(101)]}
    assert len(spec_errors(Document.load(write("spec.json", spec)))) == 100


@pytest.mark.parametrize(
    "boxes",
    [
        [BUY],
        {"any key": BUY},
        {"boxes": [{**BUY, "left": 107}]},
        {"elements": [{"id": None, "testId": "buy", "box": BUY}]},
        {"elements": [{"role": "button", "name": " Buy\nnow", "box": BUY}]},
    ],
)
def test_every_form_of_capture_is_read(findings, boxes):
    wanted = {
        "id": "buy",
        "role": "button",
        "name": "Buy now",
        "expected": {"x": 0, "y": 200},
        "x": 107,
    }
    assert findings([wanted], boxes, semantics=False) == []


@pytest.mark.parametrize(
    ("wanted", "boxes", "found"),
    [
        ({"role": "button"}, [{**BUY, "id": "other", "role": "button"}], ["buy.missing"]),
        ({}, [BUY, BUY], ["buy.ambiguous"]),
        ({}, [{**BUY, "visible": False}], ["buy.hidden"]),
        ({"state": {"visible": False}}, [BUY], ["buy.visible"]),
        ({"state": {"visible": False}}, [], ["buy.missing"]),
        ({"x": 0}, [{"id": "buy"}], ["buy.x"]),
        ({"role": "button", "state": {"disabled": False}}, [BUY], ["buy.role", "buy.disabled"]),
        ({"state": {"checked": False}}, [{**BUY, "state": {}}], ["buy.checked"]),
        ({"required": False}, [], ["spec.empty"]),
        ({"required": False, "x": 0}, [BUY], ["buy.x"]),
        ({"required": False, "x": 0}, [{**BUY, "visible": False}], ["spec.empty"]),
        ({}, [{**BUY, "width": 0}], ["buy.hidden"]),
        ({}, [{**BUY, "height": 0}], ["buy.hidden"]),
    ],
)
def test_nothing_passes_for_lack_of_data(findings, wanted, boxes, found):
    assert keys(findings([{"id": "buy", **wanted}], boxes)) == found


@pytest.mark.parametrize(
    ("state", "wrapper", "found"),
    [
        ({"visible": False}, {}, []),
        ({"visible": False}, {"omitted": 0}, ["toast.unknown"]),
        ({}, {"omitted": 0}, []),
        ({}, {"omitted": 1}, ["toast.unknown"]),
    ],
)
def test_a_part_of_a_page_does_not_show_that_an_element_is_absent(findings, state, wrapper, found):
    wanted = [{"id": "buy"}, {"id": "toast", "required": False, "state": state}]
    assert keys(findings(wanted, {"elements": [BUY], **wrapper})) == found


def test_a_capture_of_an_error_page_is_refused(findings):
    with pytest.raises(UesError, match="answered with status 400"):
        findings([{"id": "buy"}], {"elements": [BUY], "status": 400})


def test_a_capture_of_another_viewport_fails(findings):
    capture = {"viewport": {"width": 1440, "height": 900}, "elements": [BUY]}
    assert keys(findings([{"id": "buy"}], capture, viewport=CART["viewport"])) == ["spec.viewport"]
    assert findings([{"id": "buy"}], capture | {"viewport": CART["viewport"]}) == []


@pytest.mark.parametrize(
    ("relation", "fix"),
    [
        ({"leftOf": "b"}, None),
        ({"leftOf": "b", "gap": [0, 4]}, "move a right by 6 px"),
        ({"rightOf": "b"}, "move a right by 70 px"),
        ({"above": "b"}, "move a up by 15 px"),
        ({"below": "b"}, "move a down by 15 px"),
        ({"leftOf": "b", "gap": [11, 20]}, "move a left by 1 px"),
        ({"leftOf": "b", "gap": [10, 10]}, None),
        ({"leftOf": "b", "gap": 9}, None),
        ({"leftOf": "b", "gap": 9.5, "tolerance": 0}, "move a right by 0.5 px"),
        ({"above": "b", "tolerance": 15}, None),
        ({"inside": "page"}, None),
        ({"inside": "b", "tolerance": 30}, None),
        ({"alignedWith": "b", "edge": "left"}, "move a right by 30 px"),
        ({"alignedWith": "b", "edge": "centerX"}, "move a right by 40 px"),
        ({"alignedWith": "b", "edge": "right"}, "move a right by 50 px"),
        ({"alignedWith": "b", "edge": "bottom"}, "move a up by 5 px"),
        ({"inside": "b"}, "move or shrink a by 30 px to fit in b"),
        ({"alignedWith": "b", "edge": "centerY"}, None),
        ({"alignedWith": "b", "edge": "top"}, "move a down by 5 px"),
        ({"alignedWith": "b", "edge": "top", "tolerance": 5}, None),
    ],
)
def test_a_relation_names_the_narrowest_fix(findings, relation, fix):
    boxes = [
        {"id": "a", "x": 10, "y": 10, "width": 20, "height": 20},
        {"id": "b", "x": 40, "y": 15, "width": 40, "height": 10},
        {"id": "page", "x": 0, "y": 0, "width": 100, "height": 100},
    ]
    others = [{"id": "b"}, {"id": "page"}]
    found = findings([{"id": "a", "relations": [relation]}, *others], boxes)
    assert [finding.fix for finding in found] == ([fix] if fix else [])


OTHER = {**BUY, "id": "other"}


@pytest.mark.parametrize(
    "boxes",
    [
        [BUY],
        [BUY, OTHER | {"visible": False}],
        [BUY, OTHER | {"y": None}],
        [BUY | {"y": None}, OTHER],
    ],
)
def test_a_relation_needs_two_whole_visible_boxes(findings, boxes):
    wanted = [{"id": "buy", "relations": [{"inside": "other"}]}, {"id": "other", "required": False}]
    [found] = findings(wanted, boxes)
    assert found.problem == "the capture lacks one whole box for both it and other"


@pytest.mark.parametrize(
    ("wanted", "seen", "problem"),
    [
        ({"text": "Buy now"}, {"text": " Buy\n now"}, None),
        ({"text": "Buy"}, {"text": "Café"}, 'text is "Café", expected "Buy"'),
        ({"text": ""}, {"text": "x" * 181}, f'text is "{"x" * 180}…", expected ""'),
        ({"name": ""}, {}, 'name is unknown, expected ""'),
        ({"value": "a b"}, {"value": "a  b"}, 'value is "a  b", expected "a b"'),
        ({"x": [1.0, 2]}, {"x": 2.12345}, "x is 2.123, expected 1 to 2 (off by +0.123 px)"),
        (
            {"relations": [{"below": "other", "gap": 5}]},
            {"y": 244},
            "is 0 px below other, expected 5 ± 1",
        ),
        (
            {"relations": [{"below": "other"}]},
            {"y": 242},
            "is not below other: the gap is -2 px, expected 0 or more",
        ),
        (
            {"required": False, "state": {"visible": True}},
            {"visible": False},
            "is on the page but not visible",
        ),
        ({"role": "link"}, {"id": None}, "nothing matches the id or test id 'buy'"),
        ({"text": ""}, {"text": "x" * 180}, f'text is "{"x" * 180}", expected ""'),
        ({"selector": ".buy"}, {"id": None}, "nothing matches the selector '.buy'"),
        ({"name": "Buy"}, {"id": None}, "nothing matches the id or test id 'buy'"),
        (
            {"role": "link", "name": "Buy"},
            {"id": None},
            "nothing matches the id or test id 'buy', or a link named 'Buy'",
        ),
    ],
    ids=range(14),
)
def test_a_finding_says_what_was_seen(findings, wanted, seen, problem):
    found = findings([{"id": "buy", **wanted}, {"id": "other"}], [BUY | seen, OTHER])
    assert [finding.bare_problem for finding in found] == ([problem] if problem else [])
    if "text" in seen and problem:
        assert isinstance(found[0].problem, Untrusted)


def test_a_receipt_gives_the_reason_where_nothing_could_be_measured(write):
    spec = VisualSpec.load(write("spec.json", {"elements": [{"id": "buy", "required": False}]}))
    receipt = check_capture(spec, Capture([]), semantics=True).model_dump(mode="json")
    assert (receipt["verdict"], receipt["reason"]) == (
        "FAIL",
        "no element was checked, so the spec cannot pass",
    )
    assert (receipt["elements"][0]["reason"], receipt["elements"][0]["actual"]) == ("missing", None)


def test_the_arithmetic_of_boxes():
    box = Box(10, 20, 30, 40)
    assert box.union(Box(5, 25, 10, 50)) == (5, 20, 35, 55)
    assert box.padded(3) == (7, 17, 36, 46)
    assert box.in_image(Box(4, 8, 99, 99), 2) == (12, 24, 60, 80)
    assert Box(1.5, 2.5, 1, 1).slices() == (slice(2, 4), slice(1, 3))
    assert Box(-9, -9, 1, 1).slices() == (slice(0, 0), slice(0, 0))


def test_a_bad_box_names_its_place(write):
    with pytest.raises(UesError, match=r"boxes\.json:\d+: \[1\]\.x: should be a valid number"):
        Capture.load(write("boxes.json", [BUY, {"id": "b", "x": "12px"}]))


@pytest.mark.parametrize(
    ("buy", "advice"), [({"x": 32}, "move buy right by 12 px"), ({}, "move save left by 12 px")]
)
def test_nothing_is_moved_to_suit_an_element_that_must_itself_move(findings, buy, advice):
    elements = [
        {"id": "buy", "width": 100, **buy},
        {"id": "save", "relations": [{"rightOf": "buy", "gap": 12}]},
    ]
    size = {"y": 0, "width": 100, "height": 44}
    found = findings(elements, [{"id": "buy", "x": 20, **size}, {"id": "save", "x": 144, **size}])
    assert directives(found) == [advice]
