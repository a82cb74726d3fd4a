"""Steps, logins, clocks, mocks, devices, traces, dev servers, stories and shared baselines."""

import json
import socket
import sys
import zipfile

import pytest

from tests.browser.specs import SMALL, keys, spec
from ues import UesError
from ues.browser.dev_server import stop_servers

TALL = "<div style='height: 900px'></div>"


def says(text):
    return [{"id": "out", "text": text}]


def test_steps_scroll_select_wait_and_navigate(visual, serve):
    page = f"""<p id=out></p><select id=size onchange="out.innerText = value; fetch('/save')">
      <option value=s>Small<option value=l>Large</select>
      <div id=list style='height: 50px; overflow: auto' onscroll="out.innerText = scrollTop">{TALL}
      </div>{TALL}<p id=end>End</p>"""
    late = "<script>setTimeout(() => document.body.innerHTML = '<p id=late>Late', 2100)</script>."
    home = serve({"/": (200, page), "/next": (200, late)})
    steps = [
        {"select": "Large", "into": "size", "elements": says("l")},
        {"wait": {"request": "/save"}},
        {"scroll": 120, "within": "list", "elements": says("120")},
        {"scroll": "end", "elements": [{"id": "end", "y": [0, 200], "relativeTo": "viewport"}]},
        {"navigate": "/next"},
        {"wait": {"url": "/next"}},
        {"wait": "late", "elements": [{"id": "late", "text": "Late"}]},
        {"navigate": "back", "elements": [{"id": "end"}]},
    ]
    out = {"id": "out", "required": False}
    assert keys(visual().check(spec(out, "size", "list", "end", steps=steps), home.url)) == []


def test_typing_starts_only_when_a_smooth_page_has_scrolled(visual, html):
    page = html(f"""<style>html {{ scroll-behavior: smooth }}</style><p id=out></p>{TALL}{TALL}
      <input id=field onkeydown="out.innerText = this.getBoundingClientRect().y < innerHeight">""")
    steps = [{"press": "a", "into": "field", "elements": says("true")}]
    out = {"id": "out", "required": False}
    assert keys(visual().check(spec(out, "field", steps=steps), page)) == []


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        ({"scroll": "bottom"}, "cannot be scrolled"),
        ({"select": "Huge", "into": "size"}, "has no option 'Huge'"),
        ({"navigate": "/gone"}, "answers with status 404"),
        ({"navigate": "http://127.0.0.1:1/"}, "not on a named origin"),
        ({"wait": {"request": "/gone"}}, "failed: status 404"),
    ],
    ids=str,
)
def test_a_step_that_a_user_could_not_do_fails(visual, serve, step, problem):
    page = f"<body style='overflow: hidden'><select id=size></select>{TALL}<img src=/gone>"
    home = serve({"/": (200, page), "/gone": (404, "Gone")})
    [finding] = visual().check(spec("size", steps=[step]), home.url).findings
    assert problem in finding.bare_problem


def test_a_spec_sets_the_login_clock_mocks_scheme_and_device(visual, serve, tmp_path):
    page = """<p id=out></p><script>setTimeout(async () => {
      const get = (url) => fetch(url).then((answer) => answer.text(), () => "down");
      const answers = await Promise.all(["/a?x=1", "/b", "/c", "http://api.test/d"].map(get));
      out.innerText = [document.cookie, localStorage.user, new Date().toISOString(), ...answers,
        matchMedia("(prefers-color-scheme: dark)").matches, screen.width, navigator.language];
    }, 200)</script>"""
    home = serve({"/": (200, page)})
    folder = tmp_path / "specs"
    folder.mkdir()
    login = {
        "cookies": [{"name": "id", "value": "7", "domain": "127.0.0.1", "path": "/"}],
        "origins": [{"origin": home.url, "localStorage": [{"name": "user", "value": "ann"}]}],
    }
    (folder / "login.json").write_text(json.dumps(login))
    (folder / "b.txt").write_text("file")
    (folder / "spec.yaml").write_text("""
      storageState: login.json
      clock: 2030-01-31 09:00:00
      colorScheme: dark
      device: Pixel 7
      locale: de-DE
      mocks:
        - {url: /a, json: [1]}
        - {url: /b, file: b.txt}
        - {url: /c, abort: true}
        - {url: "http://api.test/*", body: far}
        - {url: /typo}
      pixels: false
      elements:
        - {id: out, text: "id=7,ann,2030-01-31T09:00:00.000Z,[1],file,down,far,true,412,de-DE"}""")
    verification = visual().check(folder / "spec.yaml", home.url)
    assert verification.describe().splitlines()[0].startswith("PASS"), verification.describe()
    assert verification.remarks == ["no request matched the mock /typo"]
    assert home.hits == ["GET /"]


def test_bad_conditions_are_refused(visual, html, tab):
    page = html("<p id=out>Out")
    with pytest.raises(UesError, match=r"no device 'Pixle 7'.*Pixel 7"):
        visual().check(spec("out"), page, device="Pixle 7")
    with pytest.raises(UesError, match="unknown key 'colour_scheme'"):
        visual().check(spec("out"), page, colour_scheme="dark")
    with pytest.raises(UesError, match="clock cannot apply to a page that is already open"):
        visual().check(spec("out"), tab, clock="2030-01-31")


def test_only_a_failure_leaves_a_trace(visual, html, tmp_path):
    page = html("<p id=out>Out")
    assert zipfile.is_zipfile(visual().check(spec("gone"), page, trace=True).trace)
    assert visual().check(spec("out"), page, trace=True).trace is None
    assert not list(tmp_path.rglob("*.zip"))


def test_the_dev_server_is_started_and_stopped(visual, html, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    html("<p id=out>Out", "index.html")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with pytest.raises(UesError, match=r"ended before .* answered: no such script"):
        visual().check(spec("out", server="echo no such script >&2"), url)
    command = f"{sys.executable} -m http.server {port} --bind 127.0.0.1"
    assert visual().check(spec("out", server=command), url).passed
    stop_servers()
    with pytest.raises(UesError, match="nothing answers"):
        visual().check(spec("out"), url)


def test_a_spec_has_one_baseline_for_each_look_whatever_test_runs_it(visual, html, tmp_path):
    page = html("<meta name=color-scheme content='light dark'><p id=out>Out")
    (file := tmp_path / "spec.json").write_text(json.dumps(spec("out", pixels=True)))
    for options in ({}, {"color_scheme": "dark"}):
        visual(update=True).verify(file, page, **options)
    kept = sorted(path.relative_to(tmp_path).parts[3:] for path in tmp_path.rglob("*.png"))
    assert kept == [("spec.json", "page", "1-page.png"), ("spec.json", "page--dark", "1-page.png")]


def test_a_test_that_has_baselines_of_its_own_keeps_them(visual, html, tmp_path):
    wanted, page = spec("out", pixels=True), html("<p id=out>Out")
    visual(update=True).verify(wanted, page)
    (file := tmp_path / "spec.json").write_text(json.dumps(wanted))
    run = visual()
    run.verify(file, page)
    assert run.baselines.used == run.baselines.kept()


def test_each_story_of_a_build_is_checked(visual, tmp_path):
    """The page stands in for Storybook's; `benchmarks/storybook.py` tries a real build."""
    entries = {name: {"id": name, "type": "story"} for name in ("plays", "throws")}
    (tmp_path / "index.json").write_text(json.dumps({"v": 5, "entries": entries}))
    story = """<body><script>
      const events = {}, currentRender = {phase: "playing"};
      __STORYBOOK_PREVIEW__ = {currentRender};
      __STORYBOOK_ADDONS_CHANNEL__ = {last: (name) => events[name]};
      setTimeout(() => {
        document.body.append("%s");
        if (location.search.includes("throws")) events.playFunctionThrewException = [Error("no")];
        currentRender.phase = "finished";
      }, 100)</script>"""
    (tmp_path / "iframe.html").write_text(story % "Old")
    size = {"viewport": tuple(SMALL.values())}
    visual(update=True).verify_story(tmp_path, "plays", **size)
    with pytest.raises(AssertionError, match=r"story\.error: no"):
        visual(update=True).verify_story(tmp_path, "throws", **size)
    (tmp_path / "iframe.html").write_text(story % "New")
    with pytest.raises(AssertionError, match=r"pixels\.changed"):
        visual().verify_story(tmp_path, "plays", **size)
    with pytest.raises(UesError, match="no story that matches"):
        visual().verify_story(tmp_path, "other")
