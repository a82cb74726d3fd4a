"""One page, open under the guard."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus

from playwright.sync_api import Browser, Error, Page

from ues.browser.camera import Camera
from ues.browser.guard import Guard
from ues.browser.launch import first_line
from ues.browser.origins import Origins, origin_of
from ues.browser.probe import Probe
from ues.browser.settings import BrowserSettings
from ues.browser.site import LOOPBACK, Site
from ues.browser.tabs import size_of, tab
from ues.errors import UesError
from ues.visual.spec import Viewport


@dataclass
class Visit:
    probe: Probe
    guard: Guard
    url: str | None = None
    """None for a page that the caller opened, which is never loaded again."""
    status: int | None = None

    @property
    def page(self) -> Page:
        return self.probe.page

    def camera(self) -> Camera:
        return Camera(self.page, self.probe, fresh=self.url is not None)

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
                cure = "name that origin with --allow-origin or browser.allowOrigins"
                raise UesError(f"{self.url} leads to {origin}; to go there, {cure}") from None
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
def visit(
    browser: Browser,
    site: Site,
    viewport: Viewport,
    settings: BrowserSettings,
    *,
    reuse: bool = False,
) -> Iterator[Visit]:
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
            opened = Visit(probe, guard, url)
            opened.load()
            yield opened


@contextmanager
def borrow(page: Page, viewport: Viewport | None, settings: BrowserSettings) -> Iterator[Visit]:
    """The caller's own page, held to the origin that it is on, and given back at its own size."""
    here = [page.url] if origin_of(page.url) else []
    guard = Guard(Origins.of([*here, *settings.allow_origins]))
    size = page.viewport_size
    with browser_errors():
        opened = Visit(Probe(page, settings.timeout_ms), guard)
        with guard.intercepting(page.context.new_cdp_session(page)):
            try:
                if viewport:
                    opened.resize(viewport)
                yield opened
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
