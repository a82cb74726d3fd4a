"""Opens a page in a clean tab that can reach only the allowed origins."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Error, Page, Response, ViewportSize
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from ues.browser.emulation import Mocks, context_options, fix_clock
from ues.browser.guard import MAX_NOTES, Guard
from ues.browser.launch import first_line
from ues.browser.load_faults import led_to_sign_in
from ues.browser.origins import Origins, origin_of
from ues.browser.probe import Probe
from ues.browser.requests import NETWORK_CHANGED, shown_url
from ues.browser.screenshots import Screenshotter
from ues.browser.scrolling import load_lazy_content
from ues.browser.settings import BrowserSettings
from ues.browser.settling import Settler
from ues.browser.site import LOOPBACK, Site
from ues.context.trust import Untrusted
from ues.errors import UesError, location
from ues.visual.capture import PAGE
from ues.visual.findings import PageFinding
from ues.visual.spec import Viewport
from ues.visual.verification import Checkpoint

# Chromium does not intercept WebSockets, but it proxies them, and nothing can listen on port 0.
_DEAD_END = "http://127.0.0.1:0"
_LOAD_RETRIES = 2
_NAME_A_REQUEST = ("request", "navigate", "wait")
_NEED_A_NEW_TAB = {"storage_state", "clock", "mocks", "trace"}

_idle: dict[Browser, tuple[object, Settler]] = {}


@dataclass
class PageSession:
    settler: Settler
    guard: Guard
    url: str | None = None
    """None for a page that the caller opened, which is never loaded again."""
    status: int | None = None
    mocks: Mocks = field(default_factory=lambda: Mocks(()))
    trace_file: Callable[[], Path] | None = None
    """Given while a trace is recorded."""
    has_login: bool = False
    _was_judged: bool = False

    @property
    def page(self) -> Page:
        return self.settler.page

    @property
    def probe(self) -> Probe:
        return self.settler.probe

    def screenshotter(self) -> Screenshotter:
        return Screenshotter(self.page, self.settler)

    def wait_for_content(self) -> None:
        """Until the page has settled, with what it loads as it is scrolled."""
        self.settler.settle()
        load_lazy_content(self.settler)

    def load(self) -> None:
        if self.url is None:
            return
        try:
            response = self._go(self.url)
        except Error as error:
            if origin := self.refused_navigation():
                advice = "name that origin with --allow-origin or browser.allowOrigins"
                raise UesError(f"{self.url} leads to {origin}; to go there, {advice}") from None
            if "ERR_CONNECTION_REFUSED" in error.message:
                advice = "start its server, or give the command that does as `server`"
                raise UesError(f"nothing answers at {self.url}; {advice}") from None
            timed_out = isinstance(error, PlaywrightTimeoutError)
            if timed_out and (awaited := self.settler.requests.awaited()):
                raise self.settler.unanswered(awaited) from None
            raise
        self.status = response.status if response else None

    def _go(self, url: str) -> Response | None:
        """Chromium drops its requests when a network comes or goes, as with each new container."""
        requests = self.settler.requests
        for _ in range(_LOAD_RETRIES):
            try:
                response = self.page.goto(url)
                if NETWORK_CHANGED not in requests.failed.values():
                    return response
            except Error as error:
                if NETWORK_CHANGED not in error.message:
                    raise
            self.page.goto("about:blank")
            requests.forget()
            self.guard.errors.clear()
        return self.page.goto(url)

    def require_success(self) -> None:
        if self.status and self.status >= HTTPStatus.BAD_REQUEST:
            raise UesError(f"{self.url} answers with status {self.status}")

    def add_faults(self, checkpoint: Checkpoint) -> None:
        """Those of the page as a whole, since this was last asked."""
        is_first, self._was_judged = not self._was_judged, True
        lacks = [
            f"{request.method} {shown_url(request.url)} failed: {cause}"
            for request, cause in self.settler.load_faults.take(again=is_first)
            if origin_of(request.url) in self.guard.origins.named
            and not self.settler.requests.is_background(request.url)
        ]
        if checkpoint.accepted:
            lacks += self._missing_pictures()
        lacks = [lack for lack in lacks if not self.guard.allows(lack)]
        # A step or an element that failed for its request has named that already.
        if lacks and not any(one.check in _NAME_A_REQUEST for one in checkpoint.findings):
            fix = "make it load, or mock it; the user can allow it in browser.allowPageErrors"
            checkpoint.faults.append(_page_fault("request", "\n  ".join(lacks[:MAX_NOTES]), fix))
        if is_first and self.has_login and led_to_sign_in(self.url or "", self.page.url):
            problem = f"the saved login was not accepted: it led to {shown_url(self.page.url)}"
            if not self.guard.allows(problem):
                fix = "sign in again, and save the storageState"
                checkpoint.faults.append(_page_fault("login", problem, fix))
        checkpoint.faults += self.guard.new_faults()

    def _missing_pictures(self) -> list[str]:
        """A baseline with a hole in it would fail the page once that is mended."""
        failed = self.settler.requests.failed
        urls = [url for url, cause in failed.items() if cause.startswith("status")]
        masks = list(self.settler.masks)
        frames = self.probe.frames() if urls else ()
        shown = {url for frame in frames for url in frame.call("shownSources", urls, masks)}
        return [f"GET {shown_url(url)} failed: {failed[url]}" for url in urls if url in shown]

    def refused_navigation(self) -> str | None:
        """The origin that the page tried to leave for, since this was last asked."""
        return self.guard.stopped.pop(self.probe.frame_id, None)

    def resize(self, viewport: Viewport) -> None:
        self.page.set_viewport_size(size_of(viewport))

    def save_trace(self) -> Path | None:
        """Ends the trace, if one is recorded, and returns its file."""
        if not self.trace_file:
            return None
        file, self.trace_file = self.trace_file(), None
        self.page.context.tracing.stop(path=file)
        return file


def _page_fault(check: str, problem: str, fix: str) -> PageFinding:
    return PageFinding("interaction", "page", check, Untrusted(problem, PAGE), fix)


@contextmanager
def open_page(
    browser: Browser,
    site: Site,
    viewport: Viewport,
    settings: BrowserSettings,
    *,
    reuse: bool = False,
    trace_file: Callable[[], Path] | None = None,
) -> Iterator[PageSession]:
    """A page with no permission, download or service worker, and no cookie but those given.

    The guard holds for the whole of `browser`, so nothing else may use it meanwhile. `reuse` is for
    a caller that only looks: the tab is then wiped and kept for the next such visit.
    """
    if settings.server and (settings.server.url or not site.root):
        from ues.browser.dev_server import ensure_running

        ensure_running(settings.server, str(site.target))
    mocks = Mocks(settings.mocks or ())
    with browser_errors(), site.url() as url:
        guard = Guard(Origins.of([url, *settings.allow_origins]), settings.allow_page_errors)
        wipe = guard.origins if reuse and _NEED_A_NEW_TAB.isdisjoint(settings.given()) else None
        reachable = guard.origins.bypass_rules()
        if site.root:
            # A file's port is new each time, and with it in the rules no tab could be reused.
            reachable = [f"http://{LOOPBACK}", *Origins.of(settings.allow_origins).bypass_rules()]
        with (
            guard.intercepting(browser.new_browser_cdp_session()),
            _tab(browser, viewport, settings, reachable, wipe) as settler,
            settler.visit(settings.background_requests),
            guard.watching(settler.page),
        ):
            has_login = settings.storage_state is not None
            session = PageSession(settler, guard, url, mocks=mocks, has_login=has_login)
            mocks.serve(session.page.context)
            if settings.trace and trace_file:
                session.page.context.tracing.start(screenshots=True, snapshots=True)
                session.trace_file = trace_file
            try:
                with browser_errors():
                    session.load()
                    yield session
            except UesError as error:
                if file := session.save_trace():
                    raise UesError(f"{error}; trace: {location(file)}") from error
                raise


@contextmanager
def attach_to_page(
    page: Page, viewport: Viewport | None, settings: BrowserSettings, *, held: bool = True
) -> Iterator[PageSession]:
    """The caller's own page, given back at its own size. If `held`, it stays on its origin."""
    here = [page.url] if origin_of(page.url) else []
    guard = Guard(Origins.of([*here, *settings.allow_origins]), settings.allow_page_errors)
    size = page.viewport_size
    with browser_errors(), ExitStack() as stack:
        session = PageSession(Settler.of(page, settings.timeout_ms), guard)
        stack.enter_context(guard.watching_errors(page))
        stack.enter_context(session.settler.visit(settings.background_requests))
        if held:
            stack.enter_context(guard.intercepting(page.context.new_cdp_session(page)))
        try:
            if viewport:
                session.resize(viewport)
            yield session
        finally:
            with suppress(Error):
                if viewport and size:
                    page.set_viewport_size(size)


@contextmanager
def browser_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise UesError(f"the browser failed: {first_line(error)}") from error


@contextmanager
def _tab(
    browser: Browser,
    viewport: Viewport,
    settings: BrowserSettings,
    reachable: Sequence[str],
    wipe: Origins | None,
) -> Iterator[Settler]:
    """A tab that connects only to what the proxy bypass rules in `reachable` name.

    With `wipe`, the origins that the tab is held to, it is cleared of them and kept.
    """
    options = context_options(settings, viewport)
    kind = (options | {"viewport": None}, settings.timeout_ms, reachable)
    settler = (_take_idle(browser, kind) if wipe else None) or _open(
        browser, options, settings, reachable
    )
    is_kept = False
    try:
        if settler.page.viewport_size != options["viewport"]:
            settler.page.set_viewport_size(options["viewport"])
        yield settler
        if wipe:
            _wipe(settler.probe, wipe)
            _idle[browser], is_kept = (kind, settler), True
    finally:
        if not is_kept:
            settler.page.context.close()


def size_of(viewport: Viewport) -> ViewportSize:
    return {"width": viewport.width, "height": viewport.height}


def _take_idle(browser: Browser, wanted: object) -> Settler | None:
    kind, settler = _idle.pop(browser, (None, None))
    if settler and kind != wanted:
        settler.page.context.close()
        return None
    return settler


def _open(
    browser: Browser, options: dict[str, Any], settings: BrowserSettings, reachable: Sequence[str]
) -> Settler:
    context = browser.new_context(
        **options,
        accept_downloads=False,
        service_workers="block",
        proxy={"server": _DEAD_END, "bypass": ",".join(["<-loopback>", *reachable])},
    )
    context.set_default_timeout(settings.timeout_ms)
    fix_clock(context, settings)
    return Settler(context.new_page(), settings.timeout_ms, owned=True)


def _wipe(probe: Probe, origins: Origins) -> None:
    # The page is left first, so that what it stores as it unloads is wiped too.
    probe.page.goto("about:blank")
    probe.send("Runtime.evaluate", expression="window.name = ''")
    probe.send("Page.resetNavigationHistory")
    probe.send("Network.clearBrowserCache")
    probe.send("Network.clearBrowserCookies")
    for origin in origins.named:
        probe.send("Storage.clearDataForOrigin", origin=origin, storageTypes="all")
