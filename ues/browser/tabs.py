"""Tabs that start from nothing. Opening one costs more than a screenshot, so one may be reused."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from playwright.sync_api import Browser, ViewportSize

from ues.browser.origins import Origins
from ues.browser.probe import Probe
from ues.visual.spec import Viewport

# Chromium does not intercept WebSockets, but it proxies them, and nothing can listen on port 0.
_DEAD_END = "http://127.0.0.1:0"

_idle: dict[Browser, tuple[object, Probe]] = {}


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
