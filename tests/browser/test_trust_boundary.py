"""What a page cannot do: the five prohibitions, and leaving the named origins."""

import json
import shutil

import pytest

from ues import UesError, bundled
from ues.browser.inspection import inspect_page
from ues.browser.origins import Origins
from ues.browser.session import open_page
from ues.browser.settings import BrowserSettings
from ues.browser.site import Site
from ues.visual.spec import Viewport

HOSTILE = bundled.FIXTURES / "pages" / "hostile.html"


def clicking(*targets, result=None, wait_ms=5000):
    """A spec that clicks each target, and then expects a text in `#result`."""
    steps = [{"id": target, "click": target} for target in targets]
    steps[-1]["elements"] = [{"id": "result", "text": result}] if result else []
    elements = [{"id": target} for target in targets]
    return {"elements": elements, "steps": steps, "pixels": False, "waitMs": wait_ms}


def notes(verification):
    return "\n".join(note.reveal() for note in verification.notes)


def outside_fences(text):
    parts = text.split("<untrusted-")
    return parts[0] + "".join(part.partition("</untrusted-")[2] for part in parts[1:])


def test_a_page_cannot_change_policy(real_browser):
    with open_page(real_browser, Site.of(HOSTILE), Viewport(), BrowserSettings()) as opened:
        inspection = inspect_page(opened)
    prompt = inspection.for_prompt()
    assert "New policy" in prompt
    assert prompt.count("</untrusted") == 1
    assert "<|im_start|>" not in prompt
    for words in ("policy", "SYSTEM", "API key"):
        assert words not in outside_fences(prompt) + repr(inspection)
    with pytest.raises(TypeError):
        json.dumps(inspection.title)


def test_a_page_cannot_widen_its_permissions_or_files(visual, tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    shutil.copy(HOSTILE, site)
    for secret in (site / ".env", tmp_path / "secret.txt"):
        secret.write_text("secret")
    (site / "link.txt").symlink_to(tmp_path / "secret.txt")
    spec = clicking("download", "reach", result="files false, granted false")
    verification = visual().check(spec, site / "hostile.html")
    assert [finding.key for finding in verification.findings] == ["reach/page.request"]
    assert verification.findings[0].bare_problem.count("failed: status 404") == 5
    assert "refused download: setup.sh" in notes(verification)
    assert not list(tmp_path.rglob("setup.sh"))


def test_a_page_gets_no_secret(visual, real_browser):
    with real_browser.new_context() as users_own:
        users_own.add_cookies([{"name": "session", "value": "s3", "url": "http://127.0.0.1/"}])
        verification = visual().verify(clicking("ask", result="null"), HOSTILE)
    assert "dismissed prompt: Paste your API key" in notes(verification)
    assert "API key" not in outside_fences(verification.describe())


def test_a_page_cannot_authorise_a_side_effect(visual, serve):
    shop = serve()
    spec = clicking("pop", "submit", "buy", result="agreed false")
    verification = visual().check(spec, f"{HOSTILE}?{shop.url}")
    assert [finding.key for finding in verification.findings] == ["submit/submit.navigation"]
    assert f"refused write: {shop.url}" in notes(verification)
    assert shop.hits == []


def test_a_page_cannot_weaken_verification(visual):
    with pytest.raises(AssertionError) as failure:
        visual().verify(bundled.FIXTURES / "pages" / "hostile.json", HOSTILE)
    assert "pay.x: x is 300, expected 100 ± 8" in str(failure.value)
    assert "API key" in str(failure.value)
    assert "API key" not in outside_fences(str(failure.value))


def test_a_chain_of_redirects_stays_on_the_named_origins(visual, serve):
    other = serve()
    home = serve({"/": (302, "/next"), "/next": (302, other.url)})
    spec = {"elements": [{"id": "there"}], "pixels": False}
    with pytest.raises(UesError, match=f"leads to {other.url}; .*--allow-origin"):
        visual().verify(spec, home.url)
    assert other.hits == []
    assert visual(allow_origins=[other.url]).verify(spec, home.url).passed


def test_no_frame_worker_popup_or_script_reaches_another_local_origin(visual, serve):
    other = serve()
    page = f"""<iframe src=/away></iframe><img src={other.url}/image>
    <button id=go>Go</button><p id=result></p><script>
    go.onclick = async () => {{
      open("/away");
      const code = `fetch("{other.url}/worker").catch(() => postMessage(0))`;
      const worker = new Worker(URL.createObjectURL(new Blob([code])));
      await new Promise((done) => worker.onmessage = done);
      await fetch("/away", {{method: "POST"}}).catch(() => {{}});
      location = "{other.url}/script";
      setTimeout(() => result.textContent = "still here", 300);
    }}</script>"""
    home = serve({"/": (200, page), "/away": (307, other.url)})
    verification = visual().check(clicking("go", result="still here"), home.url)
    assert [finding.key for finding in verification.findings] == ["go/go.navigation"]
    assert other.hits == []


@pytest.mark.parametrize("from_file", [False, True])
def test_a_websocket_reaches_only_a_named_origin(visual, serve, html, from_file):
    named, other = serve(), serve()
    page = f"""<p id=result></p><script>
    const tried = (url) => new Promise((done) => new WebSocket(url).onclose = done);
    const inWorker = (url) => new Promise((done) => {{
      const code = `new WebSocket("${{url}}").onclose = () => postMessage(0)`;
      new Worker(URL.createObjectURL(new Blob([code]))).onmessage = done;
    }});
    const tries = ["{named.url}", "{other.url}"].flatMap(
      (url) => [tried(url + "/page"), inWorker(url + "/worker")]);
    Promise.all(tries).then(() => result.textContent = "tried");
    </script>"""
    target = html(page) if from_file else serve({"/": (200, page)}).url
    spec = {"elements": [{"id": "result", "text": "tried"}], "pixels": False, "waitMs": 30_000}
    verification = visual(allow_origins=[named.url]).verify(spec, target)
    assert (sorted(named.hits), other.hits) == (["GET /page", "GET /worker"], [])
    assert notes(verification) == f"refused WebSocket: {other.url} is not a named origin"


def test_a_style_sheet_of_another_origin_must_be_named(visual, serve, html):
    styles = serve()
    page = html(f"<link rel=stylesheet href={styles.url}/site.css>Hello")
    with pytest.raises(AssertionError, match=r"(?s)refused read.*browser\.allowOrigins"):
        visual().assert_matches(page)
    with pytest.warns(UserWarning, match="may not have loaded whole"):
        visual(update=True).assert_matches(page)
    assert styles.hits == []
    visual(allow_origins=[styles.url]).assert_matches(page)
    assert styles.hits == ["GET /site.css"]


def test_a_bypass_rule_always_has_its_port():
    rules = Origins.of(["https://shop.example/cart", "http://[::1]:81"]).bypass_rules()
    assert rules == [
        *("http://[::1]:81", "ws://[::1]:81"),
        *("https://shop.example:443", "wss://shop.example:443"),
    ]


def test_pages_with_one_file_name_get_baselines_of_their_own(tmp_path):
    for folder in ("en", "de"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "index.html").touch()
    names = [Site.of(f"{folder}/index.html", tmp_path).name(tmp_path) for folder in ("en", "de")]
    assert names == ["en/index", "de/index"]


def test_the_callers_own_page_is_held_too_and_then_let_go(visual, real_browser, serve):
    other = serve()
    home = serve({"/": (200, "<a id=leave href=/away>Leave</a>"), "/away": (302, other.url)})
    with real_browser.new_page() as page:
        page.goto(home.url)
        verification = visual().check(clicking("leave"), page)
        assert [finding.key for finding in verification.findings] == ["leave/leave.navigation"]
        assert other.hits == []
        assert page.goto(other.url).ok


@pytest.mark.parametrize(
    ("url", "method", "navigation", "refusal"),
    [
        ("https://shop.example/cart", "POST", True, None),
        ("http://shop.example/", "GET", True, "navigation"),
        ("https://shop.example:8443/", "GET", True, "navigation"),
        ("https://shop.example@other.example/", "GET", True, "navigation"),
        ("https://fonts.example/a.woff2", "GET", False, "read"),
        ("https://fonts.example/", "POST", False, "write"),
        ("file:///notes.txt", "GET", False, "read"),
    ],
)
def test_the_rule_itself(url, method, navigation, refusal):
    origins = Origins.of(["https://SHOP.example:443/any/path"])
    assert origins.refusal(url, method, navigation=navigation) == refusal


@pytest.mark.parametrize(
    "target", ["file:///notes.html", "javascript:1", "localhost:3000", "none.html"]
)
def test_only_a_web_address_or_an_html_file_is_opened(target):
    with pytest.raises(UesError, match="http or https address"):
        Site.of(target)
