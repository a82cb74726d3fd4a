"""Pages that a user would call broken, though each element of the spec is in its place."""

import json
import re
import socket
from base64 import b64encode
from hashlib import sha256
from html import escape

import pytest

from tests.browser.specs import SMALL, keys
from ues import UesError
from ues.browser.drafting import draft_elements
from ues.browser.session import open_page
from ues.browser.settings import BrowserSettings
from ues.browser.settling import Settler
from ues.browser.site import Site
from ues.visual.spec import Viewport

TOTAL = {"id": "total", "text": "Total 8"}
PAGE = "<!doctype html><p id=total>Total 8</p>"
WRONG_DIGEST = f"sha256-{'A' * 43}="
ROUTES = {
    **dict.fromkeys(["/gone", "/js/1.js", "/js/2.js", "/insights/script.js"], (404, "Gone")),
    "/down": (500, "Down"),
    "/guest": (401, "{}"),
    "/invalid": (422, "{}"),
    "/script": (200, "void 0"),
    "/a.js": (200, "void 0", {"Content-Type": "text/javascript"}),
    "/a.css": (200, "p {}", {"Content-Type": "text/css; charset=utf-8"}),
    "/plain": (200, "/**/", {"Content-Type": "text/plain"}),
    "/strict": (200, "/**/", {"Content-Type": "text/plain", "X-Content-Type-Options": "nosniff"}),
    "/quirks": (200, "<link rel=stylesheet href=/plain?quirks>"),
    "/shared": (200, "{}", {"Access-Control-Allow-Origin": "*"}),
}


def spec(*elements, **more):
    return {"elements": [*elements], "pixels": False, "waitMs": 0, "viewport": SMALL, **more}


@pytest.fixture
def app(serve):
    return lambda body: serve({"/": (200, PAGE + body), **ROUTES}).url


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("<link rel=stylesheet href=/gone>", "/gone failed: status 404"),
        ("<script src=/gone></script>", "/gone failed: status 404"),
        ("<script type=module>import '/gone'</script>", "/gone failed: status 404"),
        ("<script async src=/gone></script>", "/gone failed: status 404"),
        ("<script defer src=/js/1.js></script>", "/js/1.js failed: status 404"),
        ("<script async src=/js/1.js></script><script async src=/js/2.js></script>", "status 404"),
        ("<link rel=stylesheet href=/index>", "the answer is HTML, and no stylesheet"),
        ("<script type=module src=/index></script>", "the answer is HTML, and no script"),
        ("<script>fetch('/down')</script>", "/down failed: status 500"),
        ("<script>fetch('/gone')</script>", "/gone failed: status 404"),
        ("<script>fetch('/down', {method: 'POST'})</script>", "/down failed: status 500"),
        ("<script>fetch('/invalid')</script>", "/invalid failed: status 422"),
    ],
)
def test_a_page_that_lacks_a_part_fails_and_gives_no_baseline(visual, app, tmp_path, body, said):
    found = visual(update=True).check(spec(TOTAL, pixels=True), app(body))
    assert keys(found) == ["page.request"]
    assert said in found.describe()
    assert not (tmp_path / "baselines").exists()


def test_an_add_on_that_only_the_live_site_serves_fails_nothing(visual, app):
    home = app("<script src=/a.js></script><script async src=/insights/script.js></script>")
    assert keys(visual(update=True).check(spec(TOTAL, pixels=True), home)) == []


def test_an_api_that_is_not_running_fails_the_page(visual, app):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        api = f"http://127.0.0.1:{closed.getsockname()[1]}"
        home = app(f"<script>fetch('{api}/orders').catch(() => {{}})</script>")
        assert keys(visual(allow_origins=[api]).check(spec(TOTAL), home)) == ["page.request"]


def test_a_part_that_the_browser_refuses_fails_the_page(visual, app):
    api = app("")
    policy = "<meta http-equiv=Content-Security-Policy content=\"style-src 'none'\">"
    home = app(f"""<script src=/a.js integrity={WRONG_DIGEST}></script>
      <link rel=stylesheet href=/a.css integrity={WRONG_DIGEST}>
      <script src={api}/a.js integrity={WRONG_DIGEST}></script>
      <link rel=stylesheet href=/plain><script src=/strict></script>
      <script type=module src=/script></script>
      <script>fetch("{api}/guest").catch(() => {{}})</script>
      <iframe srcdoc="{escape(policy)}<link rel=stylesheet href={api}/a.css>"></iframe>""")
    found = visual(allow_origins=[api]).check(spec(TOTAL), home)
    assert keys(found) == ["page.request"]
    assert dict(re.findall(r"GET (\S+) failed: (.*)", found.describe())) == {
        f"{home}/a.js": "its integrity value is wrong",
        f"{home}/a.css": "its integrity value is wrong",
        f"{api}/a.js": "its integrity needs CORS",
        f"{home}/plain": "its type is wrong",
        f"{home}/strict": "its type is wrong",
        f"{home}/script": "its type is wrong",
        f"{api}/guest": "it is blocked by CORS",
        f"{api}/a.css": "it is blocked by the Content Security Policy",
    }


def test_a_part_that_the_browser_uses_passes(visual, app):
    api = app("")
    digest = b64encode(sha256(b"p {}").digest()).decode()
    home = app(f"""<link rel=stylesheet href=/a.css integrity=sha256-{digest}>
      <script src=/plain></script><script>fetch("{api}/shared")</script>
      <link rel=stylesheet href=/mocked><iframe src=/quirks></iframe>
      <script>fetch("{api}/guest").catch(() => fetch("{api}/guest", {{mode: "no-cors"}}))
      </script>""")
    wanted = spec(TOTAL, mocks=[{"url": "/mocked", "body": "p {}"}])
    visual(allow_origins=[api]).verify(wanted, home)


def test_failures_that_are_meant_pass(visual, app):
    home = app("""<script src=/script></script><script>
      for (const path of ["/guest", "/mocked", "/down"]) fetch(path)
      for (const path of ["/invalid", "/gone"]) fetch(path, {method: "POST"})</script>""")
    wanted = spec(TOTAL, mocks=[{"url": "/mocked", "status": 500}])
    assert keys(visual().check(wanted, home, background_requests=["/down"])) == []
    assert keys(visual(allow_page_errors=["/down"]).check(wanted, home)) == []


@pytest.mark.parametrize(("path", "found"), [("/gone", ["step-1/page.request"]), ("/invalid", [])])
def test_a_sent_form_may_be_refused_but_its_address_must_exist(visual, app, path, found):
    home = app(f"<form method=post action={path}><button id=send>Send</button></form>")
    assert keys(visual().check(spec({"id": "send"}, steps=[{"click": "send"}]), home)) == found


def test_an_error_page_fails_after_a_click_and_on_an_open_page(visual, app, real_browser):
    home = app("<a id=link href=/gone>On</a>")
    flow = spec({"id": "link"}, steps=[{"click": "link"}])
    assert keys(visual().check(flow, home)) == ["step-1/page.request"]
    with real_browser.new_page(viewport=SMALL) as page:
        Settler.of(page, 30_000)
        page.goto(f"{home}/down")
        for _ in range(2):
            with pytest.raises(AssertionError, match="/down failed: status 500"):
                visual(update=True).assert_matches(page)
        page.goto(home)
        visual(update=True).assert_matches(page)


def test_a_missing_picture_or_a_blank_page_is_no_baseline(visual, app, html, tmp_path):
    home = app("<img class=avatar src=/gone width=40 height=40>")
    with pytest.raises(AssertionError, match="/gone failed: status 404"):
        visual(update=True).assert_matches(home)
    with pytest.raises(AssertionError, match=r"page\.blank"):
        visual(update=True).assert_matches(html("<div id=root style='height: 90vh'></div>"))
    assert not (tmp_path / "baselines").exists()
    with pytest.warns(UserWarning, match="status 404"):
        visual(update=True).assert_matches(home, masks=[".avatar"])


def test_an_expired_login_gives_no_baseline_or_draft(visual, serve, real_browser, tmp_path):
    routes = {"/orders": (302, "/login?next=/orders"), "/": (302, "/authors")}
    home = serve(routes | {"/login": (200, PAGE), "/authors": (200, PAGE)}).url
    (login := tmp_path / "login.json").write_text(json.dumps({"cookies": []}))
    run = visual(update=True, storage_state=login)
    assert keys(run.check(spec(TOTAL, pixels=True), f"{home}/orders")) == ["page.login"]
    assert not (tmp_path / "baselines").exists()
    assert [keys(run.check(spec(TOTAL), home + path)) for path in ("/", "/login")] == [[], []]
    site, settings = Site.of(f"{home}/orders"), BrowserSettings(storage_state=login)
    with (
        open_page(real_browser, site, Viewport(**SMALL), settings) as session,
        pytest.raises(UesError, match="login was not accepted"),
    ):
        draft_elements(session)


def test_a_misspelt_mock_does_not_let_real_data_pass(visual, app):
    home = app("<script>fetch('/orders')</script>")
    assert keys(visual().check(spec(TOTAL, mocks=[{"url": "/oders"}]), home)) == ["spec.mock"]
    assert keys(visual().check(spec(TOTAL), home, mocks=[{"url": "/shared"}])) == []


def on_one_page(visual, html, cases):
    """The findings for a page that has each of `cases`, with `ID` as its element's id."""
    body = "".join(
        f"<section style='position: relative'>{case.replace('ID', name)}</section>"
        for name, case in cases.items()
    )
    return keys(visual().check(spec(*(TOTAL | {"id": name} for name in cases)), html(body)))


def test_text_that_cannot_be_read_fails(visual, html):
    cases = {
        "white": "<p id=ID style='color: white'>Total 8</p>",
        "dark": "<div style='background: oklch(20% 0 0)'><p id=ID>Total 8</p></div>",
        "part": "<p id=ID>Total <b style='color: #fdfdfd'>8</b></p>",
        "faint": "<p id=ID style='opacity: 0.01'>Total 8</p>",
        "clear": "<p id=ID style='color: transparent'>Total 8</p>",
        "tiny": "<p id=ID style='font-size: 0; height: 20px'>Total 8</p>",
        "faded": "<p id=ID><span style='opacity: 0'>Total 8</span></p>",
        "indented": "<p id=ID style='text-indent: -999px; overflow: hidden'>Total 8</p>",
    }
    assert on_one_page(visual, html, cases) == [f"{name}.unreadable" for name in cases]


def test_text_that_can_be_read_passes(visual, html):
    white = "<p id=ID style='position: relative; color: white'>Total 8</p>"
    fill = "position: absolute; inset: 0; background: navy"
    cases = {
        "hero": f"<div style='{fill}'></div>{white}",
        "pseudo": f"<style>nav::before {{ content: ''; {fill} }}</style><nav>{white}</nav>",
        "backdrop": f"<style>s::after {{ content: ''; {fill} }}</style><s></s>{white}",
        "image": f"<div style='background: linear-gradient(red, blue)'>{white}</div>",
        "shadow": f"<div style='text-shadow: 0 0 2px black'>{white}</div>",
        "disabled": "<button id=ID disabled>Total 8</button>",
        "gradient": """<p id=ID style='color: #0000; background: linear-gradient(red, blue) text'
          >Total 8</p>""",
        "dot": """<p id=ID style='width: 9px; height: 9px; background: red; font-size: 0'
          >Total 8</p>""",
        "scrolled": f"""<div style='background: navy; height: 40px; overflow: auto'
          ><div style='height: 900px'></div>{white}</div>""",
        "themed": """<x-sum id=ID style='display: block; background: black'><template
          shadowrootmode=open><p style='color: white'><slot></slot></template>Total 8</x-sum>""",
        "slotted": """<x-sum id=ID><template shadowrootmode=open><style>b {}</style>Total
          <b><slot></slot></b><i hidden>Old</i></template>8</x-sum>""",
        "inner": """<x-sum><template shadowrootmode=open><button id=ID><slot></slot></button
          ></template>Total 8</x-sum>""",
    }
    assert on_one_page(visual, html, cases) == []


def test_an_image_with_no_source_and_the_back_of_a_card_fail(visual, html):
    page = html("""<img id=photo data-src=a.png width=40 height=40>
      <p id=back style='rotate: y 180deg; backface-visibility: hidden'>Back</p>
      <p id=front style='backface-visibility: hidden'>Front</p>""")
    found = visual().check(spec({"id": "photo"}, {"id": "back"}, {"id": "front"}), page)
    assert keys(found) == ["photo.request", "back.turned-away"]


def test_what_is_rendered_only_near_the_screen_is_found(visual, html):
    page = html("""<div style='height: 5000px'></div>
      <div style='content-visibility: auto'><button>Buy</button></div>""")
    buy = {"id": "buy", "role": "button", "name": "Buy", "text": "Buy"}
    assert keys(visual().check(spec(buy), page)) == []


def test_a_frame_that_cannot_be_scrolled_hides_its_end(visual, html):
    frame = "<iframe scrolling={} srcdoc='<p style=height:500px></p><button id={}>Pay'></iframe>"
    page = html(frame.format("no", "cut") + frame.format("yes", "far"))
    assert keys(visual().check(spec({"id": "cut"}, {"id": "far"}), page)) == ["cut.hidden"]


def test_a_date_is_typed_as_its_value(visual, html):
    values = {"date": "2030-01-31", "time": "21:30", "datetime-local": "2030-01-31T09:00"}
    page = html("".join(f"<input id={kind} type={kind}>" for kind in values))
    steps = [
        {"type": value, "into": kind, "elements": [{"id": kind, "value": value}]}
        for kind, value in values.items()
    ]
    assert keys(visual().check(spec(*({"id": kind} for kind in values), steps=steps), page)) == []
