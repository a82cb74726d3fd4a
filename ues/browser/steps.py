"""Carries out one step of a spec, and gives its receipt."""

import re
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import urljoin

from playwright.sync_api import Error, Locator
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from ues.browser.frames import INSIDE
from ues.browser.launch import first_line
from ues.browser.origins import origin_of
from ues.browser.probe import locate
from ues.browser.session import PageSession
from ues.context.trust import Untrusted
from ues.visual.capture import PAGE, Element
from ues.visual.environment import matches_url
from ues.visual.findings import PageFinding
from ues.visual.spec import PAGE_ENDS, Awaited, Step

# Its target is known to be in reach, so only a slow machine needs this long.
_ACTION_MS = 10_000
_POLL_MS = 50
_ISO_MOMENT = re.compile(r"\d{4}-W?\d\d(-\d\d(T[\d:.]+)?)?|\d\d:[\d:.]+")
_TAKES_A_MOMENT = "(field) => /^(date|time|month|week)/.test(field.type)"


def perform(
    session: PageSession, step: Step, target: Element | None
) -> tuple[dict[str, Any], list[PageFinding]]:
    started = time.monotonic()
    session.refused_navigation()
    subject = step.target or "page"
    timeout_ms = min(_ACTION_MS, session.probe.timeout_ms)
    problem: Untrusted | str | None
    if step.wait is None:
        session.settler.requests.begin_action()
    try:
        problem = _act(session, step, target, timeout_ms)
    except PlaywrightTimeoutError:
        problem = f"took no {step.action} in {timeout_ms:g} ms: it is disabled, covered or moving"
    except Error as error:
        problem = Untrusted(first_line(error), PAGE)
    session.settler.requests.end_action()
    fix = f"let {subject} take the {step.action}"
    faults = (
        [
            PageFinding(
                "interaction", subject, step.action, problem, fix, target.box if target else None
            )
        ]
        if problem
        else []
    )
    receipt = {
        "kind": step.action,
        "target": step.target,
        # What is typed may be a password, so a receipt has only its length.
        **({"key": step.press} if step.press else {}),
        **({"characters": len(step.type)} if step.type is not None else {}),
        **({"option": step.select} if step.select is not None else {}),
        "done": not faults,
        "durationMs": round((time.monotonic() - started) * 1000),
    }
    return receipt, faults


def left_the_origins(session: PageSession, step: Step) -> list[PageFinding]:
    if not (origin := session.refused_navigation()):
        return []
    problem = Untrusted(f"led to {origin}, which is not a named origin, and was stopped", PAGE)
    fix = "keep the page on its own origin, or have the user name the other one"
    return [PageFinding("interaction", step.target or "page", "navigation", problem, fix)]


def _act(session: PageSession, step: Step, target: Element | None, timeout_ms: float) -> str | None:
    """Returns what kept the step from being done."""
    if step.navigate:
        return _navigate(session, step.navigate)
    if step.wait is not None:
        return _wait(session, step.wait)
    if step.scroll is not None:
        return _scroll(session, step.scroll, target)
    if not target:
        return _use_keyboard(session, step)
    pointed = _locator(session, target.stand_in or target.selector or "")
    own = _locator(session, target.selector or "")
    if step.click:
        pointed.click(timeout=timeout_ms)
    elif step.hover:
        pointed.hover(timeout=timeout_ms)
    elif step.select is not None:
        return _select(own, step.select, timeout_ms)
    else:
        # Focus alone may start a smooth scroll, which the first key would stop at any point.
        pointed.scroll_into_view_if_needed(timeout=timeout_ms)
        own.focus(timeout=timeout_ms)
        if not own.evaluate("(element) => element.matches(':focus-within')"):
            return "does not take the focus"
        if step.type and _ISO_MOMENT.fullmatch(step.type) and own.evaluate(_TAKES_A_MOMENT):
            # Its keys would go to fields whose order depends on the locale.
            own.fill(step.type, timeout=timeout_ms)
        else:
            return _use_keyboard(session, step)
    return None


def _locator(session: PageSession, selector: str) -> Locator:
    """Playwright's `>` also leads into a shadow root, and lists what it finds there last."""
    found = locate(session.page, selector)
    return found.last if f"{INSIDE} :host" in selector else found.first


def _use_keyboard(session: PageSession, step: Step) -> str | None:
    if step.press:
        session.page.keyboard.press(step.press)
    elif session.probe.call("takesText"):
        session.page.keyboard.type(step.type or "")
    else:
        return "has no editable field in focus"
    return None


def _select(field: Locator, options: str | list[str], timeout_ms: float) -> str | None:
    offered = field.evaluate(
        "(list) => [...(list.options ?? [])].flatMap((o) => [o.value, o.label])"
    )
    wanted = [options] if isinstance(options, str) else options
    for option in wanted:
        if option not in offered:
            return f"has no option {option!r}; a list that is no <select> takes clicks"
    if len(wanted) > 1 and field.get_attribute("multiple") is None:
        return f"takes one option, not {len(wanted)}"
    field.select_option(options, timeout=timeout_ms, force=not field.is_visible())
    return None


def _scroll(session: PageSession, place: int | str, target: Element | None) -> str | None:
    frame, own = session.probe.main, None
    if target:
        frame, own = session.probe.frame_of(target.stand_in or target.selector or "")
    if isinstance(place, str) and place not in PAGE_ENDS:
        frame.call("scrollToElement", own)
    elif not frame.call("scrollAsAsked", own, place):
        return "cannot be scrolled: it has no more to show, or its overflow is hidden"
    return None


def _navigate(session: PageSession, where: str) -> str | None:
    page = session.page
    moves = {"back": page.go_back, "forward": page.go_forward, "reload": page.reload}
    if where in moves:
        before = page.url
        response = moves[where]()
        if page.url == "about:blank" or (not response and page.url == before):
            return f"has no page to go {where} to"
    elif origin_of(address := urljoin(page.url, where)) in session.guard.origins.named:
        response = page.goto(address)
    else:
        return f"cannot go to {where}, which is not on a named origin"
    failed = response and response.status >= HTTPStatus.BAD_REQUEST
    return f"{where} answers with status {response.status}" if response and failed else None


def _wait(session: PageSession, awaited: int | str | Awaited) -> str | None:
    """An element has been waited for already, as the step's target."""
    if isinstance(awaited, int):
        session.settler.let_time_pass(awaited)
    if not isinstance(awaited, Awaited):
        return None
    requests, pattern = session.settler.requests, awaited.request or awaited.url or ""

    def succeeded() -> bool:
        seen = requests.succeeded if awaited.request else [session.page.url]
        return any(matches_url(pattern, url) for url in seen)

    def failure() -> str | None:
        failed = requests.failed if awaited.request else {}
        return next((why for url, why in failed.items() if matches_url(pattern, url)), None)

    if _until(session, lambda: succeeded() or bool(failure())) and succeeded():
        return None
    if why := failure():
        return f"the request for {pattern} failed: {why}"
    what = "no request for" if awaited.request else "the page did not reach"
    return f"{what} {pattern} within {session.probe.timeout_ms} ms"


def _until(session: PageSession, holds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + session.probe.timeout_ms / 1000
    while not holds():
        if time.monotonic() > deadline:
            return False
        session.settler.let_time_pass(_POLL_MS)
    return True
