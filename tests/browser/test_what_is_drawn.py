"""An element counts as Chromium draws it, whatever its own box and style say."""

from tests.browser.specs import SMALL, keys, spec
from ues.browser.drafting import draft_elements
from ues.browser.session import open_page
from ues.browser.settings import BrowserSettings
from ues.browser.site import Site
from ues.visual.spec import Viewport

TEXT = "Total 8"
CUT = "overflow: hidden; white-space: nowrap; width: 15px"
BOXLESS = "style='display: contents'"
FLOAT = "<span style='float: left'>Total 8</span>"
LID = "position: absolute; inset: 0; width: 80px; background: navy"


def on_one_page(cases):
    """Each case has `ID` as its element's id."""
    return "".join(
        f"<section style='position: relative; display: flow-root'>{case.replace('ID', name)}"
        "</section>"
        for name, case in cases.items()
    )


def findings(visual, html, cases, **wanted):
    elements = [{"id": name, **wanted} for name in cases]
    return keys(visual().check(spec(*elements), html(on_one_page(cases))))


def test_what_shows_without_a_box_of_its_own_is_visible(visual, html):
    cases = {
        "words": f"<p id=ID {BOXLESS}>Total 8</p>",
        "children": f"<div id=ID {BOXLESS}><!-- row --><p {BOXLESS}><b>Total 8</b></p></div>",
        "floats": f"<div id=ID>{FLOAT}</div>",
        "bar": "<div id=ID><p style='position: fixed; top: 0; right: 0'>Total 8</p></div>",
        "line": "<svg height=20><path id=ID d='M0 9H99' stroke=red stroke-width=2 /></svg>",
        "popover": """<div style='opacity: 0; clip-path: inset(50%)'><p id=ID popover=manual
          style='margin: auto 0 0 auto'>Total 8</p></div><script>ID.showPopover()</script>""",
    }
    assert findings(visual, html, cases) == []
    gone = findings(visual, html, cases, state={"visible": False})
    assert gone == [f"{name}.visible" for name in cases]


def test_what_has_no_box_and_shows_nothing_is_hidden(visual, html):
    cases = {
        "empty": f"<p id=ID {BOXLESS}> </p>",
        "faded": f"<div style='opacity: 0'><p id=ID {BOXLESS}>Total 8</p></div>",
        "folded": f"<details><summary>More</summary><p id=ID {BOXLESS}>Total 8</p></details>",
        "skipped": f"<div hidden=until-found style='height: 30px'><p id=ID {BOXLESS}>8</p></div>",
        "children": f"<div id=ID {BOXLESS}><p hidden>Total 8</p></div>",
        "collapsed": f"<div id=ID style='height: 0; overflow: hidden'>{FLOAT}</div>",
        "spoken": f"<div id=ID><p style='position: absolute; {CUT}; width: 1px'>Total 8</p></div>",
        "line": "<svg height=20><path id=ID d='M0 9H99' /></svg>",
        "popover": """<p id=ID popover=manual style='opacity: 0'>Total 8</p>
          <script>ID.showPopover()</script>""",
    }
    assert findings(visual, html, cases) == [f"{name}.hidden" for name in cases]


def test_a_cover_counts_by_the_words_under_it(visual, html):
    cases = {
        "words": f"<h3 id=ID>Total 8</h3><div style='{LID}'></div>",
        "boxless": f"<p id=ID {BOXLESS}>Total 8</p><div style='{LID}'></div>",
        "floats": f"<div id=ID>{FLOAT}</div><div style='{LID}'></div>",
        "beside": f"<h3 id=ID>Total 8</h3><div style='{LID}; left: auto'></div>",
        "corner": f"<h3 id=ID>Total 8</h3><div style='{LID}; width: 12px'></div>",
        "tint": f"<h3 id=ID>Total 8</h3><div style='{LID}; opacity: 0.2'></div>",
        "behind": f"<h3 id=ID>Total 8</h3><div style='{LID}; z-index: -1; background: gold'></div>",
    }
    assert findings(visual, html, cases) == ["words.covered", "boxless.covered", "floats.covered"]


def test_a_clear_input_needs_a_parent_that_draws_it(visual, html):
    clear = "<input id=ID type=file style='position: absolute; inset: 0; width: 100%; opacity: 0'>"
    cases = {
        "drawn": f"<div style='position: relative'>Upload{clear}</div>",
        "lost": f"<div style='position: relative; height: 20px'>{clear}</div>",
    }
    assert findings(visual, html, cases) == ["lost.hidden"]


def test_words_that_are_lost_in_part_fail(visual, html):
    cases = {
        "faded": "<p id=ID>Total <b style='opacity: 0'>8</b></p>",
        "sizeless": "<p id=ID>Total <b style='font-size: 0'>8</b></p>",
        "cut": f"<p id=ID style='{CUT}'>Total 8</p>",
        "low": "<p id=ID style='overflow: hidden; height: 8px'>Total 8</p>",
        "tiny": "<p id=ID style='font-size: 2px'>Total 8</p>",
        "shrunk": "<p id=ID style='scale: 0.1'>Total 8</p>",
        "boxless": "<p id=ID style='display: contents; color: white'>Total 8</p>",
    }
    assert findings(visual, html, cases, text=TEXT) == [f"{name}.unreadable" for name in cases]


def test_words_that_are_held_back_on_purpose_pass(visual, html):
    cases = {
        "ellipsis": f"<p id=ID style='{CUT}; text-overflow: ellipsis'>Total 8</p>",
        "scrolled": f"<p id=ID style='{CUT}; overflow: auto'>Total 8</p>",
        "faded": f"<p id=ID style='{CUT}; mask: linear-gradient(90deg, red, #0000)'>Total 8</p>",
        "teaser": """<p id=ID style='width: 9px; height: 2lh; overflow: hidden;
          word-break: break-all'>Total 8</p>""",
        "tooltip": "<p id=ID>Total <b style='position: absolute; opacity: 0'>8</b></p>",
        "hover": "<p id=ID>Total <b style='opacity: 0; transition: 1s'>8</b></p>",
        "action": "<p id=ID>Total <button style='opacity: 0'>8</button></p>",
        "small": "<p id=ID style='font-size: 8px'>Total 8</p>",
        "hyphen": "<p id=ID>To&shy;tal 8</p>",
    }
    assert findings(visual, html, cases, text=TEXT) == []


def test_words_that_a_script_shows_while_they_are_on_the_screen_pass(visual, html):
    far = "<p id={} style='margin: 900px 0'>Total <b style='opacity: 0'>8</b></p>"
    page = html(f"""{far.format("seen")}{far.format("never")}<script>new IntersectionObserver(
      ([one]) => seen.lastChild.style.opacity = +one.isIntersecting).observe(seen)</script>""")
    wanted = [{"id": name, "text": TEXT} for name in ("seen", "never")]
    assert keys(visual().check(spec(*wanted), page)) == ["never.unreadable"]


def test_soft_hyphens_count_in_neither_the_page_nor_the_spec(visual, html):
    page = html("<p>Sub&shy;total</p><p>Discount</p>")
    texts = {"sum": "Subtotal", "less": "Dis\N{SOFT HYPHEN}count"}
    wanted = [{"id": name, "findBy": "text", "text": text} for name, text in texts.items()]
    assert keys(visual().check(spec(*wanted), page)) == []


def test_a_value_must_stand_out_from_its_field(visual, html):
    cases = {
        "white": "<input id=ID value=8 style='color: white'>",
        "plain": "<input id=ID value=8>",
        "disabled": "<input id=ID value=8 disabled>",
        "dark": "<input id=ID value=8 style='color-scheme: dark'>",
        "editor": "<textarea id=ID style='color: transparent'>8</textarea>",
    }
    assert findings(visual, html, cases, value="8") == ["white.unreadable"]


def test_the_fallback_text_of_a_bar_is_not_missed(visual, html):
    cases = {
        tag: f"<{tag} id=ID aria-label=Done max=9 value=8>8 of 9</{tag}>"
        for tag in ("progress", "meter")
    }
    assert findings(visual, html, cases, name="Done") == []


def test_black_text_is_lost_on_the_canvas_of_a_dark_scheme(visual, html):
    page = html("""<meta name=color-scheme content='light dark'>
      <p id=black style='color: black'>Total 8</p><p id=plain>Total 8</p>""")
    wanted = [{"id": name, "text": TEXT} for name in ("black", "plain")]
    assert keys(visual().check(spec(*wanted), page)) == []
    assert keys(visual().check(spec(*wanted, colorScheme="dark"), page)) == ["black.unreadable"]


def test_a_draft_keeps_such_elements_and_passes(visual, real_browser, html):
    cases = {
        "cut": f"<h3 id=ID style='{CUT}'>Total 8</h3>",
        "faded": "<h3 id=ID>Total <b style='opacity: 0'>8</b></h3>",
        "boxless": f"<h3 id=ID {BOXLESS}>Total 8</h3>",
        "floats": f"<nav id=ID role=navigation>{FLOAT}</nav>",
    }
    page = html(on_one_page(cases))
    with open_page(real_browser, Site.of(page), Viewport(**SMALL), BrowserSettings()) as session:
        drafted = draft_elements(session).elements
    assert {one["id"] for one in drafted} >= cases.keys()
    visual(update=True).verify(spec(*drafted, pixels=True), page)
    visual().verify(spec(*drafted, pixels=True), page)
    label = {"id": "cut", "name": TEXT}
    assert keys(visual().check(spec(label), page)) == ["cut.unreadable"]
