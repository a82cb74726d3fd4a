"""Puts a page under the conditions of an `Environment`, with Playwright's own features."""

import json
import mimetypes
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from playwright.sync_api import BrowserContext, Route

from ues.browser.launch import DEVICES
from ues.documents import Document
from ues.errors import UesError, suggestion
from ues.files import read_bytes
from ues.visual.environment import Environment, Mock, matches_url
from ues.visual.findings import PageFinding
from ues.visual.spec import Viewport


def context_options(environment: Environment, viewport: Viewport) -> dict[str, Any]:
    """Keyword arguments of `new_context`. A device takes the place of the viewport."""
    options: dict[str, Any] = {
        "viewport": {"width": viewport.width, "height": viewport.height},
        "device_scale_factor": viewport.device_scale_factor,
        "color_scheme": environment.color_scheme,
        "locale": environment.locale,
        "timezone_id": environment.timezone,
    }
    if name := environment.device:
        if name not in DEVICES:
            raise UesError(f"Playwright has no device {name!r}{suggestion(name, DEVICES)}")
        options |= DEVICES[name]
        del options["default_browser_type"]
    if environment.storage_state:
        saved = Document.load(environment.storage_state)
        if not (isinstance(saved.data, dict) and saved.data.keys() & {"cookies", "origins"}):
            raise saved.error("is no saved login: it has neither cookies nor origins")
        options["storage_state"] = saved.data
    return options


def fix_clock(context: BrowserContext, environment: Environment) -> None:
    """The date stands still, and timers go on."""
    if environment.clock:
        context.clock.set_fixed_time(datetime.fromisoformat(environment.clock))


class Mocks:
    def __init__(self, mocks: Sequence[Mock]) -> None:
        self._mocks = [(mock, _answer(mock)) for mock in mocks]
        self._used: set[int] = set()
        self._got_real_data = False

    def serve(self, context: BrowserContext) -> None:
        if self._mocks:
            context.route("**/*", self._handle)

    def unused(self) -> list[str]:
        return [mock.url for at, (mock, _) in enumerate(self._mocks) if at not in self._used]

    def missed(self, own: Sequence[Mock]) -> list[PageFinding]:
        """A spec's answers that nothing asked for, if the page got a server's in their place."""
        unused = self.unused() if self._got_real_data else []
        urls = ", ".join(mock.url for mock in own if mock.url in unused and not mock.abort)
        problem = f"no request matched {urls}, and the page fetched data that no mock answers"
        fix = f"correct the url or the method of the mock {urls}, or remove it"
        return [PageFinding("interaction", "spec", "mock", problem, fix)] if urls else []

    def _handle(self, route: Route) -> None:
        url, method = route.request.url, route.request.method
        for index, (mock, answer) in enumerate(self._mocks):
            if matches_url(mock.url, url) and (mock.method or method).upper() == method:
                self._used.add(index)
                return route.abort() if mock.abort else route.fulfill(**answer)
        self._got_real_data |= route.request.resource_type in ("fetch", "xhr")
        return route.fallback()


def _answer(mock: Mock) -> dict[str, Any]:
    body: str | bytes = mock.body or ""
    kind = "text/html; charset=utf-8"
    if mock.file:
        body = read_bytes(mock.file)
        kind = mimetypes.MimeTypes().guess_type(mock.file.name)[0] or kind
    elif "data" in mock.model_fields_set:
        body, kind = json.dumps(mock.data, default=str), "application/json"
    headers = {name.lower(): value for name, value in (mock.headers or {}).items()}
    return {"status": mock.status, "body": body, "headers": {"content-type": kind} | headers}
