"""Visual checks for one test or command: what the `ues_visual` fixture is."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ues.browser.launch import require_playwright
from ues.browser.pixel_check import PixelCheck
from ues.browser.settings import BrowserSettings
from ues.context.trust import Untrusted
from ues.documents import Document
from ues.errors import UesError
from ues.visual.baselines import Baselines
from ues.visual.box import Box
from ues.visual.spec import PixelRule, Viewport, VisualSpec
from ues.visual.verification import Checkpoint, Verification

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Locator, Page

    from ues.browser.guard import Guard
    from ues.browser.screenshots import Screenshotter
    from ues.browser.session import PageSession
    from ues.browser.site import Site

Target: TypeAlias = "str | Path | Site | Page"
Spec: TypeAlias = str | Path | dict[str, Any] | VisualSpec


class Visual:
    def __init__(
        self, baselines: Baselines, browser: Callable[[], "Browser"], settings: BrowserSettings
    ) -> None:
        """`browser` is called when a page has to be opened; it gives one that no one else uses."""
        self.baselines = baselines
        self.settings = settings
        self._browser = browser
        self._screenshotters: dict[Page, Screenshotter] = {}
        self._count = 0

    def assert_matches(
        self,
        subject: "Page | Locator | bytes | str | Path",
        name: str | None = None,
        *,
        masks: Sequence["str | Locator | Box"] = (),
        full_page: bool = False,
        viewport: tuple[int, int] = (1280, 720),
        **rule: Any,
    ) -> None:
        """Fail unless a page, a locator, a PNG, a URL or an HTML file looks like its baseline.

        `viewport` is for a URL or an HTML file, which is opened here.
        `rule` takes `threshold`, `max_diff_ratio`, `ignore_antialiasing` and `min_ssim`.
        """
        __tracebackhide__ = True
        name = self._name(name)
        masks = [masks] if isinstance(masks, str) else masks
        on_page = [mask for mask in masks if not isinstance(mask, tuple | list)]
        overrides = [Document(Path("assert_matches"), rule).validate(PixelRule)] if rule else []
        options = self.baselines.settings.options(*overrides)
        options["ignore"] = [mask for mask in masks if isinstance(mask, tuple | list)]
        checkpoint = Checkpoint()
        notes: Sequence[Untrusted] = ()
        new_baselines: dict[Path, bytes] = {}
        accept = new_baselines.__setitem__ if self.baselines.update else None
        if isinstance(subject, bytes) or (
            isinstance(subject, str | Path) and Path(subject).suffix.lower() == ".png"
        ):
            if on_page:
                raise UesError("a mask on a PNG must be a box: (x, y, width, height)")
            check = PixelCheck(self.baselines.claim(name, "image"), options, accept)
            check.of_image(checkpoint, subject)
        else:
            with self._screenshotter_on(subject, viewport) as (screenshotter, part, guard):
                check = PixelCheck(
                    self.baselines.claim(name, screenshotter.browser), options, accept
                )
                check.of_page(checkpoint, screenshotter, part, masks=on_page, full_page=full_page)
                if guard:
                    checkpoint.faults += guard.new_faults()
                    notes = guard.notes
        verification = self._concluded([checkpoint], notes, new_baselines)
        self._require_pass(verification, lambda _: name)

    def verify(self, spec: Spec, target: Target, **options: Any) -> Verification:
        """Fail unless the page meets the spec. Takes the options of `check`."""
        __tracebackhide__ = True
        name = self._name(options.pop("name", None))
        verification = self.check(spec, target, name=name, **options)
        self._require_pass(verification, lambda scope: f"{name}-{scope}")
        return verification

    def check(
        self,
        spec: Spec,
        target: Target,
        *,
        name: str | None = None,
        reference: "str | Path | Site | None" = None,
        baseline: Path | None = None,
    ) -> Verification:
        """Judge a page, and write no failure image.

        The expected pixels are those of the `reference` page, rendered now; or the `baseline`
        file; or else this test's own baselines.
        """
        __tracebackhide__ = True
        require_playwright()
        from ues.browser.spec_run import SpecRun, responsive_matrix

        spec, name = _loaded(spec), self._name(name)
        if (reference or baseline) and not spec.pixels:
            raise UesError("the spec turns pixels off, so nothing can be compared with the image")
        rendered = self._render(spec, reference) if reference else None
        new_baselines: dict[Path, bytes] = {}

        def shoot(checkpoint: Checkpoint, screenshotter: "Screenshotter") -> None:
            assert spec.pixels is not None
            expected: Path | bytes
            if rendered is not None:
                expected = rendered[checkpoint.scope]
            elif baseline:
                expected = (
                    baseline.with_stem(f"{baseline.stem}-{checkpoint.scope}")
                    if checkpoint.scope
                    else baseline
                )
            else:
                expected = self.baselines.claim(f"{name}-{checkpoint.scope or 'page'}", "chromium")
            rule = spec.pixels
            accept = new_baselines.__setitem__ if self.baselines.update else None
            check = PixelCheck(expected, self.baselines.settings.options(rule), accept)
            check.of_page(checkpoint, screenshotter, masks=rule.masks, full_page=rule.full_page)

        with self._open(target, spec) as session:
            session.require_success()
            checkpoints = SpecRun(session, spec, shoot if spec.pixels else None).checkpoints()
            notes = session.guard.notes
        if spec.responsive:
            with self._open(target, spec, spec.responsive.viewports[0]) as session:
                checkpoints += responsive_matrix(session, spec.responsive)
        return self._concluded(checkpoints, notes, new_baselines)

    def _concluded(
        self,
        checkpoints: list[Checkpoint],
        notes: Sequence[Untrusted],
        new_baselines: dict[Path, bytes],
    ) -> Verification:
        """Baselines are written last, when it is known that nothing failed."""
        if any(checkpoint.findings for checkpoint in checkpoints):
            for checkpoint in checkpoints:
                checkpoint.accepted = None
        else:
            for file, png in new_baselines.items():
                self.baselines.accept(file, png)
        return Verification(checkpoints, notes)

    def _require_pass(self, verification: Verification, name_for: Callable[[str], str]) -> None:
        __tracebackhide__ = True
        if not verification.passed:
            verification.write_images(lambda scope: self.baselines.failure_stem(name_for(scope)))
            raise AssertionError(verification.describe())
        if verification.notes and any(at.accepted for at in verification.checkpoints):
            doubt = "a baseline was written, though the page may not have loaded whole"
            warnings.warn(f"{doubt}\n{verification.describe()}", stacklevel=3)

    @contextmanager
    def _screenshotter_on(
        self, subject: "Page | Locator | str | Path", size: tuple[int, int]
    ) -> Iterator[tuple["Screenshotter", "Locator | None", "Guard | None"]]:
        require_playwright()
        from playwright.sync_api import Locator

        from ues.browser.screenshots import Screenshotter

        if isinstance(subject, str | Path):
            from ues.browser.session import open_page
            from ues.browser.site import Site

            site, viewport = Site.of(subject), Viewport(width=size[0], height=size[1])
            with open_page(self._browser(), site, viewport, self.settings, reuse=True) as session:
                session.require_success()
                yield session.screenshotter(), None, session.guard
            return
        page, part = (subject.page, subject) if isinstance(subject, Locator) else (subject, None)
        if page not in self._screenshotters:
            self._screenshotters[page] = Screenshotter.on(page, self.settings.timeout_ms)
        yield self._screenshotters[page], part, None

    def _render(self, spec: VisualSpec, reference: "str | Path | Site") -> dict[str, bytes]:
        """The screenshots of a page that is known to be right, after the same steps."""
        from ues.browser.spec_run import SpecRun

        shots: dict[str, bytes] = {}

        def shoot(checkpoint: Checkpoint, screenshotter: "Screenshotter") -> None:
            assert spec.pixels is not None
            png, previous = screenshotter.stable(
                masks=spec.pixels.masks, full_page=spec.pixels.full_page
            )
            if previous:
                raise UesError("the reference page keeps changing; mask what changes")
            shots[checkpoint.scope] = png

        with self._open(reference, spec) as session:
            session.require_success()
            findings = Verification(SpecRun(session, spec, shoot).checkpoints()).findings
        if findings:
            keys = ", ".join(finding.key for finding in findings)
            raise UesError(f"the reference page does not meet the spec itself: {keys}")
        return shots

    def _open(
        self, target: Target, spec: VisualSpec, viewport: Viewport | None = None
    ) -> AbstractContextManager["PageSession"]:
        from ues.browser.session import attach_to_page, open_page
        from ues.browser.site import Site

        if isinstance(target, str | Path):
            target = Site.of(target)
        if isinstance(target, Site):
            return open_page(self._browser(), target, viewport or spec.viewport, self.settings)
        own_size = spec.viewport if "viewport" in spec.model_fields_set else None
        return attach_to_page(target, viewport or own_size, self.settings)

    def _name(self, given: str | None) -> str:
        self.baselines.clear_failures()
        self._count += given is None
        return given or str(self._count)


def _loaded(spec: Spec) -> VisualSpec:
    __tracebackhide__ = True
    try:
        if isinstance(spec, dict):
            return VisualSpec.of(Document(Path("the spec"), spec))
        return spec if isinstance(spec, VisualSpec) else VisualSpec.load(Path(spec))
    except UesError as error:
        # The one line says it all, and pytest would bury it under pydantic's frames.
        raise error.with_traceback(None) from None
