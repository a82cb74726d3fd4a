"""Measures a page through Chromium's own protocol, out of reach of the page's scripts."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from playwright.sync_api import Error, Frame, Page, Request
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError

from ues.errors import UesError
from ues.visual.box import Box
from ues.visual.capture import MAX_BOXES, Capture, Element, collapse_spaces, read_element, role_name
from ues.visual.spec import ElementSpec, State

_TOKENS = {"true": True, "false": False, "mixed": "mixed"}
_NAVIGATION_RETRIES = 3
_POLL_MS = 50
_QUIET_MS = 500
_LONGEST_WAIT_MS = 3000


class Probe:
    def __init__(self, page: Page, timeout_ms: int) -> None:
        if browser_name(page) != "chromium":
            raise UesError("roles and names are read from Chromium, and this page is not in it")
        self.page = page
        self._timeout_ms = timeout_ms
        self._session = page.context.new_cdp_session(page)
        self._world: int | None = None
        self._in_flight: set[Request] = set()
        page.on("framenavigated", self._forget_world)

    @cached_property
    def frame_id(self) -> str:
        return str(self.send("Page.getFrameTree")["frameTree"]["frame"]["id"])

    def send(self, method: str, **parameters: Any) -> dict[str, Any]:
        try:
            return self._session.send(method, parameters, timeout=self._timeout_ms)
        except PlaywrightTimeoutError:
            raise UesError(f"the page did not answer within {self._timeout_ms} ms") from None

    def settle(self) -> bool:
        """Run `settle.js`. It measures nothing, so it can spare the cost of an isolated world."""
        script = {"expression": _source("settle.js"), "awaitPromise": True}
        reply = self._retried(lambda: self.send("Runtime.evaluate", **script)["result"])
        return reply.get("value") is True

    def wait_for_content(self) -> None:
        """An app fetches and renders its data after it has loaded.

        A page that polls, streams or keeps rendering is taken as it is when the time is up.
        """
        longest = min(_LONGEST_WAIT_MS, self._timeout_ms / 2)
        times = [{"value": _QUIET_MS}, {"value": longest}]
        deadline = time.monotonic() + longest / 1000
        while True:
            self._retried(lambda: self._call("quiet", times, awaitPromise=True))
            if not self._in_flight or time.monotonic() >= deadline:
                break
            while self._in_flight and time.monotonic() < deadline:
                self.page.wait_for_timeout(_POLL_MS)
        with suppress(PlaywrightTimeoutError):
            self.page.wait_for_load_state("networkidle", timeout=longest)

    @contextmanager
    def following_requests(self) -> Iterator[None]:
        """`wait_for_content` then waits for them, as `networkidle` comes only once a document."""

        def started(request: Request) -> None:
            self._in_flight.add(request)

        def ended(request: Request) -> None:
            self._in_flight.discard(request)

        listeners = {"request": started, "requestfinished": ended, "requestfailed": ended}
        with listening(self.page, listeners):
            yield

    def call(self, function: str, *arguments: object) -> Any:
        """Run a function of `probe.js`."""
        values = [{"value": function}, {"value": json.dumps(arguments)}]
        return json.loads(self._retried(lambda: self._call("inJson", values))["value"])

    def find(self, wanted: Sequence[ElementSpec]) -> Capture:
        """Every element that could be one of `wanted`."""
        selectors = [one.selector for one in wanted if one.selector]
        by_id = [one for one in wanted if not one.selector]
        missing = set(self.call("pickNamed", selectors, [one.id for one in by_id]))
        by_name = [one for one in by_id if one.id in missing and one.role and one.name]
        for role in dict.fromkeys(role_name(one.role) for one in by_name):
            self._pick_by_name(role, {collapse_spaces(one.name or "") for one in by_name})
        return Capture(self.describe_picked(), selected=self.call("selected", selectors))

    def describe_picked(self) -> list[Element]:
        entries: list[dict[str, Any]] = self.call("describePicked")
        self._add_semantics(entries)
        return [read_element(entry) for entry in entries]

    def layout(self, ignore: Sequence[str], touch_size: float) -> list[Element]:
        """What a person sees: text, controls, images, and boxes that make the page scroll."""
        entries: list[dict[str, Any]] = self.call("layout", list(ignore), touch_size, MAX_BOXES)
        self._add_semantics([entry for entry in entries if entry["picked"]])
        return [read_element(entry) for entry in entries]

    def landmarks(self, regions_of: Box) -> list[Element]:
        return [read_element(entry) for entry in self.call("landmarks", regions_of._asdict())]

    def _retried(self, ask: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """Asks again if the page has meanwhile gone to a new document."""
        for _ in range(_NAVIGATION_RETRIES):
            try:
                return ask()
            except Error:
                self._world = None
                self.page.wait_for_load_state()
        return ask()

    def _forget_world(self, frame: Frame) -> None:
        """A new process numbers its worlds afresh, so ours could come to mean the page's own."""
        if frame is self.page.main_frame:
            self._world = None

    def _add_semantics(self, entries: list[dict[str, Any]]) -> None:
        """`entries` describe the picked elements, in their order."""
        shallow = {"serialization": "deep", "maxDepth": 1}
        picked = self._call("picked", [], serializationOptions=shallow)["deepSerializedValue"]
        for entry, node in zip(entries, picked["value"], strict=True):
            node_id = node["value"]["backendNodeId"]
            tree = self.send(
                "Accessibility.getPartialAXTree", backendNodeId=node_id, fetchRelatives=False
            )
            entry |= _semantics(tree["nodes"][0], entry.get("state", {}))

    def _pick_by_name(self, role: str, names: set[str]) -> None:
        document = self._call("document", [])["objectId"]
        for node in self.send("Accessibility.queryAXTree", objectId=document, role=role)["nodes"]:
            if (
                not node["ignored"]
                and collapse_spaces(node.get("name", {}).get("value", "")) in names
            ):
                place = {"backendNodeId": node["backendDOMNodeId"]}
                found = self.send(
                    "DOM.resolveNode", **place, executionContextId=self._isolated_world()
                )
                self._call("pick", [{"objectId": found["object"]["objectId"]}])

    def _isolated_world(self) -> int:
        if (world := self._world) is None:
            made = self.send("Page.createIsolatedWorld", frameId=self.frame_id, worldName="ues")
            world = self._world = int(made["executionContextId"])
            # In one document this is always the same world, which keeps what it has picked.
            body = _source("measure.js") + _source("probe.js")
            script = f'Object.hasOwn(globalThis, "uesProbe") || (() => {{\n{body}}})()'
            self.send("Runtime.evaluate", expression=script, contextId=world)
        return world

    def _call(self, function: str, arguments: list[Any], **options: Any) -> dict[str, Any]:
        reply = self.send(
            "Runtime.callFunctionOn",
            functionDeclaration=f"(...values) => uesProbe.{function}(...values)",
            executionContextId=self._isolated_world(),
            arguments=arguments,
            **options,
        )
        if failure := reply.get("exceptionDetails"):
            message = failure["exception"].get("description") or failure["exception"].get("value")
            raise UesError(str(message).partition("\n")[0])
        result: dict[str, Any] = reply["result"]
        return result


@contextmanager
def listening(page: Page, listeners: dict[Any, Any]) -> Iterator[None]:
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        yield
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)


def browser_name(page: Page) -> str:
    browser = page.context.browser
    return browser.browser_type.name if browser else "chromium"


def _semantics(node: dict[str, Any], from_dom: dict[str, object]) -> dict[str, Any]:
    properties = {one["name"]: one["value"].get("value") for one in node.get("properties", ())}
    state = {
        # `invalid` may also name a kind of fault, such as spelling.
        name: _TOKENS.get(value, True) if isinstance(value, str) else value
        for name, value in properties.items()
        if name in State.model_fields
    }
    return {
        "role": node.get("role", {}).get("value"),
        "name": collapse_spaces(node.get("name", {}).get("value", "")),
        "state": state | from_dom,
    }


@cache
def _source(name: str) -> str:
    return files("ues.browser").joinpath(name).read_text("utf-8")
