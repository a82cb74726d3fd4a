"""Visual checks for one test or command: what the `ues_visual` fixture is."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic.alias_generators import to_camel

from ues.browser.launch import require_playwright
from ues.browser.pixel_check import PixelCheck
from ues.browser.settings import BrowserSettings
from ues.documents import Document
from ues.errors import UesError
from ues.visual.baselines import Baselines
from ues.visual.box import Box
from ues.visual.environment import Environment, Server
from ues.visual.findings import PageFinding
from ues.visual.spec import PixelRule, ScreenshotRule, Viewport, VisualSpec
from ues.visual.verification import Checkpoint, Verification

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Locator, Page

    from ues.browser.session import PageSession
    from ues.browser.site import Site
    from ues.browser.spec_pixels import ReferencePixels
    from ues.browser.storybook import Story

Target: TypeAlias = "str | Path | Site | Page"
Spec: TypeAlias = str | Path | dict[str, Any] | VisualSpec

_ENVIRONMENT_KEYS = {key for name in Environment.model_fields for key in (name, to_camel(name))}
_NONE = Environment.model_construct()
_APPLY_TO_AN_OPEN_PAGE = {"background_requests", "server", "trace"}
_BLANK = PageFinding(
    "pixels", "page", "blank", "shows nothing, so it is no baseline", "open or repair the page"
)


class Visual:
    def __init__(
        self, baselines: Baselines, browser: Callable[[], "Browser"], settings: BrowserSettings
    ) -> None:
        """`browser` is called when a page has to be opened; it gives one that no one else uses."""
        self.baselines = baselines
        self.settings = settings
        self._browser = browser
        self._count = 0

    def serve(self, command: str, url: str, **options: Any) -> None:
        """Run `command` until the tests end, unless `url` answers already. For your own page."""
        from ues.browser.dev_server import ensure_running

        given = {"command": command, "url": url, **options}
        server = Document(Path("serve"), given).validate(Server)
        self._browser()  # what gives the browser also stops the servers
        ensure_running(server, url)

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
        `rule` takes `threshold`, `max_diff_ratio`, `ignore_antialiasing` and `min_ssim`, and the
        keys of the environment, such as `color_scheme`.
        """
        __tracebackhide__ = True
        name = self._name(name)
        environment = _environment({key: rule.pop(key) for key in _ENVIRONMENT_KEYS & set(rule)})
        masks = [masks] if isinstance(masks, str) else masks
        on_page = [mask for mask in masks if not isinstance(mask, tuple | list)]
        overrides = [Document(Path("assert_matches"), rule).validate(PixelRule)] if rule else []
        options = self.baselines.settings.options(*overrides)
        options["ignore"] = [mask for mask in masks if isinstance(mask, tuple | list)]
        checkpoint = Checkpoint()
        verification = Verification([checkpoint])
        new_baselines: dict[Path, bytes] = {}
        accept = new_baselines.__setitem__ if self.baselines.update else None
        if isinstance(subject, bytes) or (
            isinstance(subject, str | Path) and Path(subject).suffix.lower() == ".png"
        ):
            if on_page or environment.given():
                raise UesError(
                    "a PNG takes no page options, and masks must be (x, y, width, height)"
                )
            check = PixelCheck(self.baselines.claim(name, "image"), options, accept)
            check.of_image(checkpoint, subject)
        else:
            require_playwright()
            from playwright.sync_api import Locator

            from ues.browser.screenshots import Screenshotter

            part = subject if isinstance(subject, Locator) else None
            target = subject.page if isinstance(subject, Locator) else subject
            with self._look_at(target, viewport, environment, name) as (page, session):
                if session:
                    session.settler.masks = [mask for mask in on_page if isinstance(mask, str)]
                    _prepare(session, part, full_page=full_page)
                camera = Screenshotter(page, session.settler if session else None)
                check = PixelCheck(self.baselines.claim(name, camera.browser), options, accept)
                check.of_page(checkpoint, camera, part, masks=on_page, full_page=full_page)
                if session:
                    session.add_faults(checkpoint)
                    if checkpoint.accepted and not part and session.probe.call("isBlank"):
                        checkpoint.faults.append(_BLANK)
                    verification = _of_session([checkpoint], session)
        self._require_pass(self._concluded(verification, new_baselines), lambda _: name)

    def verify(self, spec: Spec, target: Target, **options: Any) -> Verification:
        """Fail unless the page meets the spec. Takes the options of `check`."""
        __tracebackhide__ = True
        verification = self.check(spec, target, **options)
        name = options.get("name") or str(self._count)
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
        **environment: Any,
    ) -> Verification:
        """Judge a page, and write no failure image.

        The expected pixels are those of the `reference` page, rendered now; or the `baseline`
        file; or else the spec's baselines. `environment` takes keys such as `device` and `mocks`.
        """
        __tracebackhide__ = True
        require_playwright()
        from ues.browser.site import Site
        from ues.browser.spec_pixels import BaselinePixels
        from ues.browser.spec_run import SpecRun

        spec, overrides, is_named = _loaded(spec), _environment(environment), bool(name)
        name = self._name(name)
        target = Site.of(target) if isinstance(target, str | Path) else target
        conditions = spec.resolved(spec.file.parent if spec.file else Path())
        conditions = conditions.overridden_by(overrides)
        pixels: BaselinePixels | ReferencePixels | None = None
        if not spec.pixels:
            if reference or baseline:
                raise UesError(
                    "the spec turns pixels off, so nothing can be compared with the image"
                )
        elif reference:
            pixels = self._render(conditions, spec.pixels, reference)
        elif baseline:
            pixels = BaselinePixels(spec.pixels, self.baselines, _beside(baseline), is_named=True)
        else:
            owner = None if is_named else self._shared_owner(spec, target, overrides, name)
            stem = "1" if owner else name

            def file_of(scope: str) -> Path:
                return self.baselines.file(f"{stem}-{scope or 'page'}", "chromium", owner)

            pixels = BaselinePixels(spec.pixels, self.baselines, file_of, is_named=False)

        with self._open(target, conditions, name) as session:
            run = SpecRun(session, spec, pixels)
            checkpoints = run.checkpoints()
            if not any(checkpoint.findings for checkpoint in checkpoints):
                checkpoints[0].faults += session.mocks.missed(spec.mocks or ())
            usable = run.usable_elements(checkpoints[0]) if spec.responsive else []
            verification = _of_session(checkpoints, session, run.remarks)
        if spec.responsive:
            sized = conditions.model_copy(update={"viewport": spec.responsive.viewports[0]})
            with self._open(target, sized, f"{name}-responsive", device=None) as session:
                cells = SpecRun(session, spec, None).matrix(spec.responsive, usable)
                matrix = _of_session(list(cells), session)
            verification = replace(
                verification,
                checkpoints=verification.checkpoints + matrix.checkpoints,
                trace=verification.trace or matrix.trace,
            )
        return self._concluded(
            verification, pixels.new if isinstance(pixels, BaselinePixels) else {}
        )

    def verify_story(self, build: str | Path, story: str, **options: Any) -> Verification:
        """Fail unless a story of a Storybook build renders, plays and looks like its baseline."""
        __tracebackhide__ = True
        from ues.browser.storybook import stories_of

        [found, *_] = stories_of(Path(build), [story])
        verification = self.check_story(found, **options)
        self._require_pass(verification, lambda _: found.id)
        return verification

    def check_story(
        self,
        story: "Story",
        *,
        viewport: tuple[int, int] = (1280, 720),
        masks: Sequence[str] = (),
        **environment: Any,
    ) -> Verification:
        """Judge one story, and write no failure image."""
        from ues.browser.storybook import wait_for_story

        self.baselines.clear_failures()
        overrides = _environment(environment)
        owner = story.owner(self.baselines.project, viewport, overrides)
        file = self.baselines.file("story", "chromium", owner)
        new_baselines: dict[Path, bytes] = {}
        accept = new_baselines.__setitem__ if self.baselines.update else None
        check = PixelCheck(self.baselines.use(file), self.baselines.settings.options(), accept)
        with self._look_at(story.site, viewport, overrides, story.id) as (_, session):
            assert session is not None
            session.settler.masks = masks
            checkpoint = Checkpoint(faults=wait_for_story(session))
            if not checkpoint.faults:
                check.of_page(checkpoint, session.screenshotter(), masks=masks, full_page=True)
            session.add_faults(checkpoint)
            verification = _of_session([checkpoint], session)
        return self._concluded(verification, new_baselines)

    def _shared_owner(
        self, spec: VisualSpec, target: "Site | Page", overrides: Environment, name: str
    ) -> PurePosixPath | None:
        """The folder of the spec's own baselines; None if this test has or needs its own."""
        from ues.browser.origins import origin_of
        from ues.browser.site import Site
        from ues.browser.spec_pixels import spec_owner

        baselines = self.baselines
        if not spec.file or baselines.file(f"{name}-page", "chromium").exists():
            return None
        if not isinstance(target, Site):
            # The test has put this page into a state, which its parameters may well change.
            is_sized = "viewport" in spec.model_fields_set
            if baselines.is_parametrized or not (is_sized and origin_of(target.url)):
                return None
            target = Site(target.url)
        owner = spec_owner(baselines.project, spec, target, overrides)
        return None if baselines.file("1-page", "chromium", owner) in baselines.used else owner

    def _concluded(
        self, verification: Verification, new_baselines: dict[Path, bytes]
    ) -> Verification:
        """Baselines are written last, when it is known that nothing failed."""
        if verification.findings:
            for checkpoint in verification.checkpoints:
                checkpoint.accepted = None
        else:
            for file, png in new_baselines.items():
                self.baselines.accept(file, png)
        return verification

    def _require_pass(self, verification: Verification, name_for: Callable[[str], str]) -> None:
        __tracebackhide__ = True
        if not verification.passed:
            verification.write_images(lambda scope: self.baselines.failure_stem(name_for(scope)))
            raise AssertionError(verification.describe())
        if verification.notes and any(at.accepted for at in verification.checkpoints):
            doubt = "a baseline was written, though the page may not have loaded whole"
            warnings.warn(f"{doubt}\n{verification.describe()}", stacklevel=3)
        elif verification.remarks:
            warnings.warn("\n".join(verification.remarks), stacklevel=3)

    @contextmanager
    def _look_at(
        self, target: Target, size: tuple[int, int], environment: Environment, name: str
    ) -> Iterator[tuple["Page", "PageSession | None"]]:
        """A page that is only looked at. One in Firefox or WebKit has no session."""
        from ues.browser.probe import browser_name
        from ues.browser.session import attach_to_page, open_page
        from ues.browser.site import Site

        settings = self.settings.overridden_by(environment)
        target = Site.of(target) if isinstance(target, str | Path) else target
        if isinstance(target, Site):
            viewport, trace = Viewport(width=size[0], height=size[1]), self._trace_file(name)
            with open_page(
                self._browser(), target, viewport, settings, reuse=True, trace_file=trace
            ) as session:
                session.require_success()
                yield session.page, session
            return
        _refuse_for_an_open_page(environment)
        if browser_name(target) != "chromium":
            yield target, None
            return
        with attach_to_page(target, None, settings, held=False) as session:
            yield target, session

    def _render(
        self, spec: VisualSpec, rule: ScreenshotRule, reference: "str | Path | Site"
    ) -> "ReferencePixels":
        """The screenshots of a page that is known to be right, after the same steps."""
        from ues.browser.site import Site
        from ues.browser.spec_pixels import ReferencePixels
        from ues.browser.spec_run import SpecRun

        pixels = ReferencePixels(rule, self.baselines)
        site = reference if isinstance(reference, Site) else Site.of(reference)
        with self._open(site, spec, "reference", trace=None) as session:
            findings = Verification(SpecRun(session, spec, pixels).checkpoints()).findings
        if findings:
            keys = ", ".join(finding.key for finding in findings)
            raise UesError(f"the reference page does not meet the spec itself: {keys}")
        pixels.is_recording = False
        return pixels

    @contextmanager
    def _open(
        self, target: "Site | Page", spec: VisualSpec, name: str, **settings: Any
    ) -> Iterator["PageSession"]:
        from ues.browser.session import attach_to_page, open_page
        from ues.browser.site import Site

        has_size = "viewport" in spec.model_fields_set
        # A size in the spec wins over a device in the settings.
        own = self.settings.model_copy(update={"device": None} if has_size else {})
        merged = own.overridden_by(spec).model_copy(update=settings)
        opening: AbstractContextManager[PageSession]
        if isinstance(target, Site):
            trace = self._trace_file(name)
            opening = open_page(self._browser(), target, spec.viewport, merged, trace_file=trace)
        else:
            _refuse_for_an_open_page(spec)
            opening = attach_to_page(target, spec.viewport if has_size else None, merged)
        with opening as session:
            session.require_success()
            yield session

    def _trace_file(self, name: str) -> Callable[[], Path]:
        return lambda: Path(f"{self.baselines.failure_stem(name)}.trace.zip")

    def _name(self, given: str | None) -> str:
        self.baselines.clear_failures()
        self._count += given is None
        return given or str(self._count)


def _of_session(
    checkpoints: list[Checkpoint], session: "PageSession", remarks: Sequence[str] = ()
) -> Verification:
    failed = any(checkpoint.findings for checkpoint in checkpoints)
    unused = [f"no request matched the mock {url}" for url in session.mocks.unused()]
    trace = session.save_trace() if failed else None
    return Verification(checkpoints, session.guard.notes, trace, [*dict.fromkeys(remarks), *unused])


def _prepare(session: "PageSession", part: "Locator | None", *, full_page: bool) -> None:
    """Let all that a screenshot will show load and settle."""
    if full_page:
        session.wait_for_content()
    else:
        session.settler.settle()
    if part and session.settler.last.lazy:
        part.scroll_into_view_if_needed()
        session.settler.settle(after_input=True)


def _beside(baseline: Path) -> Callable[[str], Path]:
    return lambda scope: baseline.with_stem(f"{baseline.stem}-{scope}") if scope else baseline


def _environment(given: dict[str, Any]) -> Environment:
    return Document(Path("the options"), given).validate(Environment) if given else _NONE


def _refuse_for_an_open_page(environment: Environment) -> None:
    if keys := sorted(map(to_camel, environment.given().keys() - _APPLY_TO_AN_OPEN_PAGE)):
        advice = "give its URL instead, or set that on your own context"
        raise UesError(f"{', '.join(keys)} cannot apply to a page that is already open; {advice}")


def _loaded(spec: Spec) -> VisualSpec:
    __tracebackhide__ = True
    try:
        if isinstance(spec, dict):
            return VisualSpec.of(Document(Path("the spec"), spec))
        return spec if isinstance(spec, VisualSpec) else VisualSpec.load(Path(spec))
    except UesError as error:
        # The one line says it all, and pytest would bury it under pydantic's frames.
        raise error.with_traceback(None) from None
