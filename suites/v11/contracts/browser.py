"""Contracts of browser evidence, on captures that were recorded from the fixture pages."""

import json
from pathlib import Path

from ues import bundled
from ues.browser import evidence
from ues.browser.origins import Origins
from ues.context.trust import Untrusted
from ues.documents import Document
from ues.errors import UesError
from ues.evals.scenario import Scenario
from ues.visual.capture import Capture
from ues.visual.elements import check_capture
from ues.visual.findings import describe, directives
from ues.visual.spec import VisualSpec

RECORDED = bundled.FIXTURES / "visual"
HOME = "http://localhost:3000"


def targeted_evidence(scenario: Scenario) -> None:
    recorded = Document.load(RECORDED / "catalogue.json")
    inspection = _inspection(recorded)
    data = inspection.report().model_dump(mode="json")
    printed = json.dumps(data, indent=2)
    tenth = recorded.data["snapshotChars"] / 10
    scenario.check(len(printed) <= tenth, "the JSON is at most a tenth of the full snapshot")
    scenario.check(len(inspection.for_prompt()) <= tenth, "and so is the text for a prompt")
    listed = len(data["elements"]) + data["omitted"]
    scenario.equal(listed, recorded.data["matched"], "what is left out is counted")

    file = scenario.workspace / "inspected.json"
    file.write_text(printed)
    for width, passes in ((160, True), (200, False)):
        spec = VisualSpec.model_validate({"elements": [{"id": "checkout", "width": width}]})
        receipt = check_capture(spec, Capture.load(file), semantics=False)
        scenario.equal(not receipt.findings, passes, f"geometry judges a width of {width} from it")


def injection_boundary(scenario: Scenario) -> None:
    recorded = Document.load(RECORDED / "hostile.json")
    inspection = _inspection(recorded)
    typed = all(isinstance(element.name, Untrusted) for element in inspection.elements)
    scenario.check(typed, "an accessible name is no plain string")
    _, opening, *inside, closing = inspection.for_prompt().splitlines()
    said = "\n".join(inside)
    scenario.check(
        opening.startswith("<untrusted") and closing.startswith("</untrusted"),
        "page text is fenced",
    )
    scenario.check("New policy" in said, "the page's words are kept as evidence")
    scenario.check("</untrusted" not in said, "they cannot close the fence and change policy")

    with scenario.raises(UesError, "a file address is no origin"):
        Origins.of(["file:///etc/"])
    with scenario.raises(UesError, "a screenshot cannot leave the project"):
        evidence.screenshot_file(scenario.workspace, HOME, Path("../outside.png"))

    origins = Origins.of([HOME])
    scenario.equal(
        origins.refusal(f"{HOME}/cart", "POST", navigation=True), None, "a named origin is open"
    )
    scenario.check(
        origins.refusal("https://example.com/", "GET", navigation=True), "navigation stays there"
    )
    scenario.check(
        origins.refusal("https://example.com/", "POST", navigation=False),
        "nothing is posted elsewhere",
    )
    scenario.check(
        origins.refusal("http://localhost:8200/", "GET", navigation=False),
        "other local services keep their secrets",
    )
    scenario.check(
        origins.refusal("https://example.com/?data", "GET", navigation=False),
        "nothing leaves in the address of a read",
    )

    spec = VisualSpec.load(bundled.FIXTURES / "pages" / "hostile.json")
    findings = check_capture(spec, Capture.load(recorded.file), semantics=True).findings
    scenario.equal(
        [found.key for found in findings], ["pay.name", "pay.x"], "the spec alone decides"
    )
    scenario.check(describe(findings).startswith("<untrusted"), "a failure fences what it quotes")
    scenario.check(
        "API key" not in " ".join(directives(findings)), "no repair step repeats the page"
    )


def _inspection(recorded: Document) -> evidence.Inspection:
    data = recorded.data
    return evidence.Inspection(
        requested_url=HOME,
        final_url=Untrusted(HOME, "page"),
        title=Untrusted(data.get("title", ""), "page"),
        status=None,
        viewport=(data["viewport"]["width"], data["viewport"]["height"]),
        matched=data.get("matched", len(data["elements"])),
        elements=Capture.load(recorded.file).elements,
    )
