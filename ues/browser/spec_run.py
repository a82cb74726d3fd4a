"""Runs a spec on an open page: the three layers at first, and again after each step."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Protocol

from playwright.sync_api import Error

from ues.browser.measuring import measure
from ues.browser.screenshots import Screenshotter
from ues.browser.scrolling import further_screens, load_lazy_content
from ues.browser.session import PageSession
from ues.browser.steps import left_the_origins, perform
from ues.visual.elements import ElementResult, check_elements, unchecked
from ues.visual.findings import PageFinding
from ues.visual.spec import ElementSpec, Responsive, Step, VisualSpec
from ues.visual.verification import Checkpoint
from ues.visual.viewports import touch_size

MAX_SCREENS = 50
_FIRST_SCREEN_ONLY = "the baseline has only the first screen; --ues-update adds those below it"
_POLL_MS = 50
_ROOM_BELOW = 100


class PixelLayer(Protocol):
    def shoot(self, checkpoint: Checkpoint, screenshotter: Screenshotter) -> None: ...

    def has_baseline(self, screen: str, first: str) -> bool:
        """Whether the further `screen` of the scope `first` is to be compared."""


class SpecRun:
    def __init__(self, session: PageSession, spec: VisualSpec, pixels: PixelLayer | None) -> None:
        self.remarks: list[str] = []
        self._session = session
        self._settler = session.settler
        self._spec = spec
        self._pixels = pixels
        self._screenshotter = session.screenshotter()
        self._known: dict[str, ElementSpec] = {}
        self._is_settled = False
        self._settler.masks = spec.pixels.masks if spec.pixels else ()

    def checkpoints(self) -> list[Checkpoint]:
        self._session.wait_for_content()
        self._is_settled = True
        first = Checkpoint(elements=self._judge(self._spec.elements))
        first.faults += unchecked(first.elements)
        return [*self._finished(first, pixels=True), *self._steps()]

    def usable_elements(self, first: Checkpoint) -> list[ElementSpec]:
        """The spec's elements that a user could see and reach in `first`."""
        results = [one for one in first.elements if one.wanted.must_show and not one.findings]
        if self._spec.steps and not self._session.url:
            # A caller's page is not loaded again, so what the steps have hidden stays hidden.
            results = self._judge([ElementSpec(id=one.id) for one in results], _POLL_MS)
        listed = {wanted.id: wanted for wanted in self._spec.elements}
        return [
            listed[one.id]
            for one in results
            if one.element and not one.element.obstacle and not one.findings
        ]

    def matrix(self, limits: Responsive, usable: Sequence[ElementSpec]) -> Iterator[Checkpoint]:
        """The page is already open at the first viewport. `usable` must stay so at each one."""
        from ues.visual.layout import check_viewport

        session = self._session
        self._known = {wanted.id: wanted for wanted in usable}
        # Words and places may differ with the size, so only the id is asked for.
        wanted = [ElementSpec(id=key) for key in self._known if key not in limits.may_hide]
        for index, viewport in enumerate(limits.viewports):
            if index:
                session.resize(viewport)
                session.load()
            session.require_success()
            session.wait_for_content()
            self._is_settled = True
            boxes = session.probe.layout(
                limits.ignore, touch_size(viewport.width, limits.min_touch)
            )
            report = check_viewport(boxes, viewport, limits)
            elements = [*map(_with_may_hide_advice, self._judge(wanted))]
            checkpoint = Checkpoint(scope=viewport.label, layout=report, elements=elements)
            yield from self._finished(checkpoint, pixels=False)

    def _steps(self) -> Iterator[Checkpoint]:
        stopped_at = None
        for scope, step in zip(self._spec.step_ids(), self._spec.steps, strict=True):
            done = [_skipped(step, scope, stopped_at)] if stopped_at else self._step(step, scope)
            yield from done
            if not stopped_at and not (done[0].action or {}).get("done"):
                stopped_at = scope

    def _step(self, step: Step, scope: str) -> list[Checkpoint]:
        checkpoint = Checkpoint(scope=scope)
        target = None
        if step.target:
            found = self._target(step, step.target)
            if found.findings:
                checkpoint.action = {"kind": step.action, "target": step.target, "done": False}
                checkpoint.elements = [found]
                return self._finished(checkpoint, pixels=False)
            target = found.element
        address = self._session.page.url.partition("#")[0]
        checkpoint.action, checkpoint.faults = perform(self._session, step, target)
        self._is_settled = False
        done = not checkpoint.faults
        if done:
            if step.settle:
                self._settle()
                is_new = step.navigate or self._session.page.url.partition("#")[0] != address
                if is_new or (step.pixels and self._spec.pixels and self._spec.pixels.full_page):
                    load_lazy_content(self._settler)
            checkpoint.elements = self._judge(step.elements)
            checkpoint.faults += left_the_origins(self._session, step)
        checkpoint.action["focus"] = self._session.probe.call("focus")
        return self._finished(checkpoint, pixels=step.pixels and done)

    def _target(self, step: Step, target: str) -> ElementResult:
        for wanted in step.elements:
            self._known.setdefault(wanted.id, wanted)
        wait_ms = self._session.probe.timeout_ms if step.action == "wait" else None
        [found] = self._judge([ElementSpec(id=target)], wait_ms)
        return found

    def _settle(self) -> None:
        self._settler.settle(after_input=True)
        self._is_settled = True

    def _judge(
        self, elements: Sequence[ElementSpec], wait_ms: int | None = None
    ) -> list[ElementResult]:
        """A page may take a moment to come right, so a failure is measured again until `waitMs`."""
        if not elements:
            return []
        for wanted in elements:
            self._known[wanted.id] = wanted.with_locator_of(self._known.get(wanted.id))
        others = {relation.other for wanted in elements for relation in wanted.relations or ()}
        sought = [self._known[key] for key in dict.fromkeys([*(e.id for e in elements), *others])]
        must_show = {one.id for one in elements if one.must_show} if self._is_settled else set()
        deadline = time.monotonic() + (wait_ms or self._spec.wait_ms) / 1000
        may_be_lazy = self._is_settled and self._settler.last.lazy
        while True:
            last_try = time.monotonic() >= deadline
            try:
                capture = measure(self._settler, sought, must_show)
                results = check_elements(elements, self._known, capture)
                if may_be_lazy and any(one.findings and not one.element for one in results):
                    may_be_lazy = False
                    load_lazy_content(self._settler)
                    continue
                if last_try or not any(one.findings for one in results):
                    return results
            except Error:
                # The page went to a new document, or dropped a node, while it was measured.
                if last_try:
                    raise
            self._settler.let_time_pass(_POLL_MS)
            if self._is_settled:
                self._settler.settle()

    def _finished(self, checkpoint: Checkpoint, *, pixels: bool) -> list[Checkpoint]:
        screens: list[Checkpoint] = []
        if pixels and self._pixels:
            # The screens follow the elements, so they would only repeat the failure of one.
            follows_elements = not checkpoint.findings
            self._pixels.shoot(checkpoint, self._screenshotter)
            if follows_elements:
                screens = self._further_screens(checkpoint, self._pixels)
        self._session.add_faults(checkpoint)
        _shoot_for_crops(checkpoint, self._screenshotter)
        return [checkpoint, *screens]

    def _further_screens(self, first: Checkpoint, pixels: PixelLayer) -> list[Checkpoint]:
        """A screenshot of each further screen on which the checked elements lie."""
        seen = (one.element for one in first.elements if one.element and one.element.shown)
        selectors = [element.stand_in or element.selector or "" for element in seen]
        if not selectors:
            return []
        whole_page = bool(self._spec.pixels and self._spec.pixels.full_page)
        screens: list[Checkpoint] = []
        with closing(further_screens(self._settler, selectors, whole_page=whole_page)) as stops:
            for number, _ in enumerate(stops, 2):
                self._is_settled = False
                if number > MAX_SCREENS:
                    self.remarks.append(f"only the first {MAX_SCREENS} screens were compared")
                    break
                scope = f"{first.scope}-screen-{number}".removeprefix("-")
                if number == 2 and not pixels.has_baseline(scope, first.scope):
                    self.remarks.append(_FIRST_SCREEN_ONLY)
                    break
                screen = Checkpoint(scope=scope, screen_of=first)
                pixels.shoot(screen, self._screenshotter)
                if screen.accepted and not first.findings:
                    self._session.add_faults(screen)
                screens.append(screen)
        if not self._is_settled:
            self._settle()
        return screens


def _with_may_hide_advice(result: ElementResult) -> ElementResult:
    advice = "if this size is meant to lack it, the user can list it in responsive.mayHide"
    findings = [replace(one, fix=f"{one.fix}; {advice}") for one in result.findings]
    return result.model_copy(update={"findings": findings})


def _shoot_for_crops(checkpoint: Checkpoint, screenshotter: Screenshotter) -> None:
    if boxes := checkpoint.boxes_to_crop():
        checkpoint.shot = screenshotter.overview(max(box.bottom for box in boxes) + _ROOM_BELOW)


def _skipped(step: Step, scope: str, stopped_at: str) -> Checkpoint:
    problem, fix = f"was not run, since {stopped_at} was not done", f"repair {stopped_at} first"
    finding = PageFinding("interaction", step.target or "page", "skipped", problem, fix)
    action = {"kind": step.action, "target": step.target, "done": False}
    return Checkpoint(scope=scope, action=action, faults=[finding])
