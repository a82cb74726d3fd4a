"""Visible means that a user can see and reach it."""

import pytest

from tests.browser.specs import keys, spec

BUTTON = "<button id=it>Buy</button>"
FULL = "position: fixed; inset: 0"
OVER = "position: absolute; inset: 0"
TALL = "<div style='height: 900px'></div>"
BOX = "display: inline-block; width: 20px; height: 20px; background: teal"

BROKEN = {
    "clear cover": (f"{BUTTON}<div style='{FULL}'></div>", "covered"),
    "clear cover on text": (f"<p id=it>Text</p><div style='{FULL}'></div>", "covered"),
    "solid cover that lets clicks through": (
        f"{BUTTON}<div style='{FULL}; background: #fff; pointer-events: none'></div>",
        "covered",
    ),
    "cover below the fold": (
        f"{TALL}<div style='position: relative'>{BUTTON}<div style='{OVER}'></div></div>",
        "covered",
    ),
    "a pseudo-element": (
        f"<style>body::after {{ content: ''; {FULL} }}</style>{BUTTON}",
        "covered",
    ),
    "a modal": (f"{BUTTON}<dialog id=d>Hi</dialog><script>d.showModal()</script>", "covered"),
    "behind its parent": (
        "<div style='background: red'><p id=it style='position: relative; z-index: -1'>Text</div>",
        "covered",
    ),
    "a bar that the page cannot scroll past": (
        f"{TALL}{BUTTON}<div style='{FULL}; top: 120px; background: red'></div>",
        "covered",
    ),
    "no pointer events": (f"<div style='pointer-events: none'>{BUTTON}</div>", "unclickable"),
    "inert": (f"<div inert>{BUTTON}</div>", "unclickable"),
    "mostly clipped": (f"<div style='height: 6px; overflow: hidden'>{BUTTON}</div>", "clipped"),
    "clipped by a path": (f"<div style='clip-path: path(\"M0 0Z\")'>{BUTTON}</div>", "clipped"),
    "a page that cannot scroll down": (f"<body style='overflow: hidden'>{TALL}{BUTTON}", "hidden"),
    "before the start of a scroll box": (
        f"<div style='overflow: auto'><div style='translate: -900px'>{BUTTON}</div></div>",
        "off-screen",
    ),
    "a lost checkbox": ("<input id=it type=checkbox hidden><label for=it>Agree</label>", "hidden"),
    "a covered frame": (
        f"<iframe srcdoc='{BUTTON}'></iframe><div style='{FULL}'></div>",
        "covered",
    ),
    "a cover in a shadow root": (
        f"{BUTTON}<div><template shadowrootmode=open><div style='{FULL}'></div></template>",
        "covered",
    ),
}
SOUND = {
    "a checkbox under its drawing": f"""<label style='position: relative'>
      <input id=it type=checkbox style='position: absolute; opacity: 0; width: 0; height: 0'>
      <span style='{BOX}'></span></label>""",
    "a checkbox over its drawing": f"""<span style='position: relative; display: inline-flex'>
      <input id=it type=checkbox style='{OVER}; opacity: 0'><span style='{BOX}'></span></span>""",
    "a checkbox with a drawn label": f"""<style>label::before {{ content: ''; {BOX} }}</style>
      <input id=it type=checkbox hidden><label for=it>Agree</label>""",
    "a floating label": f"""<div style='position: relative'><input id=it>
      <label for=it style='{OVER}'>Email</label></div>""",
    "a closed drawer": f"""{BUTTON}<div style='{FULL}; opacity: 0; pointer-events: none;
      background: #000'></div><nav style='{FULL}; translate: 100%; background: #fff'></nav>""",
    "a link stretched over its card": f"""<style>a::after {{ content: ''; {OVER} }}</style>
      <div style='position: relative'><p id=it>Price</p><a href=#>Tea</a></div>""",
    "a caption on a picture": f"""<div style='position: relative'><canvas id=it></canvas>
      <div style='{OVER}; background: #0004'>Sale</div></div>""",
    "under a bar until it is scrolled": f"""<div style='height: 160px'></div>{BUTTON}{TALL}
      <div style='{FULL}; top: 150px; background: red'></div>""",
    "in the scroll box of an app": f"""<body style='overflow: hidden; margin: 0'>
      <main style='height: 100vh; overflow: auto'>{TALL}{BUTTON}</main>""",
    "in a scrolling body": f"""<html style='overflow: hidden; height: 100%'>
      <body style='overflow: auto; height: 100%'>{TALL}{BUTTON}""",
    "in a strip that scrolls sideways": f"""<body style='overflow-x: hidden'>
      <div style='overflow: auto'><div style='margin-left: 900px'>{BUTTON}</div></div>""",
    "a link over two lines": "<p style='width: 99px'>Read all <a id=it href=#>the small</a> print",
    "a disabled button": "<button id=it disabled style='pointer-events: none'>Buy</button>",
    "a tooltip": "<p>Text</p><p id=it style='position: fixed; top: 0; pointer-events: none'>Tip",
    "slotted content": f"<div><template shadowrootmode=open><slot></slot></template>{BUTTON}</div>",
    "a shadow button with a slot": """<div><template shadowrootmode=open>
      <button id=it><slot></slot></button></template>Buy</div>""",
}


@pytest.mark.parametrize("name", BROKEN)
def test_what_is_out_of_reach_fails(visual, tab, name):
    body, check = BROKEN[name]
    tab.goto(f"data:text/html,<!doctype html>{body.replace('#', '%23')}")
    assert keys(visual().check(spec("it"), tab)) == [f"it.{check}"]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_pattern_passes(visual, tab, name):
    tab.goto(f"data:text/html,<!doctype html>{SOUND[name].replace('#', '%23')}")
    checked = {"id": "it", "state": {"checked": True}}
    steps = [{"click": "it", "elements": [checked]}] if "checkbox" in name else []
    assert keys(visual().check(spec("it", steps=steps), tab)) == []
    assert tab.evaluate("scrollY") == 0


def test_the_failure_names_the_cover_and_keeps_its_box(visual, tab):
    tab.set_content(f"{BUTTON}<div class='backdrop fade' style='{FULL}'></div>")
    [finding] = visual().check(spec("it"), tab).report().model_dump(mode="json")["findings"]
    assert finding["problem"] == "is covered by div.backdrop.fade"
    assert "backdrop" not in finding["fix"]
    own, cover = finding["boxes"]
    assert (own["name"], cover["name"], cover["box"]["width"]) == ("it", "div.backdrop.fade", 300)
    assert visual().check(spec({"id": "it", "state": {"covered": True}}), tab).passed
    assert keys(visual().check(spec({"id": "it", "state": {"visible": False}}), tab)) == [
        "it.visible"
    ]


def test_content_that_shows_only_while_it_is_scrolled_to_passes(visual, html):
    page = html(f"""{TALL}<p id=it style='opacity: 0; transition: 2s'>A</p>{TALL}
      <p id=never style='opacity: 0'>B</p><script>new IntersectionObserver(([seen]) =>
      it.style.opacity = +seen.isIntersecting).observe(it)</script>""")
    assert keys(visual().check(spec("it", "never"), page)) == ["never.hidden"]


@pytest.mark.parametrize(
    "start",
    [
        "<body style='overflow: hidden'><div style='height: 900px'></div>",
        "<main style='height: 50px; overflow: hidden'><div style='height: 900px'></div>",
        "<main style='overflow: hidden; display: flex'><div style='flex: 0 0 900px'></div>",
    ],
    ids=["scroll lock", "box", "slide"],
)
def test_a_lazy_page_is_not_scrolled_where_a_user_cannot(visual, html, start):
    page = html(f"<script>onscroll = () => {{}}</script>{start}<button id=it>Buy</button>")
    assert keys(visual().check(spec("it"), page)) == ["it.hidden"]


def test_a_spinner_is_measured_at_rest_and_turns_on_afterwards(visual, tab):
    tab.set_content(f"""<style>@keyframes turn {{ to {{ rotate: 1turn }} }}</style>
      <p id=it style='{BOX}; animation: turn 8s -1s infinite linear'>""")
    assert visual().check(spec({"id": "it", "width": [20, 20]}), tab).passed
    assert tab.evaluate("document.getAnimations().length") == 1
