"""Faults that are easy to miss: late content, a crash, a whole mask, or another state."""

import time

import pytest

from tests.browser.specs import SMALL, keys
from ues import UesError
from ues.browser.drafting import draft_elements
from ues.browser.inspection import inspect_page
from ues.browser.session import open_page
from ues.browser.settings import BrowserSettings
from ues.browser.site import Site
from ues.visual.spec import Viewport

ADD = "<button id=add>Add</button><div id=box></div>"
GONE = {"id": "gone", "selector": "ul", "required": False, "state": {"visible": False}}


def spec(*elements, **more):
    elements = [{"id": "add"}, *elements]
    return {"elements": elements, "pixels": False, "waitMs": 0, "viewport": SMALL, **more}


def opened(browser, page):
    return open_page(browser, Site.of(page), Viewport(**SMALL), BrowserSettings())


def test_an_absence_is_judged_once_the_page_is_quiet(visual, html):
    page = html(f"""{ADD}<p id=note hidden>Note</p><script>
      setTimeout(() => {{ box.innerHTML = "<ul><li>Tea</ul>"; note.hidden = false }}, 400)
    </script>""")
    optional = {"id": "optional", "selector": "ul", "required": False, "width": 5}
    assert keys(visual().check(spec(GONE, optional), page)) == ["gone.visible", "optional.width"]
    hidden = {"id": "note", "state": {"visible": False}}
    assert keys(visual().check(spec(hidden), page)) == ["note.visible"]


def test_an_absence_after_a_step_waits_for_the_request_that_it_began(visual, serve):
    class SlowData(dict):
        def get(self, path, default):
            time.sleep(0.9 if path == "/data" else 0)
            return super().get(path, default)

    app = f"""{ADD}<script>
      add.onclick = async () => box.innerHTML = await (await fetch("/data")).text()</script>"""
    home = serve(SlowData({"/": (200, app), "/data": (200, "<ul><li>Tea</ul>")}))
    flow = spec(GONE, steps=[{"click": "add", "elements": [GONE]}])
    assert keys(visual().check(flow, home.url)) == ["step-1/gone.visible"]


def test_a_draft_has_states_but_not_the_focus(visual, real_browser, html):
    form = """<h1 id=top>Form</h1><button id=add {} aria-expanded={}>Add</button>
      <input id=agree type=checkbox {}><input id=mail {}>"""
    with opened(real_browser, html(form.format("", "false", "", "autofocus"))) as page:
        draft = {"elements": draft_elements(page).elements, "viewport": SMALL} | {
            "pixels": False,
            "waitMs": 0,
        }
    assert draft["elements"][0]["state"] == {"level": 1}
    changed = html(form.format("disabled", "true", "checked", "readonly"))
    assert keys(visual().check(draft, changed)) == [
        "add.disabled",
        "add.expanded",
        "agree.checked",
        "mail.readonly",
    ]


@pytest.mark.parametrize(
    "rule",
    [{"masks": ["html"]}, {"masks": ["#app"]}, {"masks": ["#app > *"]}, {"threshold": 255}],
    ids=str,
)
def test_a_pixel_check_that_cannot_fail_is_refused(visual, real_browser, tmp_path, rule):
    with real_browser.new_page(viewport=SMALL) as page:
        page.set_content("<!doctype html><div id=app><div id=add>Add</div><div>Tea</div></div>")
        refusal = "nothing to compare|allows every change"
        with pytest.raises(UesError, match=refusal):
            visual(update=True).check(spec(pixels=rule), page)
        with pytest.raises(UesError, match=refusal):
            visual(update=True).assert_matches(page.locator("#add"), **rule)
    assert not (tmp_path / "baselines").exists()


def test_a_wholly_masked_page_does_not_pass_on_an_equal_baseline(visual, real_browser):
    with real_browser.new_page(viewport=SMALL) as page:
        page.set_content(ADD)
        masked = page.screenshot(mask=[page.locator("html")])
        visual(update=True).assert_matches(page)
        run = visual()
        [baseline] = run.baselines.kept()
        baseline.write_bytes(masked)
        with pytest.raises(UesError, match="nothing to compare"):
            run.assert_matches(page, masks=["html"])


def test_a_page_that_throws_fails_and_gives_no_baseline_or_draft(
    visual, real_browser, html, tmp_path
):
    page = html(f"{ADD}<script>setTimeout(() => {{ throw new Error('boom') }}, 300)</script>")
    fenced = r"(?s)<untrusted-.*page\.error: uncaught Error: boom\n</untrusted-"
    with pytest.raises(AssertionError, match=fenced):
        visual(update=True).verify(spec(pixels=True), page)
    with pytest.raises(AssertionError, match=fenced):
        visual(update=True).assert_matches(page)
    assert not (tmp_path / "baselines").exists()
    with opened(real_browser, page) as crashed:
        with pytest.raises(UesError, match=fenced):
            draft_elements(crashed)
        assert inspect_page(crashed).report().model_dump(mode="json")["notes"] == [
            "uncaught Error: boom"
        ]


def test_only_the_named_errors_are_allowed(visual, html):
    page = html(f"{ADD}<script>add.onclick = () => Promise.reject('boom'); analytics()</script>")
    run = visual(allow_page_errors=["analytics is not"])
    [note] = run.verify(spec(), page).notes
    assert note.reveal() == "uncaught ReferenceError: analytics is not defined"
    assert keys(run.check(spec(steps=[{"click": "add"}]), page)) == ["step-1/page.error"]
