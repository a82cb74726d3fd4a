"""Finds a spec's elements on an open page, as a user who scrolls to them would see them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ues.browser.requests import shown_url
from ues.browser.scrolling import scroll_to, tour
from ues.browser.settling import Settler
from ues.context.trust import Untrusted
from ues.visual.capture import PAGE, Capture, Element
from ues.visual.spec import ElementSpec

# The guard ends a request so, and so does a player that has buffered enough.
_CANCELLED = "net::ERR_ABORTED"
_MAX_REVEALS = 30


def measure(settler: Settler, sought: Sequence[ElementSpec], must_show: Collection[str]) -> Capture:
    """`must_show` has the ids that are scrolled to if they are hidden, as that may reveal them."""
    capture = settler.probe.find(sought)
    located = dict(capture.located)
    if settler.last.lazy:
        located |= _revealed(settler, capture, [one for one in sought if one.id in must_show])
    failed = settler.requests.failed
    located = {key: [_with_failure(one, failed) for one in found] for key, found in located.items()}
    return replace(capture, located=located)


def _revealed(
    settler: Settler, capture: Capture, sought: list[ElementSpec]
) -> dict[str, list[Element]]:
    waiting = [(one, capture.find(one)[0]) for one in sought if _may_be_revealed(capture, one)]
    located: dict[str, list[Element]] = {}
    if not waiting:
        return located
    with tour(settler):
        for _ in range(_MAX_REVEALS):
            if not waiting:
                break
            scroll_to(settler, waiting[0][1].selector or "")
            here = settler.probe.find([one for one, _ in waiting])
            for wanted, before in waiting:
                if any(one.shown and not _awaits_words(wanted, one) for one in here.find(wanted)):
                    located[wanted.id] = [_as_at(before, one) for one in here.matches(wanted)]
            waiting = [pair for pair in waiting[1:] if _is_still_away(here, pair[0], located)]
    settler.settle(after_input=True)
    return located


def _may_be_revealed(capture: Capture, wanted: ElementSpec) -> bool:
    found = capture.find(wanted)
    if len(found) != 1 or found[0].on_screen:
        return False
    return _awaits_words(wanted, found[0]) or (not found[0].shown and found[0].box.area > 0)


def _awaits_words(wanted: ElementSpec, element: Element) -> bool:
    """Its box is there, and a script may fade the words in once it is on the screen."""
    lacks_words = element.unreadable in ("not-drawn", "part-hidden")
    return lacks_words and bool(wanted.text or wanted.name) and not element.on_screen


def _is_still_away(here: Capture, wanted: ElementSpec, located: Collection[str]) -> bool:
    return wanted.id not in located and bool(here.find(wanted))


def _as_at(before: Element, element: Element) -> Element:
    """With its place in the viewport as it is once the page has been scrolled back."""
    if not before.screen_box:
        return element
    view = before.box.in_image(before.screen_box, 1)
    return replace(element, screen_box=element.box.in_image(view, 1), on_screen=False)


def _with_failure(element: Element, failed: Mapping[str, str]) -> Element:
    own = [url for url in element.sources if failed.get(url, _CANCELLED) != _CANCELLED]
    inner = [url for url in element.inner_sources if failed.get(url, "").startswith("status")]
    if not (urls := own or inner):
        return element
    problem = f"{shown_url(urls[0])} did not load: {failed[urls[0]]}"
    return replace(element, load_failure=Untrusted(problem, PAGE))
