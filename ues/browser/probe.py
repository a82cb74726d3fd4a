"""Measures a page and its frames through Chromium's own protocol."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

from playwright.sync_api import CDPSession, Error, Frame, FrameLocator, Locator, Page
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from ues.browser.frames import INSIDE, FrameProbe, Owner, result_of
from ues.errors import UesError
from ues.visual.box import Box
from ues.visual.capture import MAX_BOXES, Capture, Element
from ues.visual.spec import ElementSpec

T = TypeVar("T")
_NAVIGATION_RETRIES = 3


class Probe:
    def __init__(self, page: Page, timeout_ms: int) -> None:
        if browser_name(page) != "chromium":
            raise UesError("roles and names are read from Chromium, and this page is not in it")
        self.page = page
        self.timeout_ms = timeout_ms
        self._session = page.context.new_cdp_session(page)
        self._frame_sessions: dict[str, CDPSession] = {}
        """Those of the frames that run in a process of their own."""
        page.on("framenavigated", self._forget_world)

    @cached_property
    def frame_id(self) -> str:
        return str(self.send("Page.getFrameTree")["frameTree"]["frame"]["id"])

    @cached_property
    def main(self) -> FrameProbe:
        return FrameProbe(self.send, self.frame_id)

    def send(self, method: str, **parameters: Any) -> dict[str, Any]:
        return self._send(self._session, method, **parameters)

    def on_log(self, listener: Callable[[dict[str, Any]], None]) -> None:
        """Chromium's own messages. Hearing the console would slow a page that logs much."""
        self._session.on("Log.entryAdded", lambda event: listener(event["entry"]))
        self.send("Log.enable")

    def evaluate(self, expression: str) -> Any:
        """Run a script among the page's own, which could change its result."""
        ask = partial(self.send, "Runtime.evaluate", expression=expression, returnByValue=True)
        return result_of(self._retried(ask)).get("value")

    def call(self, function: str, *arguments: object) -> Any:
        """Run a function of `probe.js` in the main frame."""
        return self._retried(lambda: self.main.call(function, *arguments))

    def next_frame(self) -> None:
        self.call("nextFrame")

    def frames(self) -> Iterator[FrameProbe]:
        """The main frame, then the others. Those are looked up only if they are asked for."""
        frames = [self.main]
        for frame in frames:
            yield frame
            if len(self.page.frames) > 1:
                inner = (self._frame(frame_id, owner) for frame_id, owner in frame.owners())
                frames += filter(None, inner)

    def find(self, wanted: Sequence[ElementSpec]) -> Capture:
        """The matches of each of `wanted`. Frames are searched for what the page itself lacks."""
        located: dict[str, list[Element]] = {one.id: [] for one in wanted}
        self.call("view")  # gets past a navigation
        for frame in self.frames():
            capture = frame.find(wanted)
            for one in wanted:
                located[one.id] += self._on_screen(capture.matches(one))
            if not frame.owner and not (wanted := [one for one in wanted if not located[one.id]]):
                break
        return Capture([one for found in located.values() for one in found], located=located)

    def notable(
        self, selector: str | None, words: str, limit: int, *, with_text: bool
    ) -> tuple[list[Element], int]:
        """At most `limit` elements worth listing, and how many there are."""
        elements: list[Element] = []
        total = 0
        for frame in self.frames():
            found, count = frame.notable(
                selector, words, limit - len(elements), with_text=with_text
            )
            elements += self._on_screen(found)
            total += count
        return elements, total

    def layout(self, ignore: Sequence[str], touch_size: float) -> list[Element]:
        """What a person sees: text, controls, images, and boxes that make the page scroll."""
        elements: list[Element] = []
        for frame in self.frames():
            if not frame.owner:
                elements += frame.layout(ignore, touch_size, MAX_BOXES)
                continue
            selector = frame.prefix.removesuffix(f" {INSIDE} ")
            places = (at for at, one in enumerate(elements) if one.selector == selector)
            if (holder := next(places, None)) is not None:
                inner = frame.layout(ignore, touch_size, MAX_BOXES - len(elements))
                elements += _inside(inner, elements[holder], holder, len(elements))
        return elements

    def landmarks(self, area: Box) -> list[Element]:
        return [element for frame in self.frames() for element in frame.landmarks(area)]

    def frame_of(self, selector: str) -> tuple[FrameProbe, str]:
        """The frame of a measured element, and the element's selector in it."""
        frames = self.frames() if INSIDE in selector else [self.main]
        holders = [frame for frame in frames if selector.startswith(frame.prefix)]
        return holders[-1], selector.removeprefix(holders[-1].prefix)

    def _on_screen(self, elements: list[Element]) -> list[Element]:
        """The elements of frames get their place in the viewport."""
        if all(element.screen_box for element in elements):
            return elements
        view = Box(**self.call("view"))
        return [replace(one, screen_box=one.box.in_image(view, 1)) for one in elements]

    def _frame(self, frame_id: str, owner: Owner) -> FrameProbe | None:
        """None for a frame that has no document, as one that was refused or has not loaded."""
        for session in self._sessions_that_may_hold(frame_id):
            frame = FrameProbe(partial(self._send, session), frame_id, owner)
            with suppress(Error):
                frame.world()
                return None if frame.call("isErrorPage") else frame
        return None

    def _sessions_that_may_hold(self, frame_id: str) -> Iterator[CDPSession]:
        yield self._session
        yield from list(self._frame_sessions.values())
        for frame in self.page.frames[1:]:
            # Playwright refuses a frame that shares the process of its parent.
            with suppress(Error):
                session = self.page.context.new_cdp_session(frame)
                root = self._send(session, "Page.getFrameTree")["frameTree"]["frame"]["id"]
                self._frame_sessions[root] = session
        if frame_id in self._frame_sessions:
            yield self._frame_sessions[frame_id]

    def _send(self, session: CDPSession, method: str, **parameters: Any) -> dict[str, Any]:
        try:
            return session.send(method, parameters, timeout=self.timeout_ms)
        except PlaywrightTimeoutError:
            raise UesError(f"the page did not answer within {self.timeout_ms} ms") from None

    def _retried(self, ask: Callable[[], T]) -> T:
        """Asks again if the page has meanwhile gone to a new document."""
        for _ in range(_NAVIGATION_RETRIES):
            try:
                return ask()
            except Error:
                self.main.forget_world()
                self.page.wait_for_load_state("domcontentloaded")
        return ask()

    def _forget_world(self, frame: Frame) -> None:
        if frame is self.page.main_frame and "main" in vars(self):
            self.main.forget_world()


def _inside(inner: list[Element], frame: Element, holder: int, first: int) -> Iterator[Element]:
    """A frame scrolls its own content, so that is a layer of its own and overflows nothing."""
    for element in inner:
        left, right = max(element.box.x, frame.box.x), min(element.box.right, frame.box.right)
        yield replace(
            element,
            box=element.box._replace(x=left, width=max(right - left, 0))
            if element.box.right > frame.box.right
            else element.box,
            visible=element.visible and right > left,
            parent=holder if element.parent is None else first + element.parent,
            layer=hash((holder, element.layer)),
        )


def locate(page: Page, selector: str) -> Locator:
    """Playwright's locator for one of our selectors, which may lead through frames."""
    scope: Page | Locator | FrameLocator = page
    *outer, last = (part.strip() for part in selector.split(INSIDE))
    for part in outer:
        holder = scope.locator(part.replace(":host", ":scope", 1))
        is_frame = holder.and_(scope.locator("iframe, frame")).count()
        scope = holder.first.content_frame if is_frame else holder
    return scope.locator(last.replace(":host", ":scope", 1))


@contextmanager
def listening(page: Page, listeners: dict[Any, Any]) -> Iterator[None]:
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        yield
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)


def browser_name(page: Page) -> str:
    browser = page.context.browser
    return browser.browser_type.name if browser else "chromium"
