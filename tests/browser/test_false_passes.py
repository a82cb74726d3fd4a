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


@pytest.mark.parametrize("shot", ["screen", "full page", "part"])
def test_a_mask_ends_where_its_element_is_cut_off(visual, real_browser, shot):
    chat = """<!doctype html><div style="height: 300px"></div>
      <main style="margin: 10.6px; width: 150.3px">
      <div style="height: 50.4px; overflow: auto">
      <p class=time>{0}<p class=time>{0}<p class=time>{0}</div><div id=add>{1}</div></main>
      <style>.time {{ height: 30px; margin: 0; background: {0} }}</style>"""
    with real_browser.new_page(viewport=SMALL, device_scale_factor=2.625) as page:

        def check(*words, update=False):
            page.set_content(chat.format(*words))
            page.evaluate("scrollTo(0, 0)" if shot == "part" else "scrollTo(0, 999)")
            target = page.locator("main") if shot == "part" else page
            mask = page.locator(".time") if shot == "part" else ".time"
            run = visual(update=update)
            run.assert_matches(target, masks=[mask], full_page=shot == "full page")

        check("red", "Send", update=True)
        check("green", "Send")
        with pytest.raises(AssertionError, match=r"pixels\.changed"):
            check("red", "Oops")


@pytest.mark.parametrize("words", [{"text": "Tea"}, {"role": "list"}, {"name": "Teas"}], ids=str)
def test_an_absence_is_not_judged_by_words_that_are_never_sought(visual, html, words):
    page = html(f"{ADD}<ul id=teas aria-label=Teas><li>Tea</ul>")
    gone = {"id": "list", "required": False, "state": {"visible": False}, **words}
    with pytest.raises(UesError, match=r"elements\[1\]: is sought by the id 'list' alone"):
        visual().check(spec(gone), page)
    steps = [{"click": "add", "elements": [gone | {"id": "teas"}]}]
    assert keys(visual().check(spec({"id": "teas"}, steps=steps), page)) == ["step-1/teas.visible"]


def test_a_mock_that_could_never_answer_is_refused(visual, html):
    page, wide, narrow = html(ADD), {"url": "/api/*"}, {"url": "/api/orders", "status": 500}
    for mocks in ([wide, narrow], [narrow, narrow | {"method": "POST"}]):
        with pytest.raises(UesError, match=r"mocks\[1\]: would never answer"):
            visual().check(spec(mocks=mocks), page)
    sound = [wide | {"method": "POST"}, narrow | {"url": "/api/orders?page=2"}, narrow, wide]
    assert keys(visual().check(spec(mocks=sound), page, mocks=[wide])) == []


def test_several_options_need_a_list_that_takes_several(visual, html):
    flow = spec({"id": "teas"}, steps=[{"select": ["A", "B"], "into": "teas"}])
    form = ADD + "<select id=teas {}><option>A<option>B</select>"
    assert keys(visual().check(flow, html(form.format("multiple")))) == []
    assert keys(visual().check(flow, html(form.format("")))) == ["step-1/teas.select"]
