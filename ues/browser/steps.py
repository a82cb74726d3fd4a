"""Carries out one step of a spec, and gives its receipt."""

import time
from typing import Any

from playwright.sync_api import Error, Locator
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from ues.browser.launch import first_line
from ues.browser.visit import Visit
from ues.context.trust import Untrusted
from ues.visual.capture import PAGE, Element
from ues.visual.findings import Finding
from ues.visual.spec import Step


def perform(
    opened: Visit, step: Step, target: Element | None, timeout_ms: float
) -> tuple[dict[str, Any], list[Finding]]:
    started = time.monotonic()
    opened.refused_navigation()
    locator = opened.page.locator(f"css={target.selector}") if target else None
    subject = step.target or "page"
    problem: Untrusted | str | None
    try:
        problem = _act(opened, step, locator, timeout_ms)
        opened.page.wait_for_load_state()
    except PlaywrightTimeoutError:
        problem = f"took no {step.action} in {timeout_ms:g} ms: it is disabled, covered or moving"
    except Error as error:
        problem = Untrusted(first_line(error), PAGE)
    fix = f"let {subject} take the {step.action}"
    faults = (
        [Finding("interaction", subject, step.action, problem, fix, target.box if target else None)]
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


def left_the_origins(opened: Visit, step: Step) -> list[Finding]:
    if not (origin := opened.refused_navigation()):
        return []
    problem = Untrusted(f"led to {origin}, which is not a named origin, and was stopped", PAGE)
    fix = "keep the page on its own origin, or have the user name the other one"
    return [Finding("interaction", step.target or "page", "navigation", problem, fix)]


def _act(opened: Visit, step: Step, locator: Locator | None, timeout_ms: float) -> str | None:
    """Returns what kept the step from being done."""
    if locator and step.click:
        locator.click(timeout=timeout_ms)
    elif locator and step.hover:
        locator.hover(timeout=timeout_ms)
    else:
        if locator:
            locator.focus(timeout=timeout_ms)
            if not locator.and_(opened.page.locator(":focus-within")).count():
                return "does not take the focus"
        if step.press:
            opened.page.keyboard.press(step.press)
        elif opened.probe.call("takesText"):
            opened.page.keyboard.type(step.type or "")
        else:
            return "has no editable field in focus"
    return None
