"""Stable screenshots: fonts loaded, animations and caret off, and two equal shots."""

import base64
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from playwright.sync_api import Locator, Page

from ues.browser.frames import INSIDE
from ues.browser.probe import browser_name, locate
from ues.browser.settling import Settler
from ues.errors import UesError
from ues.visual.box import Box
from ues.visual.elements import ElementResult
from ues.visual.png import MAX_PIXELS, Png
from ues.visual.raster import crop, encode
from ues.visual.verification import Landmarks, Screenshot

MAX_OVERVIEW_HEIGHT = 20_000
_MASK_COLOUR = (255, 0, 255, 255)
_MIN_SHOTS = 4
_RECTS = "(all) => window === top ? all.map((one) => one.getBoundingClientRect().toJSON()) : []"
_ROOTS = ("html", "body", ":root", "*")
_STABLE_WITHIN_SECONDS = 2


class StableScreenshot(NamedTuple):
    png: bytes
    previous: bytes | None
    """The shot before it, if the two still differed when time ran out."""


class Screenshotter:
    def __init__(self, page: Page, settler: Settler | None) -> None:
        """Only Chromium has a `settler`, and the page has settled when a shot is asked for."""
        self._page = page
        self._settler = settler
        self._probe = settler.probe if settler else None
        self.browser = browser_name(page)

    def stable(
        self,
        part: Locator | None = None,
        *,
        masks: Sequence[str | Locator] = (),
        full_page: bool = False,
        expected: bytes | None = None,
        may_be_masked: bool = False,
    ) -> StableScreenshot:
        """Shoot until two shots are equal. The expected file counts as an earlier shot."""
        hidden = [locator for mask in masks for locator in self._located(mask)]
        shoot = partial(self._shoot, part, hidden, full_page=full_page)
        # The masks of a baseline were measured before it was written.
        if (previous := shoot()) == expected and not any(mask in _ROOTS for mask in masks):
            return StableScreenshot(previous, None)
        if not may_be_masked:
            self._require_something_unmasked(part, hidden, full_page=full_page)
        deadline = time.monotonic() + _STABLE_WITHIN_SECONDS
        shots = 1
        while True:
            if self._settler:
                self._settler.look()
            if (png := shoot()) in (previous, expected):
                return StableScreenshot(png, None)
            shots += 1
            if shots >= _MIN_SHOTS and time.monotonic() > deadline:
                return StableScreenshot(png, previous)
            previous = png

    def _located(self, mask: str | Locator) -> list[Locator]:
        """As for elements, frames are searched for a selector that the page itself lacks."""
        if not isinstance(mask, str):
            return [mask]
        own, frames = locate(self._page, mask), self._page.frames[1:]
        if not frames or INSIDE in mask or own.count():
            return [own]
        return [frame.locator(mask) for frame in frames if frame.url]

    def locate(self, png: Png, part: Locator | None, *, full_page: bool) -> Screenshot | None:
        """Which part of the page a screenshot that was just taken shows."""
        if not self._probe:
            return None
        view = Box(**self._probe.call("view"))
        if part:
            box = part.bounding_box()
            return box and Screenshot(
                png, Box(**box)._replace(x=view.x + box["x"], y=view.y + box["y"])
            )
        scale = self._probe.call("scale", full_page)
        x, y = (0, 0) if full_page else (view.x, view.y)
        return Screenshot(png, Box(x, y, png.width / scale, png.height / scale))

    def landmarks(self, shot: Screenshot | None, results: Sequence[ElementResult]) -> Landmarks:
        if not (shot and self._probe):
            return []
        return shot.landmarks(self._probe.landmarks(shot.shown), results)

    def overview(self, height: float = MAX_OVERVIEW_HEIGHT) -> Screenshot:
        """The page from its top, at one pixel to a CSS pixel."""
        width = MAX_PIXELS // MAX_OVERVIEW_HEIGHT
        png = Png.load(
            self._page.screenshot(
                full_page=True,
                clip={
                    "x": 0,
                    "y": 0,
                    "width": width,
                    "height": min(max(height, 1), MAX_OVERVIEW_HEIGHT),
                },
                animations="disabled",
                scale="css",
            )
        )
        return Screenshot(png, Box(0, 0, *png.size))

    def _require_something_unmasked(
        self, part: Locator | None, masks: list[Locator], *, full_page: bool
    ) -> None:
        if not self._probe:
            return
        boxes: list[object] = []
        for mask in masks:
            if (clipped := self._clipped(mask)) is None:
                boxes += [box for one in mask.all() if (box := one.bounding_box())]
            else:
                view = Box(**self._probe.call("view"))
                boxes += [box.in_image(view, 1)._asdict() for box in clipped]
        if boxes and self._probe.call("allMasked", boxes, part and part.bounding_box(), full_page):
            raise UesError("the masks cover all that is shown, which leaves nothing to compare")

    def _shoot(self, part: Locator | None, masks: list[Locator], *, full_page: bool) -> bytes:
        """Playwright masks a whole box, and with it what lies beside a list that it scrolls in."""
        if part and masks and self._probe:
            part.scroll_into_view_if_needed()
        clipped = [(mask, self._clipped(mask)) for mask in masks]
        whole = [mask for mask, boxes in clipped if boxes is None]
        png = self._take(part, whole, full_page=full_page)
        boxes = [box for _, boxes in clipped for box in boxes or ()]
        shot = self.locate(Png.load(png), part, full_page=full_page) if boxes else None
        if shot and part:
            shot = Screenshot(shot.png, _in_whole_pixels(shot.shown))
        return _masked(shot, boxes) if shot else png

    def _clipped(self, mask: Locator) -> list[Box] | None:
        """What shows of its elements, or None if nothing cuts them off."""
        if not (self._probe and (rects := mask.evaluate_all(_RECTS))):
            return None
        boxes = self._probe.call("clippedMask", rects)
        return None if boxes is None else [Box(**box) for box in boxes]

    def _take(self, part: Locator | None, masks: list[Locator], *, full_page: bool) -> bytes:
        if part:
            return part.screenshot(animations="disabled", mask=masks)
        plain = self._settler and self._settler.last.plain and not (masks or full_page)
        return (plain and self._quick_shot()) or self._page.screenshot(
            animations="disabled", mask=masks, full_page=full_page
        )

    def _quick_shot(self) -> bytes | None:
        """Chromium's fast encoder, which Playwright has no option for.

        It must take the whole viewport: a clip would reset the device that Playwright emulates.
        """
        assert self._probe is not None
        reply = self._probe.send("Page.captureScreenshot", optimizeForSpeed=True)
        png = base64.b64decode(reply["data"])
        size = self._page.viewport_size
        return png if size and Png.load(png).size == (size["width"], size["height"]) else None


def _masked(shot: Screenshot, boxes: Sequence[Box]) -> bytes:
    pixels = crop(shot.png, Box(0, 0, *shot.png.size))
    for box in boxes:
        pixels[shot.place(_in_whole_pixels(box)).slices()] = _MASK_COLOUR
    return encode(pixels)


def _in_whole_pixels(box: Box) -> Box:
    """Chromium paints a box, and Playwright cuts one out, along whole CSS pixels."""
    rows, columns = box.slices()
    return Box(columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start)
