"""Brings what lies below the fold to life: loads lazy content, and scrolls to unseen elements."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress

from playwright.sync_api import Error

from ues.browser.frames import INSIDE, FrameProbe
from ues.browser.settling import Settler

# A feed grows for ever, so it is followed to its end only so many times.
_MAX_GROWTH_ROUNDS = 3
_MAX_STOPS_A_ROUND = 60


@contextmanager
def tour(settler: Settler) -> Iterator[list[FrameProbe]]:
    """Everything is scrolled back afterwards."""
    frames = list(settler.probe.frames())
    for frame in frames:
        frame.call("startTour")
    try:
        yield frames
    finally:
        for frame in frames:
            with suppress(Error):
                frame.call("onTour", "end")


def load_lazy_content(settler: Settler) -> None:
    """Scroll through a settled page, if it has anything that reacts to that."""
    if not settler.last.lazy:
        return
    rounds = 0
    with tour(settler) as frames:
        shown = [frame for frame in frames if not frame.owner or frame.owner.visible]
        while rounds < _MAX_GROWTH_ROUNDS and sum(map(_sweep, shown)):
            rounds += 1
            settler.settle(after_input=True)
    if rounds:
        settler.settle(after_input=True)


def _sweep(frame: FrameProbe) -> bool:
    try:
        return bool(frame.call("onTour", "sweep", _MAX_STOPS_A_ROUND))
    except Error:  # its document has gone meanwhile
        return False


def scroll_to(settler: Settler, selector: str) -> None:
    frame, own = settler.probe.frame_of(selector)
    frame.call("scrollToElement", own)
    settler.settle(after_input=True)


def further_screens(
    settler: Settler, selectors: Sequence[str], *, whole_page: bool
) -> Generator[None]:
    """Stops at each screen that it takes to have seen all of these elements.

    With `whole_page`, what scrolling the page itself would show counts as seen.
    """
    with tour(settler) as frames:
        parts = [(frame, _selectors_in(frame, frames, selectors)) for frame in frames]
        while True:
            unseen = [
                (frame, frame.call("onTour", "firstUnseen", own, whole_page and not frame.owner))
                for frame, own in parts
                if own
            ]
            if not (upcoming := next((one for one in unseen if one[1]), None)):
                break
            upcoming[0].call("onTour", "show", upcoming[1])
            settler.settle(after_input=True)
            yield


def _selectors_in(
    frame: FrameProbe, frames: Sequence[FrameProbe], selectors: Sequence[str]
) -> list[str]:
    """Those of its own document. An element in an inner frame counts as that frame."""
    inner = [one.prefix for one in frames if one.owner and one.owner.parent is frame]
    own = (
        next(
            (one.removesuffix(f" {INSIDE} ") for one in inner if selector.startswith(one)), selector
        )
        for selector in selectors
        if selector.startswith(frame.prefix)
    )
    return [selector.removeprefix(frame.prefix) for selector in dict.fromkeys(own)]
