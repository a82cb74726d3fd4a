"""The page in real Chromium, judged by our own visual checks."""

import random
import re
from base64 import b64decode
from pathlib import PurePosixPath

import pytest
from playwright.sync_api import expect

from tests.evals.report.scripts import BROKEN_WORDS, CLICK_EVERY_COUNT, PLACE
from ues import compare_images
from ues.browser.settings import BrowserSettings
from ues.browser.visual import Visual
from ues.evals.report.html import to_html
from ues.settings import Project
from ues.visual.baselines import Baselines

SCREENS = {"viewports": ["mobile", "desktop"]}
IMAGES = {"expected": "shop.png", "actual": "shop.shifted.png"}
DRAWN_STAGE = """async () => {
    const stage = document.querySelector(".canvas > svg").cloneNode(true), image = new Image();
    const {width, height} = stage.viewBox.baseVal, canvas = document.createElement("canvas");
    for (const node of [stage, canvas]) {
        for (const pair of Object.entries({width, height})) node.setAttribute(...pair);
    }
    for (const node of stage.querySelectorAll("[style]")) node.removeAttribute("style");
    const source = new XMLSerializer().serializeToString(stage);
    image.src = `data:image/svg+xml,${encodeURIComponent(source)}`;
    await image.decode();
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL();
}"""


@pytest.fixture
def visual(browser, tmp_path):
    baselines = Baselines(Project(tmp_path), PurePosixPath("test"))
    return Visual(baselines, lambda: browser, BrowserSettings())


@pytest.fixture
def page_of(report_of, tmp_path):
    def write(*summaries):
        page = to_html(report_of(*summaries), Project(tmp_path))
        (tmp_path / "r.html").write_text(page, encoding="utf-8")
        return tmp_path / "r.html"

    return write


def test_the_verdict_comes_first_and_the_layout_holds_from_phone_to_desktop(real_run, visual):
    spec = {
        "pixels": False,
        "elements": [
            {"id": "verdict", "y": 20, "relations": [{"above": "results"}]},
            {"id": "title", "role": "heading", "name": "FAILED"},
            {"id": "reasons", "text": "1 case failed: shop", "relations": [{"below": "title"}]},
            {"id": "results", "relations": [{"above": "skills"}]},
            {"id": "skills", "relations": [{"above": "tokens"}]},
            {"id": "tokens", "relations": [{"above": "cases"}]},
            {"id": "cases"},
            {"id": "search", "role": "searchbox", "name": "Search"},
        ],
        "steps": [{"press": "/", "elements": [{"id": "search", "state": {"focused": True}}]}],
        "responsive": SCREENS,
    }
    assert visual.verify(spec, real_run / "r.html").layers()["layout"] == "PASS"


def test_a_gate_with_long_hostile_text_keeps_its_layout(saying, hostile, page_of, visual):
    title = {"id": "title", "name": "BLOCKED"}
    spec = {"pixels": False, "elements": [title], "responsive": SCREENS}
    assert visual.verify(spec, page_of(*saying(hostile + "w" * 200)))


def test_hostile_text_is_shown_and_never_run(saying, hostile, page_of, open_page):
    page = open_page(page_of(*saying(hostile)))
    page.locator("#matrix th a").first.click()
    page.locator(".case > summary").first.click()
    page.reload()
    assert page.locator("#only b").text_content() == f"{hostile} wanted, and it did not fire"
    assert page.locator(".prompt").text_content() == hostile
    assert page.locator(".findings .text").text_content() == f"{hostile} {hostile}"
    assert page.locator(".steps li").text_content() == f"{hostile}failed{hostile}"
    page.get_by_role("button", name="Clear filters").click()
    page.locator(".case > summary", has_text="::b").first.click()
    assert page.locator("pre.message").text_content() == hostile
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_it_follows_the_readers_colour_scheme(real_run, open_page):
    page, lightness = open_page(real_run / "r.html"), {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        style = page.evaluate(
            "(({color, backgroundColor: b}) => [color, b])(getComputedStyle(document.body))"
        )
        lightness[scheme] = [int(colour[4:].partition(",")[0]) > 127 for colour in style]
    assert lightness == {"light": [False, True], "dark": [True, False]}


def test_each_half_of_the_slider_shows_the_image_that_its_label_names(real_run, open_page):
    page = open_page(real_run / "r.html")
    page.evaluate(
        "document.querySelectorAll('.box, .box-name, .canvas line').forEach((it) => it.remove())"
    )
    images = {role: real_run / "evals/fixtures" / name for role, name in IMAGES.items()}
    for key, role, other in (("Home", "actual", "expected"), ("End", "expected", "actual")):
        page.get_by_role("slider").press(key)
        assert page.locator(".halves span:visible").all_text_contents() == [role]
        drawn = b64decode(page.evaluate(DRAWN_STAGE).partition(",")[2])
        assert compare_images(images[role], drawn, threshold=16).passed
        assert not compare_images(images[other], drawn, threshold=16).passed
    canvas = page.locator(".canvas > svg")
    canvas.click(position={"x": canvas.bounding_box()["width"] / 4, "y": 100})
    assert page.get_by_role("slider").get_attribute("aria-valuetext") == "25% expected, 75% actual"


def test_a_visual_failure_starts_with_what_failed_and_its_crops_enlarge(real_run, open_page):
    page = open_page(real_run / "r.html")
    assert page.locator(".body h3").all_text_contents() == [
        "What failed",
        "Screenshot: page",
        "Details",
    ]
    assert page.locator(".findings b").first.text_content() == "buy.x"
    assert "buy" in page.locator(".box-name").first.text_content()
    assert not re.search("untrusted|ues-cache|[.]png", page.locator(".case[open]").text_content())
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
    crop = page.locator(".findings img").first
    crop.click()
    assert page.locator("dialog img").bounding_box()["width"] > 2 * crop.bounding_box()["width"]
    page.keyboard.press("Escape")
    assert page.locator("dialog").is_hidden()


def test_no_table_breaks_a_word_on_a_narrow_screen(real_run, page_of, open_page):
    for file in (real_run / "r.html", page_of(real_run / "s.json", real_run / "s.json")):
        page = open_page(file)
        page.set_viewport_size({"width": 320, "height": 640})
        page.locator("#by-skill summary").click()
        assert page.evaluate(BROKEN_WORDS) == []
        expect(page.get_by_text("Scroll sideways for more columns")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_every_count_leads_to_exactly_its_cases(
    prompt, make_runs, make_summary, page_of, open_page
):
    chance, skills = random.Random(1), [f"s{number}" for number in range(40)]
    runs = []
    for number in range(600):
        include, fired = (chance.sample(skills, chance.randrange(3)) for _ in range(2))
        fired = sorted({*fired, *include[: chance.randrange(3)]})
        misfired = [name for name in fired[:1] if name not in include and number % 2]
        runs.append(prompt(f"p{number}", include, fired, misfired, flaky=number % 7 == 0))
    baseline = [run | {"id": f"{run['id']}b", "mode": "baseline"} for run in make_runs("t", "PFF")]
    page = open_page(page_of(make_summary("s.json", *runs, make_runs("t", "PPE"), baseline)))
    counts = page.evaluate(CLICK_EVERY_COUNT)
    assert len(counts) > 300
    assert [pair for pair in counts if pair[0] != pair[1]] == []
    assert re.search("Rows are cut: 16 of 40.*Columns are cut: 24 of 40", page.inner_text("#cut"))

    first = page.locator("#matrix tbody tr").first
    skill = first.locator("th").text_content()
    missed = [run["evidence"] for [run] in runs if skill in run["evidence"]["missed"]]
    silent = [labels for labels in missed if not labels["fired"]]
    for cell, wanted in ((first.locator("th"), missed), (first.locator("td").nth(2), silent)):
        cell.get_by_role("link").click()
        assert {*page.locator(".asked").all_text_contents()} == {it["prompt"] for it in wanted}


def test_twenty_thousand_cases_keep_their_place_in_the_address(
    make_runs, make_summary, page_of, open_page
):
    calls = {"evidence": {"toolCalls": [{"name": "Bash", "arguments": "rm Needle", "ok": True}]}}
    runs = [make_runs(f"t{n}", "P" if n % 100 else "F") for n in range(19_999)]
    file = page_of(make_summary("s.json", *runs, make_runs("z", fields=calls)))
    page, places = open_page(file), []

    def place():
        return page.evaluate(PLACE)

    assert place() == ["", "", "20,000 of 20,000 match; 1 to 50 are listed", []]
    for action in (
        lambda: page.get_by_role("link", name="200 failed").first.press("Enter"),
        lambda: page.keyboard.type("/::T1"),
        lambda: page.get_by_role("button", name="Next").press("Enter"),
        lambda: page.locator(".case > summary").nth(30).press("Enter"),
    ):
        places.append(place())
        action()
    here, top = place(), page.evaluate("scrollY")
    assert here[:3] == ["::T1", "failed", "111 of 20,000 match; 51 to 100 are listed"]
    page.reload()
    assert (place(), len(here[3])) == (here, 1)
    page.wait_for_function("top => Math.abs(scrollY - top) < 2", arg=top)
    page.get_by_role("button", name="Clear filters").click()
    assert place() == places[0]
    for earlier in (here, *reversed(places)):
        page.go_back()
        assert place() == earlier

    page.keyboard.type("/needle bash")
    link = page.get_by_role("link", name="Link to this case").get_attribute("href")
    page.goto("about:blank")
    page.goto(file.as_uri() + link)
    assert place()[2:] == [
        "20,000 of 20,000 match; 19,951 to 20,000 are listed",
        ["s/cases.json::z"],
    ]
    expect(page.get_by_text("rm Needle")).to_be_in_viewport()
    page.goto(f"{file.as_uri()}#outcome=gone&case=lost&page=x")
    assert place()[1:3] == ["gone", "0 of 20,000 match. The linked case is not among them: lost"]


def test_skills_whose_names_are_masked_alike_keep_their_own_cases(
    prompt, make_summary, page_of, open_page, monkeypatch
):
    skills = ["first-skill", "first-skill", "other-skill"]
    file = make_summary("s.json", *(prompt(f"p{n}", [name], []) for n, name in enumerate(skills)))
    monkeypatch.setenv("A_PASSWORD", skills[0])
    monkeypatch.setenv("B_PASSWORD", skills[2])
    page = open_page(page_of(file))
    assert page.locator("#matrix tbody th").all_text_contents() == ["[redacted]"] * 2
    assert [pair for pair in page.evaluate(CLICK_EVERY_COUNT) if pair[0] != pair[1]] == []
