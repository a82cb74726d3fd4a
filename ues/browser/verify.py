"""Runs a spec on an open page: the three layers at first, and again after each step."""

import time
from collections.abc import Callable, Iterator, Sequence

from playwright.sync_api import Error

from ues.browser.camera import Camera
from ues.browser.steps import left_the_origins, perform
from ues.browser.visit import Visit
from ues.visual.elements import Judged, judge_elements, unchecked
from ues.visual.findings import Finding
from ues.visual.spec import ElementSpec, Responsive, Step, VisualSpec
from ues.visual.verification import Checkpoint
from ues.visual.viewports import touch_size

Shoot = Callable[[Checkpoint, Camera], None]
"""Does the pixel layer at a checkpoint."""

_POLL_MS = 50
_ROOM_BELOW = 100
_LEAST_ACTION_MS = 2000


class Walk:
    def __init__(self, opened: Visit, spec: VisualSpec, shoot: Shoot | None) -> None:
        self._opened = opened
        self._spec = spec
        self._shoot = shoot
        self._camera = opened.camera()
        self._known: dict[str, ElementSpec] = {}

    def checkpoints(self) -> list[Checkpoint]:
        first = Checkpoint(elements=self._judge(self._spec.elements))
        first.faults += unchecked(first.elements)
        self._photographed(first, pixels=True)
        if not self._spec.steps:
            return [first]
        with self._opened.probe.following_requests():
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
                return self._photographed(checkpoint, pixels=False)
            target = found.element
        patience = max(self._spec.wait_ms, _LEAST_ACTION_MS)
        checkpoint.action, checkpoint.faults = perform(self._opened, step, target, patience)
        done = not checkpoint.faults
        if done:
            checkpoint.elements = self._judge(step.elements)
            checkpoint.faults += left_the_origins(self._opened, step)
        checkpoint.action["focus"] = self._opened.probe.call("focus")
        return self._photographed(checkpoint, pixels=step.pixels and done)

    def _judge(self, elements: Sequence[ElementSpec]) -> list[Judged]:
        """A page may take a moment to come right, so a failure is measured again until `waitMs`."""
        for wanted in elements:
            self._known[wanted.id] = wanted.found_like(self._known.get(wanted.id))
        others = {relation.other for wanted in elements for relation in wanted.relations or ()}
        sought = [self._known[key] for key in dict.fromkeys([*(e.id for e in elements), *others])]
        probe = self._opened.probe

        def measure() -> list[Judged]:
            probe.settle()
            return judge_elements(elements, self._known, probe.find(sought))

        deadline = time.monotonic() + self._spec.wait_ms / 1000
        while True:
            last_try = time.monotonic() >= deadline
            try:
                judged = measure()
                if _passes_on_an_absence(judged):
                    # What is not shown may only be late.
                    probe.wait_for_content()
                    judged = measure()
                if last_try or not any(one.findings for one in judged):
                    return judged
            except Error:
                # The page went to a new document, or dropped a node, while it was measured.
                if last_try:
                    raise
            self._opened.page.wait_for_timeout(_POLL_MS)

    def _photographed(self, checkpoint: Checkpoint, *, pixels: bool) -> Checkpoint:
        if pixels and self._shoot:
            self._shoot(checkpoint, self._camera)
        checkpoint.faults += self._opened.guard.new_faults()
        _shoot_for_crops(checkpoint, self._camera)
        return checkpoint


def responsive_matrix(opened: Visit, limits: Responsive) -> Iterator[Checkpoint]:
    """The page is already open at the first viewport."""
    from ues.visual.layout import check_viewport

    for index, viewport in enumerate(limits.viewports):
        if index:
            opened.resize(viewport)
            opened.load()
        opened.require_success()
        opened.wait_for_content()
        opened.probe.settle()
        elements = opened.probe.layout(limits.ignore, touch_size(viewport.width, limits.min_touch))
        report = check_viewport(elements, viewport, limits)
        checkpoint = Checkpoint(
            scope=viewport.label, layout=report, faults=opened.guard.new_faults()
        )
        _shoot_for_crops(checkpoint, opened.camera())
        yield checkpoint


def _passes_on_an_absence(judged: Sequence[Judged]) -> bool:
    all_shown = all(one.element and one.element.visible for one in judged)
    return not all_shown and not any(one.findings for one in judged)


def _shoot_for_crops(checkpoint: Checkpoint, camera: Camera) -> None:
    if boxes := checkpoint.boxes_to_crop():
        checkpoint.shot = camera.overview(max(box.bottom for box in boxes) + _ROOM_BELOW)


def _skipped(step: Step, stopped_at: str) -> Checkpoint:
    problem, fix = f"was not run, since {stopped_at} was not done", f"repair {stopped_at} first"
    finding = Finding("interaction", step.target or "page", "skipped", problem, fix)
    action = {"kind": step.action, "target": step.target, "done": False}
    return Checkpoint(action=action, faults=[finding])
