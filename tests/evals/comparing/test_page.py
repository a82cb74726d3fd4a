"""The comparison in real Chromium."""

from tests.evals.report.conftest import browser  # noqa: F401
from ues import compare
from ues.evals.comparing.formats import render


def test_the_plot_puts_the_better_arm_higher_and_the_cheaper_further_left(
    browser,  # noqa: F811
    make_summary,
    make_runs,
):
    arms = {"dear": ("PP", 2.0), "cheap": ("PF", 0.1), "twin": ("PF", 0.1)}
    files = (
        make_summary(f"{name}.json", make_runs("t", trials, source="live", cost=cost))
        for name, (trials, cost) in arms.items()
    )
    page, complaints = browser.new_page(viewport={"width": 360, "height": 800}), []
    page.on("console", lambda message: complaints.append(message.text))
    page.set_content(render(compare(*files), "html"))
    assert page.locator(".mark text").all_text_contents() == ["1", "2,3"]
    dear, cheap = (mark.bounding_box() for mark in page.locator(".mark circle").all())
    assert (dear["x"] > cheap["x"], dear["y"] < cheap["y"]) == (True, True)
    assert (page.evaluate("document.documentElement.scrollWidth"), complaints) == (360, [])
