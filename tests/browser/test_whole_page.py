"""What lies below the fold, in a frame or in a shadow root counts like the rest."""

import pytest

from tests.browser.specs import SMALL, keys, spec
from ues.browser.drafting import draft_elements
from ues.browser.pixel_check import WHOLE_PAGE
from ues.browser.session import open_page
from ues.browser.settings import BrowserSettings
from ues.browser.site import Site
from ues.visual.png import unstamped
from ues.visual.spec import Viewport

TALL = "<div style='height: 900px'></div>"


def drafted(browser, page, **settings):
    with open_page(
        browser, Site.of(page), Viewport(**SMALL), BrowserSettings(**settings)
    ) as opened:
        return spec(*draft_elements(opened).elements)


@pytest.mark.parametrize(
    "start", ["", "<body style='overflow: hidden'><main style='height: 90vh; overflow: auto'>"]
)
def test_an_element_below_the_fold_has_its_pixels_checked(visual, html, start):
    body = f"{start}<h1 id=h>Shop</h1>{TALL}<p id=it style='color: {{}}'>Total</p>{TALL}"
    wanted = spec("h", "it", pixels=True)
    assert visual(update=True).check(wanted, html(body.format("red"))).passed
    assert visual().check(wanted, html(body.format("red"))).passed
    with pytest.raises(AssertionError, match=r"(?s)screen-2/pixels\.changed.*pixels, on it"):
        visual().verify(wanted, html(body.format("blue")))


def test_a_virtual_list_does_not_use_up_the_screens(visual, html):
    body = f"""<div id=list style='height: 60px; overflow: auto; overflow-anchor: none'>
      <div id=rows style='height: 9999px; box-sizing: border-box'></div></div>
      {TALL}<p id=it style='color: {{}}'>Total</p><script>
      (list.onscroll = () => (rows.style.paddingTop = `${{{{list.scrollTop}}}}px`,
        rows.innerHTML = "<div style='height: 40px'>Row</div>".repeat(3)))()</script>"""
    wanted = spec({"id": "row", "selector": "#rows > :last-child"}, "it", pixels=True)
    assert keys(visual(update=True).check(wanted, html(body.format("red")))) == []
    assert keys(visual().check(wanted, html(body.format("blue")))) == ["screen-3/pixels.changed"]


def test_a_lost_screen_fails_unless_the_baseline_is_from_before_they_were_kept(visual, html):
    wanted, page = spec("it", pixels=True), html(f"{TALL}<p id=it>Total")
    visual(update=True).check(wanted, page)
    second, first = sorted(visual().baselines.kept(), reverse=True)
    second.unlink()
    assert keys(visual().check(wanted, page)) == ["screen-2/pixels.baseline"]
    first.write_bytes(unstamped(first.read_bytes(), WHOLE_PAGE))
    old = visual().check(wanted, page)
    assert (old.passed, "only the first screen" in old.describe()) == (True, True)


def test_lazy_content_is_drafted_with_its_text_and_an_endless_feed_ends(visual, real_browser, html):
    feed = f"""<h1>Shop</h1>{TALL}<div id=list></div><div id=end style='height: 1px'></div><script>
      new IntersectionObserver(([seen]) => seen.isIntersecting && setTimeout(() =>
        list.innerHTML += `{{}}<p>Total: {{}}</p><button>Add</button>{TALL}`, 50)
      ).observe(end)</script>"""
    draft = drafted(real_browser, html(feed.format("", 12)))
    assert draft["elements"][1] == {
        "id": "text-total-12",
        "findBy": "text",
        "text": "Total: 12",
        "nth": 1,
    }
    assert keys(visual().check(draft, html(feed.format("<div></div>", 12)))) == []
    assert "text-total-12.missing" in keys(visual().check(draft, html(feed.format("", "NaN"))))


def test_a_position_can_be_relative_to_the_viewport(visual, html):
    body = f"<body style='margin: 0'><p id=h style='margin: 0; position: {{}}; top: 0'>Shop{TALL}"
    bars = [
        {"id": "h", "y": 0, "relativeTo": "viewport"},
        {"id": "h", "y": 0, "relativeTo": "page"},
    ]
    steps = [{"scroll": 300, "elements": [bar]} for bar in bars]
    assert keys(visual().check(spec("h", steps=steps), html(body.format("sticky")))) == [
        "step-2/h.y"
    ]
    assert keys(visual().check(spec("h", steps=steps), html(body.format("static")))) == [
        "step-1/h.y"
    ]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"], ids=["same site", "other site"])
def test_a_frame_counts_in_every_layer(visual, real_browser, serve, host):
    form = """<body style='margin: 0'><button id=pay style='{}' onclick="this.innerText = 'Paid'"
      >Pay</button><p class=clock>{}</p><input id=card><div><template shadowrootmode=open>
      <p>Secure</p></template></div>"""
    inner = serve({"/": (200, form.format("", 1))})
    origin = inner.url.replace("127.0.0.1", host)
    home = serve(
        {"/": (200, f"<iframe id=f style='margin: 0 12px; width: 250px' src={origin}></iframe>")}
    )
    draft = drafted(real_browser, home.url, allow_origins=[origin])
    assert [(one.get("text"), one.get("x")) for one in draft["elements"]] == [
        ("Pay", 22),
        ("1", None),
        (None, 22),
        ("Secure", None),
    ]
    steps = [
        {"type": "4242", "into": "card", "elements": [{"id": "card", "value": "4242"}]},
        {"click": "pay", "elements": [{"id": "pay", "text": "Paid"}]},
    ]
    pay = {"id": "pay", "selector": "#f >>> button", "role": "button", "x": 22}
    wanted = spec(pay, "card", steps=steps, pixels={"masks": [".clock"]})
    assert keys(visual(update=True, allow_origins=[origin]).check(wanted, home.url)) == []
    inner.routes["/"] = (200, form.format("", 2))
    assert keys(visual(allow_origins=[origin]).check(wanted, home.url)) == []
    inner.routes["/"] = (200, form.format("color: red", 1))
    with pytest.raises(AssertionError, match="pixels, on pay"):
        visual(allow_origins=[origin]).verify(wanted, home.url)
    matrix = spec("pay", responsive={"viewports": ["mobile"]})
    found = visual(allow_origins=[origin]).check(matrix, home.url)
    assert keys(found) == ["mobile/pay.small-touch-target"]


def test_what_has_no_name_in_a_shadow_root_is_drafted_and_can_be_used(visual, real_browser, html):
    page = html("<div><template shadowrootmode=open><input><input></template><input></div>")
    draft = drafted(real_browser, page)
    first, second = (one["id"] for one in draft["elements"])
    values = [{"id": first, "value": "a"}, {"id": second, "value": ""}]
    steps = [{"type": "a", "into": first, "elements": values}]
    assert keys(visual().check(draft | {"steps": steps}, page)) == []
