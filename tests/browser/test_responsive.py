"""A spec's elements at the other sizes of the responsive matrix."""

import pytest

from tests.browser.specs import keys
from ues import UesError

PAGE = """<!doctype html><p id=title>Shop<p class=offer>Tea <span>for two</span></p><div></div>
  <style>@media (max-width: 500px) {{ {} }}</style>"""
OFFER = {"id": "offer", "selector": ".offer", "text": "Tea for two", "width": [1000, 1440]}


def spec(*more_elements, steps=(), **responsive):
    return {
        "elements": [{"id": "title"}, OFFER, *more_elements],
        "steps": [*steps],
        "pixels": False,
        "waitMs": 0,
        "viewport": {"width": 1440, "height": 900},
        "responsive": {"viewports": ["mobile", "tablet"], **responsive},
    }


@pytest.mark.parametrize(
    ("on_phones", "check"),
    [
        (".offer { display: none }", "hidden"),
        ("div { position: fixed; inset: 42px 0 0; background: red }", "covered"),
    ],
)
def test_an_element_that_one_size_loses_fails_unless_that_is_meant(visual, html, on_phones, check):
    page = html(PAGE.format(on_phones))
    found = visual().check(spec(), page)
    assert keys(found) == [f"mobile/offer.{check}"]
    assert "responsive.mayHide" in found.describe()
    assert keys(visual().check(spec(mayHide=["offer"]), page)) == []


def test_words_and_places_may_differ_with_the_size(visual, html):
    assert keys(visual().check(spec(), html(PAGE.format("span { display: none }")))) == []


def test_an_element_that_fails_at_its_own_size_is_reported_once(visual, html):
    wanted = spec({"id": "buy"}, {"id": "banner", "required": False})
    assert keys(visual().check(wanted, html(PAGE.format("")))) == ["buy.missing"]


def test_on_an_open_page_what_a_step_removed_is_not_sought(visual, tab):
    notice = "<p id=notice onclick='this.remove()'>Close"
    tab.set_content(PAGE.format(".offer { display: none }") + notice)
    wanted = spec({"id": "notice"}, steps=[{"click": "notice"}])
    assert keys(visual().check(wanted, tab)) == ["mobile/offer.hidden"]


def test_a_misspelt_id_in_may_hide_is_refused(visual, html):
    with pytest.raises(UesError, match=r"mayHide.*no element has the id 'ofer'"):
        visual().check(spec(mayHide=["ofer"]), html(PAGE.format("")))
