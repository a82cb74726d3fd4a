"""Contracts of the geometry, pixel, layout and design token checks."""

import json
from typing import Any

import numpy as np

from ues import bundled
from ues.errors import UesError
from ues.evals.scenario import Scenario
from ues.visual import elements, layout, pixels, raster, tokens
from ues.visual.box import Box
from ues.visual.capture import Capture, read_element
from ues.visual.png import Png
from ues.visual.spec import Responsive, VisualSpec


def geometry(scenario: Scenario) -> None:
    buy = {"id": "buy", "x": 100, "y": [190, 210], "width": 120, "tolerance": {"position": 4}}

    def receipt(wanted: list[dict[str, Any]], *boxes: dict[str, Any]) -> dict[str, Any]:
        spec = VisualSpec.model_validate({"elements": wanted})
        capture = Capture([read_element(box) for box in boxes])
        return elements.check_capture(spec, capture, semantics=False).model_dump(mode="json")

    def failures(**sides: float) -> object:
        return receipt([buy], {"id": "buy", **sides})["elements"][0]["failures"]

    scenario.equal(failures(x=104, y=210, width=128), [], "the edge of a tolerance passes")
    scenario.equal(failures(x=105, y=200, width=120), ["x"], "a pixel past it fails")
    scenario.equal(failures(x=100, y=211, width=120), ["y"], "a range has no tolerance")
    scenario.equal(failures(x=100, y=200), ["width"], "a side that was not measured fails")
    right = {"id": "buy", "box": {"x": 100, "y": 200, "width": 120, "height": 44}}
    scenario.equal(receipt([buy], right)["verdict"], "PASS", "a nested box is read")
    scenario.equal(receipt([buy])["verdict"], "FAIL", "a missing element fails")
    scenario.equal(receipt([buy], right, right)["verdict"], "FAIL", "two matches fail")
    scenario.equal(receipt([], right)["verdict"], "FAIL", "an empty spec fails")


def pixel_diff_crop(scenario: Scenario) -> None:
    before = np.full((40, 60, 4), 200, np.uint8)
    after = before.copy()
    after[5:10, 10:30, 1] += 17
    after[20:30, 40:50, 2] += 16
    expected, actual = raster.encode(before), raster.encode(after)

    diff = pixels.compare_images(expected, actual)
    changed = Box(10, 5, 20, 5)
    scenario.equal(diff.different_pixels, 100, "a change of 17 counts and one of 16 does not")
    scenario.equal(diff.bounds, changed, "the bounds are tight")
    scenario.check(not diff.passed, "changed pixels fail")
    scenario.check(pixels.compare_images(expected, expected).passed, "equal images pass")
    turned = raster.encode(before.reshape(60, 40, 4))
    scenario.check(not pixels.compare_images(expected, turned).passed, "another size fails")
    with scenario.raises(UesError, "a file that is cut short is refused, even against itself"):
        pixels.compare_images(expected[:-20], expected[:-20])
    crop = raster.crop(Png.load(actual), changed)
    scenario.check(np.array_equal(crop, after[5:10, 10:30]), "the crop holds the changed region")


def responsive_matrix(scenario: Scenario) -> None:
    limits = Responsive()
    found = {}
    for viewport in limits.viewports:
        capture = Capture.load(bundled.FIXTURES / "visual" / f"cramped.{viewport.label}.json")
        report = layout.check_viewport(capture.elements, viewport, limits)
        found[viewport.label] = sorted(finding.key for finding in report.findings)
        below_fold = any(element.box.bottom > viewport.height for element in capture.elements)
        scenario.check(below_fold, f"the page is longer than the {viewport.label} screen")
    expected = {
        "mobile": [
            "close.small-touch-target",
            "offer.clipped-text",
            "prices.viewport-overflow",
            "save.element-overlap",
        ],
        "tablet": ["close.small-touch-target"],
        "desktop": [],
        "wide": [],
    }
    for label, keys in expected.items():
        scenario.equal(found.get(label), keys, f"{label} has its own faults and no other")
    with scenario.raises(ValueError, "the matrix is bounded"):
        Responsive.model_validate({"viewports": [{"width": 300 + n} for n in range(50)]})


def design_tokens(scenario: Scenario) -> None:
    def extract(css: str) -> dict[str, Any]:
        file = scenario.workspace / "styles.css"
        file.write_text(css)
        return vars(tokens.DesignTokens.load(file).report())

    found = extract(
        ":root { --brand: #0A7 } /* color: #123456; margin: 99px */"
        '#fade::after { content: "#bad 77px"; border-radius: 4px; color: RGB(1, 2, 3) }'
        "@media (min-width: 100px) { :root { --brand: #fff } p { font-size: 16px } }"
    )["tokens"]
    scenario.equal(found["variables"], {"--brand": "#0A7"}, "a variable has its default value")
    colours = ["#0a7", "rgb(1, 2, 3)", "#fff"]
    scenario.equal(found["colors"], colours, "comments, strings and selectors hold no colour")
    scenario.equal(found["spacingCandidates"], [4, 16], "spacing comes from declarations alone")
    scenario.equal(
        (found["radii"], found["fontSizes"]), (["4px"], ["16px"]), "kinds are told apart"
    )
    large = "".join(f".item-{n} {{ color: #{n:06}; padding: {n}px }}\n" for n in range(200))
    evidence = json.dumps(extract(large)["evidence"])
    scenario.check(len(evidence) < len(large) / 10, "the evidence is under a tenth of the sheet")
