"""Carries out one step of a spec, and gives its receipt."""

import time
from typing import Any

from playwright.sync_api import Error, Locator
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from ues.browser.launch import first_line
from ues.browser.session import PageSession
from ues.context.trust import Untrusted
from ues.visual.capture import PAGE, Element
from ues.visual.findings import PageFinding
from ues.visual.spec import Step


def perform(
    session: PageSession, step: Step, target: Element | None, timeout_ms: float
) -> tuple[dict[str, Any], list[PageFinding]]:
    started = time.monotonic()
    session.refused_navigation()
    locator = session.page.locator(f"css={target.selector}") if target else None
    subject = step.target or "page"
    problem: Untrusted | str | None
    try:
        problem = _act(session, step, locator, timeout_ms)
        session.page.wait_for_load_state()
    except PlaywrightTimeoutError:
        problem = f"took no {step.action} in {timeout_ms:g} ms: it is disabled, covered or moving"
    except Error as error:
        problem = Untrusted(first_line(error), PAGE)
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


def _act(
    session: PageSession, step: Step, locator: Locator | None, timeout_ms: float
) -> str | None:
    """Returns what kept the step from being done."""
    if locator and step.click:
        locator.click(timeout=timeout_ms)
    elif locator and step.hover:
        locator.hover(timeout=timeout_ms)
    else:
        if locator:
            locator.focus(timeout=timeout_ms)
            if not locator.and_(session.page.locator(":focus-within")).count():
                return "does not take the focus"
        if step.press:
            session.page.keyboard.press(step.press)
        elif session.probe.call("takesText"):
            session.page.keyboard.type(step.type or "")
        else:
            return "has no editable field in focus"
    return None
