"""Looks at an open page: the evidence of `browser inspect`."""

from ues.browser.evidence import DEFAULT_MAX_ELEMENTS, Inspection
from ues.browser.session import PageSession
from ues.context.trust import Untrusted
from ues.visual.capture import PAGE

_ANY_SIZE = 1e9


def inspect_page(
    session: PageSession,
    *,
    selector: str | None = None,
    target: str | None = None,
    max_elements: int = DEFAULT_MAX_ELEMENTS,
    layout: bool = False,
    with_text: bool = False,
) -> Inspection:
    """`target` keeps the elements whose words contain it; `layout` takes every visible box."""
    probe = session.probe
    session.wait_for_content()
    if layout:
        elements = probe.layout([], _ANY_SIZE)
        matched = len(elements)
    else:
        elements, matched = probe.notable(selector, target or "", max_elements, with_text=with_text)
    size = session.page.viewport_size
    assert size is not None
    return Inspection(
        requested_url=session.url or session.page.url,
        final_url=Untrusted(session.page.url, PAGE),
        title=Untrusted(probe.call("title"), PAGE),
        status=session.status,
        viewport=(size["width"], size["height"]),
        selector=selector,
        matched=matched,
        elements=elements,
        notes=[*session.guard.errors, *session.guard.notes],
    )


def screenshot(session: PageSession, *, viewport_only: bool) -> bytes:
    screenshotter = session.screenshotter()
    return screenshotter.stable().png if viewport_only else screenshotter.overview().png.data
