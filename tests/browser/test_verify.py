"""Specs, steps, layout and screenshots in a real browser."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from tests.browser.specs import SMALL, keys, spec
from ues import UesError, bundled, compare_images
from ues.browser.drafting import draft_elements
from ues.browser.inspection import inspect_page
from ues.browser.screenshots import Screenshotter
from ues.browser.session import open_page
from ues.browser.settings import BrowserSettings
from ues.browser.settling import Settler
from ues.browser.site import Site
from ues.visual.spec import Viewport

PAGES = bundled.FIXTURES / "pages"


def settled_shot(page):
    settler = Settler.of(page, 5000)
    settler.settle()
    return Screenshotter(page, settler).stable().png


def test_semantics_are_what_the_browser_computes(visual, tab):
    tab.set_content("""<span id=l>Ship <b>now</b></span>
      <input type=checkbox aria-labelledby=l checked required><input id=level type=range>
      <input id=pin type=password value=1234><img data-testid=logo alt=Logo>
      <fieldset disabled><button id=off>Off</button></fieldset><div id=host></div>
      <div style="height: 0; overflow: hidden"><p id=folded>Folded</p></div><p class=a>1<p class=a>2
      <script>host.attachShadow({mode: "open"}).innerHTML = "<button>Inner</button>"</script>""")
    verification = visual().check(
        spec(
            {
                "id": "ship",
                "role": "checkbox",
                "name": "Ship now",
                "state": {"checked": True, "required": True},
            },
            {"id": "level", "role": "slider"},
            {"id": "pin", "value": "••••"},
            {"id": "logo", "role": "img", "name": "Logo"},
            {"id": "off", "state": {"disabled": True}},
            {"id": "inner", "role": "button", "name": "Inner"},
            {"id": "folded"},
            {"id": "several", "selector": ".a"},
            {"id": "host", "selector": ".none"},
            steps=[{"click": "inner", "elements": [{"id": "inner", "state": {"focused": True}}]}],
        ),
        tab,
    )
    faults = ["logo.request", "folded.hidden", "several.ambiguous", "host.missing"]
    assert keys(verification) == faults


def test_each_step_leaves_a_receipt_without_what_was_typed(visual):
    receipt = (
        visual(update=True)
        .verify(PAGES / "shop.flow.json", PAGES / "shop.html")
        .report()
        .model_dump(mode="json")
    )
    actions = [checkpoint["action"] for checkpoint in receipt["checkpoints"][1:]]
    assert [(action["kind"], action["done"], action["focus"]) for action in actions] == [
        ("click", True, "#menu"),
        ("type", True, "#email"),
        ("press", True, "#buy"),
        ("hover", True, "#buy"),
    ]
    assert "tea@" not in json.dumps(receipt)
    assert receipt["layers"]["pixels"] is None, "a baseline that was just written proves nothing"
    again = visual().verify(PAGES / "shop.flow.json", PAGES / "shop.html")
    assert again.layers()["pixels"] == "PASS"


def test_a_step_waits_for_the_next_page(visual, html):
    html(
        "<script>setTimeout(() => document.write('<h1 id=done>Done</h1>'), 300)</script>",
        "next.html",
    )
    flow = spec({"id": "go"}, steps=[{"click": "go", "elements": [{"id": "done"}]}], waitMs=5000)
    assert visual().verify(flow, html("<a id=go href=next.html>Go</a>")).passed


def test_a_step_that_cannot_be_done_fails_and_stops_the_rest(visual, tab):
    tab.set_content("<input id=off disabled><button id=go>Go</button>")
    for target in ("off", "go"):
        steps = [{"type": "x", "into": target}, {"click": "go"}]
        verification = visual().check(spec({"id": "off"}, {"id": "go"}, steps=steps), tab)
        assert keys(verification) == [f"step-1/{target}.type", "step-2/go.skipped"]


def test_an_update_accepts_no_page_that_fails_its_spec(visual, tab, tmp_path):
    tab.set_content("<p>Nothing")
    verification = visual(update=True).check(spec({"id": "buy"}, pixels=True), tab)
    assert keys(verification) == ["pixels.baseline", "buy.missing"]
    assert not (tmp_path / "baselines").exists()
    assert keys(visual().check(spec(), tab)) == ["spec.empty"]


def test_what_cannot_be_judged_is_an_error(visual, serve):
    stuck = "<script>onload = () => setTimeout(() => { for (;;); })</script>"
    home = serve({"/gone": (404, "<p id=there>"), "/stuck": (200, stuck)})
    with pytest.raises(UesError, match="status 404"):
        visual().check(spec({"id": "there"}), f"{home.url}/gone")
    closed = serve()
    closed.shutdown()
    closed.server_close()
    with pytest.raises(UesError, match="start its server"):
        visual().check(spec({"id": "there"}), closed.url)
    with pytest.raises(UesError, match=r'"p]" is not a valid CSS selector'):
        visual().check(spec({"id": "a", "selector": "p]"}), home.url)
    with pytest.raises(UesError, match=r"did not answer|Timeout"):
        visual(timeout_ms=1000).check(spec({"id": "there"}, waitMs=500), f"{home.url}/stuck")


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        (f"<p>{'w' * 80}", ["viewport-overflow"]),
        (
            "<body style='overflow-x: hidden'><canvas width=900 height=9>",
            ["viewport-overflow"],
        ),
        (
            f"<div style='height: 30px; overflow: hidden'><p style='margin: 0'>{'word ' * 80}",
            ["clipped-text"],
        ),
        (f"<p style='height: 10px'>{'word ' * 30}<p>Next", ["element-overlap"]),
        ("<nav><a href=#>Home</a></nav>", ["small-touch-target"]),
        (f"<canvas style='float: left' width=99></canvas><p>{'word ' * 80}", []),
        (
            f"<p style='line-height: 1; overflow: hidden'>{'<b>Jog</b> <a href=#>by it</a> ' * 30}",
            [],
        ),
        ("<label style='display: block; height: 44px'><input type=checkbox> Agree</label>", []),
        (
            f"<p>{'word ' * 900}<div style='position: fixed; bottom: 0; width: 50%'>{'bar ' * 20}",
            [],
        ),
        (
            f"<pre style='overflow: auto'>{'code ' * 80}</pre>"
            f"<details><summary style='height: 44px'>More</summary>{'w' * 80}",
            [],
        ),
    ],
    ids=range(10),
)
def test_layout_faults_and_their_near_misses(visual, tab, body, kinds):
    tab.set_content(f"<!doctype html>{body}")
    matrix = spec({"id": "all", "selector": "body"}, responsive={"viewports": ["mobile"]})
    assert [finding.check for finding in visual().check(matrix, tab).findings] == kinds
    assert tab.viewport_size == SMALL


def test_evidence_is_a_tenth_of_the_snapshot_of_a_large_page(real_browser):
    with open_page(
        real_browser, Site.of(PAGES / "catalogue.html"), Viewport(), BrowserSettings()
    ) as opened:
        snapshot = opened.page.locator("body").aria_snapshot()
        assert 10 * len(
            json.dumps(inspect_page(opened).report().model_dump(mode="json"), indent=2)
        ) <= len(snapshot)
        found = (
            inspect_page(opened, target="add steel TRAY 399")
            .report()
            .model_dump(mode="json")["elements"]
        )
    assert [element["name"] for element in found] == ["Add Steel tray 399"]


def test_a_draft_passes_on_its_page_and_fails_on_a_changed_one(visual, real_browser):
    with open_page(
        real_browser, Site.of(PAGES / "shop.html"), Viewport(), BrowserSettings()
    ) as opened:
        draft = {"elements": draft_elements(opened).elements} | {"pixels": False, "waitMs": 0}
    assert [element["id"] for element in draft["elements"]] == [
        "heading-kettle-shop",
        "menu",
        "photo",
        "text-email",
        "email",
        "buy",
        "save",
    ]
    assert visual().check(draft, PAGES / "shop.html").passed
    assert keys(visual().check(draft, f"{PAGES}/shop.html?shifted")) == ["buy.x"]


BLOCKS = """<style>div {{ height: 50px }} @keyframes spin {{ to {{ rotate: 1turn }} }}</style>
<div id=clock>{clock}</div><div id=card style="background: {colour}"></div>
<div style="width: 50px; background: teal; animation: spin 1s infinite"></div><input>"""


def test_masks_animations_and_the_caret_do_not_fail_a_page_and_a_change_does(visual, tab):
    def check(run, **content):
        tab.set_content(BLOCKS.format(**content))
        tab.focus("input")
        run.assert_matches(tab, masks=["#clock"])

    check(visual(update=True), clock="12:00", colour="navy")
    check(visual(), clock="12:01", colour="navy")
    with pytest.raises(AssertionError, match=r"region 1: 284x50 at 8,58, 14,200 pixels, on card\n"):
        check(visual(), clock="12:01", colour="maroon")


@pytest.mark.parametrize("whole", [False, True])
def test_a_change_below_the_fold_is_tied_to_its_element_on_a_dense_screen(
    visual, real_browser, whole
):
    body = (
        "<div style='height: 900px'></div><main><p>Text</p>"
        "<p id=dot style='width: 9px; height: 9px; background: {}'></main>"
    )
    with real_browser.new_page(viewport=SMALL, device_scale_factor=2) as tab:
        subject = tab if whole else tab.locator("main")
        tab.set_content(body.format("red"))
        visual(update=True).assert_matches(subject, full_page=whole)
        tab.set_content(body.format("blue"))
        with pytest.raises(AssertionError, match=r"324 pixels, on dot\n"):
            visual().assert_matches(subject, full_page=whole)
        assert tab.evaluate("devicePixelRatio") == 2


def test_a_page_that_never_settles_gets_no_baseline(visual, tab, tmp_path):
    tab.goto("about:blank")
    tab.set_content(
        "<p id=n></p><script>setInterval(() => n.textContent = performance.now(), 1)</script>"
    )
    with pytest.raises(UesError, match="did not settle: the text in #n keeps changing"):
        visual(update=True, timeout_ms=2500).assert_matches(tab)
    tab.goto("about:blank")
    assert not (tmp_path / "baselines").exists()


def test_the_quick_capture_has_the_pixels_of_playwrights(tab):
    tab.goto((PAGES / "catalogue.html").as_uri())
    tab.evaluate("scrollTo(0, 500)")
    quick, usual = settled_shot(tab), tab.screenshot()
    assert quick != usual
    assert compare_images(quick, usual, threshold=0).passed


def test_a_transition_is_ended_before_the_first_shot(tab):
    tab.set_content("<body style='transition: background 60s 60s; background: white'>")
    tab.evaluate(
        "getComputedStyle(document.body).background; document.body.style.background = 'black'"
    )
    assert np.asarray(Image.open(io.BytesIO(settled_shot(tab))).convert("RGB")).max() == 0


def test_the_reused_tab_remembers_nothing(visual, serve):
    page = """<body><script>
      document.write([localStorage.a, sessionStorage.a, document.cookie, name].join("|"));
      localStorage.a = sessionStorage.a = name = "seen"; document.cookie = "a=seen";
      onpagehide = () => localStorage.a = sessionStorage.a = "left"</script>"""
    home = serve({"/": (200, page)})
    visual(update=True).assert_matches(home.url, viewport=(300, 200))
    visual().assert_matches(home.url, viewport=(300, 200))
    home.routes["/"] = (200, "Changed")
    with pytest.raises(AssertionError, match=r"pixels\.changed"):
        visual().assert_matches(home.url, viewport=(300, 200))


@pytest.mark.parametrize("away", ["translateX(100%)", "translateY(100%)"])
def test_a_drawer_that_is_parked_off_the_screen_is_hidden(visual, html, away):
    page = html(f"""<button id=open onclick="drawer.style.transform = 'none'">Open</button>
    <nav id=drawer style="position: fixed; inset: 0; overflow: auto; transform: {away}">
    <p id=first>First<p id=last style="margin-top: 3000px">Last</nav>""")
    links = [{"id": "first"}, {"id": "last"}]
    steps = [{"click": "open", "elements": links}]
    spec = {"elements": [{"id": "open"}, *links], "steps": steps, "pixels": False, "waitMs": 0}
    findings = visual().check(spec, page).findings
    assert [finding.key for finding in findings] == ["first.hidden", "last.hidden"]


def test_a_page_that_fails_a_later_step_gives_no_baseline(visual, html, tmp_path):
    steps = [{"click": "a", "elements": [{"id": "a", "text": "Saved"}]}]
    spec = {"elements": [{"id": "a"}], "steps": steps, "waitMs": 0}
    verification = visual(update=True).check(spec, html("<button id=a>Save</button>"))
    assert (verification.passed, "wrote" in verification.describe()) == (False, False)
    assert not (tmp_path / "baselines").exists()


CUT_AWAY = [
    "clip-path: inset(50%)",
    "clip-path: inset(0 0 calc(100% - 10px) round 4px)",
    "clip-path: xywh(0 0 0 0)",
    "clip-path: circle(0)",
    "clip-path: ellipse(50% 0% at 10px 10px)",
    "clip-path: polygon(evenodd, 0 0, 100% 0, 100% 10px, 0 10%)",
    "clip-path: inset(0 0 90px); scale: 0.5",
    "clip-path: inset(50%); overflow: auto",
    "position: absolute; clip: rect(0, auto, 10px, 0)",
    "contain: paint; height: 10px",
    "filter: blur(1px) opacity(0)",
]
STILL_SHOWN = [
    "clip-path: inset(0 round 50%)",
    "clip-path: inset(-100px); height: 0",
    "clip-path: inset(0 0 70px); scale: 0.5",
    "clip-path: circle(50px at 0 0)",
    "clip-path: polygon(0 0, 100% 0, min(50%, 40px) 100%)",
    "clip-path: inset(0); overflow: auto; height: 10px",
    "clip: rect(0, 0, 0, 0)",
    "filter: opacity(0.5)",
]


def test_an_element_that_is_wholly_cut_away_is_hidden(visual, tab):
    box = "<div style='height: 100px; {}'><p id='{}' style='margin: 0; translate: 0 20px'>x</div>"
    styles = CUT_AWAY + STILL_SHOWN
    tab.set_content("".join(box.format(style, style) for style in styles))
    found = visual().check(spec(*({"id": style} for style in styles)), tab)
    assert keys(found) == [f"{style}.hidden" for style in CUT_AWAY]


def test_an_app_is_drafted_accepted_and_laid_out_once_its_data_has_come(
    visual, real_browser, serve
):
    app = """<h1>Shop</h1><main id=main>Loading</main><script>
      setTimeout(async () => main.innerHTML = await (await fetch("/data")).text(), 300)</script>"""
    home = serve({"/": (200, app), "/data": (200, "<button>Buy</button>")})
    with open_page(real_browser, Site.of(home.url), Viewport(**SMALL), BrowserSettings()) as opened:
        draft = {"elements": draft_elements(opened).elements}
    assert [element["name"] for element in draft["elements"]] == ["Shop", "Buy"]
    visual(update=True).assert_matches(home.url, viewport=(300, 200))
    visual().assert_matches(home.url, viewport=(300, 200))
    matrix = spec(draft["elements"][0], responsive={"viewports": ["mobile"]})
    assert [one.check for one in visual().check(matrix, home.url).findings] == [
        "small-touch-target"
    ]
    home.routes["/data"] = (200, "Sold out")
    with pytest.raises(AssertionError, match=r"pixels\.changed"):
        visual().assert_matches(home.url, viewport=(300, 200))


def test_a_changed_region_goes_by_the_name_that_the_spec_gives_its_element(visual, tab):
    wanted = spec({"id": "buy", "role": "button", "name": "Buy"}, pixels=True)
    tab.set_content("<button>Buy</button>")
    visual(update=True).verify(wanted, tab)
    tab.set_content("<button style='color: red'>Buy</button>")
    with pytest.raises(AssertionError, match="pixels, on buy\n"):
        visual().verify(wanted, tab)
