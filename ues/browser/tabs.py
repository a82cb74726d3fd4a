"""Tabs that start from nothing. Opening one costs more than a screenshot, so one may be reused."""

from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser

from ues.browser.origins import Origins
from ues.browser.probe import Probe
from ues.visual.spec import Viewport

_idle: dict[tuple[Browser, float, int], Probe] = {}


@contextmanager
def tab(
    browser: Browser, viewport: Viewport, timeout_ms: int, wipe: Origins | None
) -> Iterator[Probe]:
    """With `wipe`, the origins that the tab is held to, it is cleared of them and kept."""
    kind = (browser, viewport.device_scale_factor, timeout_ms)
    probe = (_idle.pop(kind, None) if wipe else None) or _open(browser, viewport, timeout_ms)
    try:
        if probe.page.viewport_size != {"width": viewport.width, "height": viewport.height}:
            probe.page.set_viewport_size({"width": viewport.width, "height": viewport.height})
        yield probe
        if wipe:
            _wipe(probe, wipe)
            _idle[kind] = probe
    finally:
        if _idle.get(kind) is not probe:
            probe.page.context.close()


def _open(browser: Browser, viewport: Viewport, timeout_ms: int) -> Probe:
    context = browser.new_context(
        viewport={"width": viewport.width, "height": viewport.height},
        device_scale_factor=viewport.device_scale_factor,
        accept_downloads=False,
        service_workers="block",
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
