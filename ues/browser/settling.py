"""Waits until a page has settled: its requests are answered, and its rendering is quiet."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Error, Page

from ues.browser.frames import script
from ues.browser.load_faults import LoadFaults
from ues.browser.probe import Probe
from ues.browser.requests import NETWORK_CHANGED, Requests, shown_url
from ues.errors import UesError, first_few

_QUIET_SECONDS = 0.1
_POLL_MS = 25
_MOTION_SECONDS = 2.0
_KNOWN_MOTION_SECONDS = 0.4
_TIMER_SECONDS = 5.0
_BUSY_SECONDS = 10.0
_UNSEEN_LOAD_MS = 3000
_MAX_UPDATES_A_SECOND = 10
_INSTALLED = 'globalThis[Symbol.for("ues.activity")]'

_of_page: dict[Page, "Settler"] = {}


@dataclass(frozen=True)
class Activity:
    """What `activity.js` saw in all frames since the last look."""

    asynchronous: bool
    """The page has used something that lets it go on after it has loaded."""
    lazy: bool
    """Scrolling may make it load or show more."""
    live: bool
    changed: str | None
    moved: bool
    updates: int
    owes: bool
    """It is still being parsed, has a short timer running, or waits for a worker or a socket."""
    has_timers: bool
    says_loading: bool
    loading: list[str]
    plain: bool
    """Chromium's own capture would be the same as Playwright's."""


class Settler:
    last: Activity
    """What the last look saw."""

    def __init__(self, page: Page, timeout_ms: int, *, owned: bool) -> None:
        """An `owned` page has its long timers held from the start, and not only during a check."""
        self.page = page
        self.probe = Probe(page, timeout_ms)
        self.requests = Requests(page)
        self.load_faults = LoadFaults(self.probe)
        self.masks: Sequence[str] = ()
        self._owned = owned
        self._missed_the_load = page.url != "about:blank"
        self._keeps_moving = self._stays_busy = False
        page.add_init_script(f"({script('activity.js')})(false, {json.dumps(owned)})")

    @classmethod
    def of(cls, page: Page, timeout_ms: int) -> "Settler":
        """That of a caller's page. The earlier it is first asked for, the more it knows."""
        if page not in _of_page:
            _of_page[page] = cls(page, timeout_ms, owned=False)
            page.on("close", _forget)
        _of_page[page].probe.timeout_ms = timeout_ms
        return _of_page[page]

    @contextmanager
    def visit(self, background: Sequence[str] | None) -> Iterator[None]:
        """One check. Afterwards a caller's page gets its timers and animations back."""
        self.requests.background = background or ()
        self.masks, self._keeps_moving, self._stays_busy = (), False, False
        if self._owned:
            self.requests.forget()
        try:
            yield
        finally:
            if not self._owned:
                with suppress(Error, UesError):
                    self._in_frames(f"{_INSTALLED}?.resume()")

    def settle(self, *, after_input: bool = False) -> Activity:
        """Raises `UesError`, which says what it waited for, if the page does not settle in time."""
        activity = self.look()
        if self._missed_the_load and activity.asynchronous:
            with suppress(Error):
                self.page.wait_for_load_state("networkidle", timeout=_UNSEEN_LOAD_MS)
        self._missed_the_load = False
        awaited = self._awaited(activity)
        is_static = not (
            activity.asynchronous or activity.owes or activity.moved or activity.changed
        )
        if is_static and not (awaited or after_input):
            return activity
        return self._wait()

    def look(self, *, hold_timers: bool = True) -> Activity:
        """Ends animations. Long timers are held, so a slow machine sees what a fast one does."""
        options = json.dumps({"masks": list(self.masks), "holdTimers": hold_timers})
        states = self._in_frames(f"({script('activity.js')})(true, false).look({options})")

        def anywhere(key: str) -> Any:
            return next((state[key] for state in states if state[key]), None)

        images = [url for state in states for url in state["images"]]
        loading = [shown_url(url) for url in images if not self.requests.is_background(url)]
        if anywhere("fonts"):
            loading.append("a font")
        self.last = Activity(
            asynchronous=bool(anywhere("asynchronous")),
            lazy=bool(anywhere("lazy")),
            live=bool(anywhere("live")) or self.requests.is_live,
            changed=anywhere("changed"),
            moved=bool(anywhere("moved")),
            updates=sum(state["updates"] for state in states),
            owes=bool(anywhere("owes")) or not states[0]["loaded"],
            has_timers=bool(anywhere("hasTimers")),
            says_loading=bool(anywhere("saysLoading")),
            loading=loading,
            plain=states[0]["plain"] and len(self.page.frames) == 1,
        )
        return self.last

    def let_time_pass(self, milliseconds: float) -> None:
        """Wait with all of the page's timers running."""
        self.look(hold_timers=False)
        self.page.wait_for_timeout(milliseconds)

    def unanswered(self, awaited: Sequence[str]) -> UesError:
        advice = "if it is meant to stay open, list it in backgroundRequests"
        return self._unsettled(f"it waits for {first_few(awaited)}; {advice}")

    def _awaited(self, activity: Activity) -> list[str]:
        if self._owned and NETWORK_CHANGED in self.requests.failed.values():
            raise UesError("this machine's network changed while the page was loading; run again")
        return self.requests.awaited() or activity.loading

    def _wait(self) -> Activity:
        started = answered = active = time.monotonic()
        limit = self.probe.timeout_ms / 1000
        updates = calm_looks = 0
        is_patient = False
        while True:
            self.probe.next_frame()
            activity = self.look(hold_timers=not is_patient)
            awaited, now = self._awaited(activity), time.monotonic()
            if awaited:
                if now - started > limit:
                    raise self.unanswered(awaited)
                answered, updates = now, 0
            answered = max(answered, self.requests.last_end)
            updates += activity.updates
            is_patient = not awaited and self._is_still_loading(activity, now - answered)
            if (
                awaited
                or is_patient
                or (activity.owes and now - answered < _TIMER_SECONDS)
                or self._is_rendering(activity, now - answered, updates)
            ):
                active, calm_looks = now, 0
                if now - started > 2 * limit:
                    raise self._unsettled("it keeps starting new work")
            else:
                calm_looks += 1
                # Looks are counted as well, since a stalled machine also passes for a quiet page.
                is_quiet = calm_looks >= 2 and now - max(active, answered) >= _QUIET_SECONDS
                if is_quiet or not activity.asynchronous:
                    return activity
            self.page.wait_for_timeout(_POLL_MS)

    def _is_still_loading(self, activity: Activity, waited: float) -> bool:
        """A page that says so gets longer for what would otherwise count as background work."""
        has_work = activity.has_timers or self.requests.has_open()
        if self._stays_busy or not (activity.says_loading and has_work):
            return False
        self._stays_busy = waited > min(_BUSY_SECONDS, self.probe.timeout_ms / 1000)
        return not self._stays_busy

    def _is_rendering(self, activity: Activity, waited: float, updates: int) -> bool:
        """An animation by script, a clock and a live feed never end, so their time is limited."""
        if not (activity.changed or activity.moved):
            return False
        if waited < (_KNOWN_MOTION_SECONDS if self._keeps_moving else _MOTION_SECONDS):
            return True
        if not activity.changed or activity.live or updates < _MAX_UPDATES_A_SECOND * waited:
            self._keeps_moving = True
            return False
        if waited > min(_BUSY_SECONDS, self.probe.timeout_ms / 1000):
            advice = "if it is meant to, mask it"
            raise self._unsettled(f"the text in {activity.changed} keeps changing; {advice}")
        return True

    def _unsettled(self, cause: str) -> UesError:
        return UesError(f"the page did not settle: {cause}")

    def _in_frames(self, expression: str) -> list[Any]:
        """The value of `expression` among the scripts of each frame, the main one first."""
        values = [self.probe.evaluate(expression)]
        for frame in self.page.frames[1:]:
            # A lazy frame has no address, and no document to ask, until it is near the screen.
            if frame.url.startswith(("http", "about:", "blob:", "data:", "file:")):
                with suppress(Error):
                    root = frame.locator(":root")
                    values.append(root.evaluate(f"() => {expression}", timeout=1000))
        return values


def _forget(page: Page) -> None:
    del _of_page[page]
