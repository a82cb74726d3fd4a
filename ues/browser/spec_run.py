"""Runs a spec on an open page: the three layers at first, and again after each step."""

import time
from collections.abc import Callable, Iterator, Sequence

from playwright.sync_api import Error

from ues.browser.screenshots import Screenshotter
from ues.browser.session import PageSession
from ues.browser.steps import left_the_origins, perform
from ues.visual.elements import ElementResult, check_elements, unchecked
from ues.visual.findings import PageFinding
from ues.visual.spec import ElementSpec, Responsive, Step, VisualSpec
from ues.visual.verification import Checkpoint
from ues.visual.viewports import touch_size

Shoot = Callable[[Checkpoint, Screenshotter], None]
"""Does the pixel layer at a checkpoint."""

_POLL_MS = 50
_ROOM_BELOW = 100
_MIN_ACTION_MS = 2000


class SpecRun:
    def __init__(self, session: PageSession, spec: VisualSpec, shoot: Shoot | None) -> None:
        self._session = session
        self._spec = spec
        self._shoot = shoot
        self._screenshotter = session.screenshotter()
        self._known: dict[str, ElementSpec] = {}

    def checkpoints(self) -> list[Checkpoint]:
        first = Checkpoint(elements=self._judge(self._spec.elements))
        first.faults += unchecked(first.elements)
        self._finished(first, pixels=True)
        if not self._spec.steps:
            return [first]
        with self._session.probe.following_requests():
            return [first, *self._steps()]

    def _steps(self) -> Iterator[Checkpoint]:
        stopped_at = None
        for scope, step in zip(self._spec.step_ids(), self._spec.steps, strict=True):
            checkpoint = _skipped(step, stopped_at) if stopped_at else self._step(step, scope)
            checkpoint.scope = scope
            yield checkpoint
            if not stopped_at and not (checkpoint.action or {}).get("done"):
                stopped_at = scope

    def _step(self, step: Step, scope: str) -> Checkpoint:
        checkpoint = Checkpoint(scope=scope)
        target = None
        if step.target:
            [found] = self._judge([ElementSpec(id=step.target)])
            if found.findings:
                checkpoint.action = {"kind": step.action, "target": step.target, "done": False}
                checkpoint.elements = [found]
                return self._finished(checkpoint, pixels=False)
            target = found.element
        timeout_ms = max(self._spec.wait_ms, _MIN_ACTION_MS)
        checkpoint.action, checkpoint.faults = perform(self._session, step, target, timeout_ms)
        done = not checkpoint.faults
        if done:
            checkpoint.elements = self._judge(step.elements)
            checkpoint.faults += left_the_origins(self._session, step)
        checkpoint.action["focus"] = self._session.probe.call("focus")
        return self._finished(checkpoint, pixels=step.pixels and done)

    def _judge(self, elements: Sequence[ElementSpec]) -> list[ElementResult]:
        """A page may take a moment to come right, so a failure is measured again until `waitMs`."""
        for wanted in elements:
            self._known[wanted.id] = wanted.with_locator_of(self._known.get(wanted.id))
        others = {relation.other for wanted in elements for relation in wanted.relations or ()}
        sought = [self._known[key] for key in dict.fromkeys([*(e.id for e in elements), *others])]
        probe = self._session.probe

        def measure() -> list[ElementResult]:
            probe.settle()
            return check_elements(elements, self._known, probe.find(sought))

        deadline = time.monotonic() + self._spec.wait_ms / 1000
        while True:
            last_try = time.monotonic() >= deadline
            try:
                results = measure()
                if _passes_on_an_absence(results):
                    # What is not shown may only be late.
                    probe.wait_for_content()
                    results = measure()
                if last_try or not any(one.findings for one in results):
                    return results
            except Error:
                # The page went to a new document, or dropped a node, while it was measured.
                if last_try:
                    raise
            self._session.page.wait_for_timeout(_POLL_MS)

    def _finished(self, checkpoint: Checkpoint, *, pixels: bool) -> Checkpoint:
        if pixels and self._shoot:
            self._shoot(checkpoint, self._screenshotter)
        checkpoint.faults += self._session.guard.new_faults()
        _shoot_for_crops(checkpoint, self._screenshotter)
        return checkpoint


def responsive_matrix(session: PageSession, limits: Responsive) -> Iterator[Checkpoint]:
    """The page is already open at the first viewport."""
    from ues.visual.layout import check_viewport

    for index, viewport in enumerate(limits.viewports):
        if index:
            session.resize(viewport)
            session.load()
        session.require_success()
        session.wait_for_content()
        session.probe.settle()
        elements = session.probe.layout(limits.ignore, touch_size(viewport.width, limits.min_touch))
        report = check_viewport(elements, viewport, limits)
        checkpoint = Checkpoint(
            scope=viewport.label, layout=report, faults=session.guard.new_faults()
        )
        _shoot_for_crops(checkpoint, session.screenshotter())
        yield checkpoint


def _passes_on_an_absence(results: Sequence[ElementResult]) -> bool:
    all_shown = all(one.element and one.element.visible for one in results)
    return not all_shown and not any(one.findings for one in results)


def _shoot_for_crops(checkpoint: Checkpoint, screenshotter: Screenshotter) -> None:
    if boxes := checkpoint.boxes_to_crop():
        checkpoint.shot = screenshotter.overview(max(box.bottom for box in boxes) + _ROOM_BELOW)


def _skipped(step: Step, stopped_at: str) -> Checkpoint:
    problem, fix = f"was not run, since {stopped_at} was not done", f"repair {stopped_at} first"
    finding = PageFinding("interaction", step.target or "page", "skipped", problem, fix)
    action = {"kind": step.action, "target": step.target, "done": False}
    return Checkpoint(action=action, faults=[finding])
