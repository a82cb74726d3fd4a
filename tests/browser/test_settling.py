"""A page is judged once it has settled, and only then."""

import pytest

from tests.browser.specs import SMALL, keys, spec
from ues import UesError
from ues.browser import requests
from ues.browser.settling import Settler

DONE = {"id": "out", "text": "done"}


@pytest.fixture
def app(serve):
    def start(script, body="<p id=out>start</p>", **routes):
        helpers = "const get = (url) => fetch(url).then((answer) => answer.text());"
        page = f"<!doctype html>{body}<script>{helpers}{script}</script>"
        return serve({"/": (200, page), "/data": (200, "done"), **routes})

    return start


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr(requests, "GRACE_SECONDS", 0.3)


@pytest.mark.parametrize(
    "script",
    [
        "get('/first?delay=.3').then(() => get('/data?delay=.5')).then((t) => out.textContent = t)",
        "setTimeout(() => get('/data').then((t) => out.textContent = t), 600)",
        """const code = 'onmessage = () => setTimeout(() => postMessage("done"), 500)';
        const worker = new Worker(URL.createObjectURL(new Blob([code])));
        worker.onmessage = ({data}) => out.textContent = data; worker.postMessage(0)""",
        "out.textContent = 'Loading…'; setTimeout(() => out.textContent = 'done', 2200)",
    ],
    ids=["one request after another", "a timer", "a worker", "a long timer behind 'Loading'"],
)
def test_the_first_measurement_sees_the_finished_page(visual, app, script):
    assert keys(visual().check(spec(DONE), app(script).url)) == []


def test_a_crash_after_a_steps_slow_request_fails_that_step(visual, app):
    script = "out.onclick = () => get('/data?delay=.6').then(() => { out.remove(); null.x })"
    flow = spec("out", steps=[{"click": "out", "elements": [{"id": "out"}]}])
    assert keys(visual().check(flow, app(script).url)) == [
        "step-1/page.error",
        "step-1/out.missing",
    ]


def test_a_step_can_look_at_the_page_before_it_settles(visual, app):
    script = "out.onclick = () => { out.textContent = 'saving'; get('/data?delay=60') }"
    step = {"click": "out", "settle": False, "elements": [{"id": "out", "text": "saving"}]}
    assert keys(visual().check(spec("out", steps=[step]), app(script).url)) == []


def test_polls_streams_and_spinners_do_not_keep_a_page_from_settling(visual, app, short_grace):
    script = """
      let turn = 0;
      setInterval(() => get(`/data?t=${Date.now()}`).then((t) => out.textContent = t), 40);
      (async () => { for (;;) await get(`/inbox?delay=${turn++ && 60}`) })();
      get("/feed?hold=60"); get("/socket.io/?delay=60"); new EventSource("/events?hold=60");
      navigator.sendBeacon("/stats?delay=60");
      (function spin(time) { dot.style.rotate = `${time}deg`; requestAnimationFrame(spin) })(0);"""
    home = app(script, "<p id=out>start</p><p id=dot>.</p>")
    assert keys(visual(timeout_ms=20_000).check(spec(DONE), home.url)) == []


def test_a_request_that_is_never_answered_is_an_error_and_no_baseline(visual, app, tmp_path):
    home = app("get('/total?delay=60&token=abc')")
    wanted = spec("out", pixels=True)
    with pytest.raises(UesError, match=r"did not settle: it waits for GET http://\S+/total; if"):
        visual(update=True, timeout_ms=2500).check(wanted, home.url)
    assert not (tmp_path / "baselines").exists()
    assert visual(update=True).check(wanted | {"backgroundRequests": ["/total"]}, home.url).passed


def test_a_retry_after_a_failure_is_no_poll(visual, app, short_grace):
    script = "get('/bad?delay=0').then(() => get('/bad?delay=1')).then((t) => out.textContent = t)"
    assert keys(visual().check(spec(DONE), app(script, **{"/bad": (429, "done")}).url)) == []


def test_a_long_timer_runs_only_while_the_spec_waits(visual, app):
    home = app("out.onclick = () => setTimeout(() => out.textContent = 'done', 1000)")
    slow_work = {"navigate": "#here", "elements": [{"id": "out", "text": "start"}]}
    steps = [{"click": "out"}, *[slow_work] * 8, {"wait": 1000, "elements": [DONE]}]
    assert keys(visual().check(spec("out", steps=steps), home.url)) == []


def test_a_static_page_is_looked_at_once(visual, html, monkeypatch):
    monkeypatch.setattr(Settler, "_wait", lambda _: pytest.fail("it waited"))
    page = html("<p id=out></p><script>out.textContent = 'done'</script>")
    assert visual(update=True).check(spec(DONE, pixels=True), page).passed


def test_the_callers_own_page_settles_and_its_errors_count(visual, app, real_browser):
    home = app("get('/data?delay=.5').then((t) => { out.textContent = t; null.x })")
    with real_browser.new_page(viewport=SMALL) as page:
        page.goto(home.url)
        assert keys(visual().check(spec(DONE), page)) == ["page.error"]
        with pytest.raises(AssertionError, match=r"page\.error"):
            visual(update=True).assert_matches(page)


def test_a_failed_request_counts_only_for_what_the_spec_names(visual, app):
    body = """<img id=logo src=/gone width=9 height=9><iframe id=map src=/gone height=9></iframe>
      <p id=hero style="background: url(/gone)">Hero<p id=card><img src=/gone>Card<p id=out>Out"""
    home = app("", body, **{"/gone": (404, "")})
    found = visual().check(spec("logo", "map", "hero", "card", "out"), home.url)
    assert keys(found) == ["logo.request", "map.request", "hero.request", "card.request"]
    assert "/gone did not load: status 404" in found.describe()
