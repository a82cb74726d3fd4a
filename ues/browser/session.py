"""Opens a page in a clean tab that can reach only the allowed origins."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus

from playwright.sync_api import Browser, Error, Page, ViewportSize

from ues.browser.guard import Guard
from ues.browser.launch import first_line
from ues.browser.origins import Origins, origin_of
from ues.browser.probe import Probe
from ues.browser.screenshots import Screenshotter
from ues.browser.settings import BrowserSettings
from ues.browser.site import LOOPBACK, Site
from ues.errors import UesError
from ues.visual.spec import Viewport

# Chromium does not intercept WebSockets, but it proxies them, and nothing can listen on port 0.
_DEAD_END = "http://127.0.0.1:0"

_idle: dict[Browser, tuple[object, Probe]] = {}


@dataclass
class PageSession:
    probe: Probe
    guard: Guard
    url: str | None = None
    """None for a page that the caller opened, which is never loaded again."""
    status: int | None = None

    @property
    def page(self) -> Page:
        return self.probe.page

    def screenshotter(self) -> Screenshotter:
        return Screenshotter(self.page, self.probe, fresh=self.url is not None)

    def wait_for_content(self) -> None:
        """The caller has waited for that of its own page."""
        if self.url is not None:
            self.probe.wait_for_content()

    def load(self) -> None:
        if self.url is None:
            return
        try:
            response = self.page.goto(self.url)
        except Error as error:
            if origin := self.refused_navigation():
                advice = "name that origin with --allow-origin or browser.allowOrigins"
                raise UesError(f"{self.url} leads to {origin}; to go there, {advice}") from None
            if "ERR_CONNECTION_REFUSED" in error.message:
                raise UesError(f"nothing answers at {self.url}; start its server") from None
            raise
        self.status = response.status if response else None

    def require_success(self) -> None:
        if self.status and self.status >= HTTPStatus.BAD_REQUEST:
            raise UesError(f"{self.url} answers with status {self.status}")

    def refused_navigation(self) -> str | None:
        """The origin that the page tried to leave for, since this was last asked."""
        return self.guard.stopped.pop(self.probe.frame_id, None)

    def resize(self, viewport: Viewport) -> None:
        self.page.set_viewport_size(size_of(viewport))


@contextmanager
def open_page(
    browser: Browser,
    site: Site,
    viewport: Viewport,
    settings: BrowserSettings,
    *,
    reuse: bool = False,
) -> Iterator[PageSession]:
    """A page with no cookie, permission, download or service worker.

    The guard holds for the whole of `browser`, so nothing else may use it meanwhile. `reuse` is for
    a caller that only looks: the tab is then wiped and kept for the next such visit.
    """
    with browser_errors(), site.url() as url:
        guard = Guard(Origins.of([url, *settings.allow_origins]), settings.allow_page_errors)
        wipe = guard.origins if reuse else None
        reachable = guard.origins.bypass_rules()
        if site.root:
            # A file's port is new each time, and with it in the rules no tab could be reused.
            reachable = [f"http://{LOOPBACK}", *Origins.of(settings.allow_origins).bypass_rules()]
        with (
            guard.intercepting(browser.new_browser_cdp_session()),
            tab(browser, viewport, settings.timeout_ms, reachable, wipe) as probe,
            guard.watching(probe.page),
        ):
            session = PageSession(probe, guard, url)
            session.load()
            yield session


@contextmanager
def attach_to_page(
    page: Page, viewport: Viewport | None, settings: BrowserSettings
) -> Iterator[PageSession]:
    """The caller's own page, held to the origin that it is on, and given back at its own size."""
    here = [page.url] if origin_of(page.url) else []
    guard = Guard(Origins.of([*here, *settings.allow_origins]))
    size = page.viewport_size
    with browser_errors():
        session = PageSession(Probe(page, settings.timeout_ms), guard)
        with guard.intercepting(page.context.new_cdp_session(page)):
            try:
                if viewport:
                    session.resize(viewport)
                yield session
            finally:
                with suppress(Error):
                    if size:
                        page.set_viewport_size(size)


@contextmanager
def browser_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise UesError(f"the browser failed: {first_line(error)}") from error


@contextmanager
def tab(
    browser: Browser,
    viewport: Viewport,
    timeout_ms: int,
    reachable: Sequence[str],
    wipe: Origins | None,
) -> Iterator[Probe]:
    """A tab that connects only to what the proxy bypass rules in `reachable` name.

    With `wipe`, the origins that the tab is held to, it is cleared of them and kept.
    """
    kind = (viewport.device_scale_factor, timeout_ms, reachable)
    probe = (_take_idle(browser, kind) if wipe else None) or _open(
        browser, viewport, timeout_ms, reachable
    )
    is_kept = False
    try:
        if probe.page.viewport_size != size_of(viewport):
            probe.page.set_viewport_size(size_of(viewport))
        yield probe
        if wipe:
            _wipe(probe, wipe)
            _idle[browser], is_kept = (kind, probe), True
    finally:
        if not is_kept:
            probe.page.context.close()


def size_of(viewport: Viewport) -> ViewportSize:
    return {"width": viewport.width, "height": viewport.height}


def _take_idle(browser: Browser, wanted: object) -> Probe | None:
    kind, probe = _idle.pop(browser, (None, None))
    if probe and kind != wanted:
        probe.page.context.close()
        return None
    return probe


def _open(browser: Browser, viewport: Viewport, timeout_ms: int, reachable: Sequence[str]) -> Probe:
    context = browser.new_context(
        viewport=size_of(viewport),
        device_scale_factor=viewport.device_scale_factor,
        accept_downloads=False,
        service_workers="block",
        proxy={"server": _DEAD_END, "bypass": ",".join(["<-loopback>", *reachable])},
    )
    context.set_default_timeout(timeout_ms)
    return Probe(context.new_page(), timeout_ms)


def _wipe(probe: Probe, origins: Origins) -> None:
    # The page is left first, so that what it stores as it unloads is wiped too.
    probe.page.goto("about:blank")
    probe.send("Runtime.evaluate", expression="window.name = ''")
    probe.send("Page.resetNavigationHistory")
    probe.send("Network.clearBrowserCache")
    probe.send("Network.clearBrowserCookies")
    for origin in origins.named:
        probe.send("Storage.clearDataForOrigin", origin=origin, storageTypes="all")
