"""The page in real Chromium, judged by our own visual checks."""

from contextlib import ExitStack
from pathlib import PurePosixPath

import pytest

from ues import UesError, compare_images
from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.browser.visual import Visual
from ues.evals.report.html import to_html
from ues.settings import Project
from ues.visual.baselines import Baselines

SCREENS = {"viewports": ["mobile", "desktop"]}


@pytest.fixture(scope="module")
def browser(require):
    with ExitStack() as stack:
        try:
            yield stack.enter_context(chromium(BrowserSettings()))
        except UesError as error:
            require(False, str(error))


@pytest.fixture
def visual(browser, tmp_path):
    baselines = Baselines(Project(tmp_path), PurePosixPath("test"))
    return Visual(baselines, lambda: browser, BrowserSettings())


@pytest.fixture
def open_page(browser):
    """Opens a file with no network, and fails if it asks for anything or logs anything."""
    complaints = []
    with browser.new_context(offline=True) as context:

        def open_file(file):
            page = context.new_page()
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", complaints.append)
            page.on("request", lambda it: it.url == file.as_uri() or complaints.append(it.url))
            page.goto(file.as_uri())
            return page

        yield open_file
    assert complaints == []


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
    assert page.locator(".case pre").first.text_content() == hostile
    assert page.locator(".calls li").first.text_content() == f"{hostile}failed{hostile}"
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


def test_the_slider_moves_from_actual_to_expected_by_keyboard(real_run, open_page):
    page = open_page(real_run / "r.html")
    canvas, shots = page.locator(".stage > svg"), {}
    for key in ("Home", "End"):
        page.get_by_role("slider").press(key)
        shots[key] = canvas.screenshot()
    changed = compare_images(shots["Home"], shots["End"], threshold=16)
    origin, outline = canvas.bounding_box(), page.locator(".stage .box").first.bounding_box()
    x, y = outline["x"] - origin["x"], outline["y"] - origin["y"]
    box = changed.bounds._make([x, y, outline["width"], outline["height"]])
    outside = compare_images(shots["Home"], shots["End"], threshold=16, ignore=[box])
    assert changed.different_pixels - outside.different_pixels > 100
    captions = page.locator(".thumbnails figcaption").all_text_contents()
    assert [caption.partition(":")[0] for caption in captions] == [
        "expected",
        "actual",
        "diff",
        "buy.x",
    ]
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")


def test_ten_thousand_cases_are_searched_filtered_and_paged_by_keyboard(
    make_runs, make_summary, page_of, open_page
):
    calls = {"evidence": {"toolCalls": [{"name": "Bash", "arguments": "rm Needle", "ok": True}]}}
    runs = [make_runs(f"t{n}", "P" if n % 100 else "F") for n in range(9999)]
    page = open_page(page_of(make_summary("s.json", *runs, make_runs("z", fields=calls))))
    count, rows = page.locator("#count"), page.locator(".case")
    assert count.text_content() == "10,000 of 10,000 match; the first 50 are listed"
    page.get_by_role("button", name="100 failed").press("Enter")
    page.get_by_role("button", name="Show more").press("Enter")
    assert (count.text_content(), rows.count()) == ("100 of 10,000 match", 100)
    page.keyboard.press("Enter")
    assert rows.nth(50).get_attribute("open") is not None
    page.get_by_label("Outcome").select_option("all")
    page.keyboard.type("/needle bash")
    assert count.text_content() == "1 of 10,000 match"
    assert page.locator(".calls code").text_content() == "rm Needle"
