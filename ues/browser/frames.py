"""One document of a page, measured in an isolated world, out of reach of the page's scripts."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

from ues.errors import UesError
from ues.visual.box import Box
from ues.visual.capture import Capture, Element, collapse_spaces, read_element, role_name
from ues.visual.spec import BY_TEXT, ElementSpec, State

INSIDE = ">>>"
"""In a selector, leads from a frame or a shadow host to its content."""
Send = Callable[..., dict[str, Any]]
"""Sends a command of Chromium's protocol."""
Entry = dict[str, Any]

_TOKENS = {"true": True, "false": False, "mixed": "mixed"}
_SCRIPTS = ("measure.js", "reach.js", "legibility.js", "scroll.js", "probe.js")


@dataclass(frozen=True)
class Owner:
    """The element that holds a frame, as the document around it sees it."""

    parent: "FrameProbe"
    selector: str
    box: Box
    visible: bool
    on_screen: bool
    pinned: bool


class FrameProbe:
    def __init__(self, send: Send, frame_id: str, owner: Owner | None = None) -> None:
        self.owner = owner
        self._send = send
        self._frame_id = frame_id
        self._world: int | None = None

    @property
    def prefix(self) -> str:
        """What the selectors of its elements start with."""
        return f"{self.owner.parent.prefix}{self.owner.selector} {INSIDE} " if self.owner else ""

    def forget_world(self) -> None:
        """A new process numbers its worlds afresh, so ours could come to mean the page's own."""
        self._world = None

    def call(self, function: str, *arguments: object) -> Any:
        """Run a function of `probe.js`."""
        values = [{"value": function}, {"value": json.dumps(arguments)}]
        return json.loads(self._call("inJson", values, awaitPromise=True)["value"])

    def owners(self) -> Iterator[tuple[str, Owner]]:
        """The frames directly inside this one, each with Chromium's id for it."""
        for index, entry in enumerate(self.call("pickFrames")):
            element = self._call("pickedAt", [{"value": index}])["objectId"]
            if frame_id := self._send("DOM.describeNode", objectId=element)["node"].get("frameId"):
                flags = (entry[key] for key in ("visible", "onScreen", "pinned"))
                yield frame_id, Owner(self, entry["selector"], Box(**entry["box"]), *flags)

    def narrowed(self, selector: str) -> str:
        """The selector without the start that leads into this frame."""
        if not self.owner or selector.startswith(BY_TEXT):
            return selector
        parts = self.owner.parent.narrowed(selector).split(INSIDE)
        for count in range(1, len(parts)):
            if self.owner.parent.call(
                "isSelected", INSIDE.join(parts[:count]), self.owner.selector
            ):
                return INSIDE.join(parts[count:]).strip()
        return INSIDE.join(parts)

    def find(self, wanted: Sequence[ElementSpec]) -> Capture:
        """Every element that could be one of `wanted`."""
        queries = {one.query: self.narrowed(one.query) for one in wanted if one.query}
        by_id = [one for one in wanted if not one.query]
        missing = set(self.call("pickNamed", [*queries.values()], [one.id for one in by_id]))
        by_name = [one for one in by_id if one.id in missing and one.role and one.name]
        for role in dict.fromkeys(role_name(one.role) for one in by_name):
            self._pick_by_name(role, {collapse_spaces(one.name or "") for one in by_name})
        entries = self.call("describePicked")
        matched = self.call("selected")
        selected = {query: matched[own] for query, own in queries.items()}
        # The accessibility tree costs a call for each element, which mere text can do without.
        needs_tree = (one for one in wanted if not one.find_by or one.role or one.name or one.state)
        needed = {index for one in needs_tree for index in selected.get(one.query or "", ())}
        self._add_semantics(entries, lambda at: at in needed or entries[at]["named"])
        return Capture(self._elements(entries), selected=selected)

    def notable(
        self, selector: str | None, words: str, limit: int, *, with_text: bool
    ) -> tuple[list[Element], int]:
        """At most `limit` elements worth listing, and how many there are."""
        own = selector and self.narrowed(selector)
        count: int = self.call("pickNotable", own, words, limit, with_text)
        entries = self.call("describePicked")
        self._add_semantics(entries, lambda _: True)
        return self._elements(entries), count

    def layout(self, ignore: Sequence[str], touch_size: float, limit: int) -> list[Element]:
        entries = self.call("layout", [*map(self.narrowed, ignore)], touch_size, limit)
        self._add_semantics([entry for entry in entries if entry["picked"]], lambda _: True)
        return [self._placed(read_element(entry)) for entry in entries]

    def landmarks(self, area: Box) -> list[Element]:
        own = _moved(area, -self._offset[0], -self._offset[1])
        return [self._placed(read_element(one)) for one in self.call("landmarks", own._asdict())]

    @cached_property
    def _view(self) -> Box:
        """Asked only of a frame inside another, which is looked up anew for each measurement."""
        return Box(**self.call("view"))

    @property
    def _offset(self) -> tuple[float, float]:
        """Where the top left of its document lies on the page."""
        if not self.owner:
            return 0, 0
        x, y = self.owner.parent._offset
        return x + self.owner.box.x - self._view.x, y + self.owner.box.y - self._view.y

    def _elements(self, entries: list[Entry]) -> list[Element]:
        elements = [read_element(entry) for entry in entries]
        if not (self.owner and elements):
            return elements
        # What has not been scrolled to inside the frame could turn up anywhere in it.
        whole = Box(0, 0, self.owner.box.width, self.owner.box.height)
        spots = [(one.screen_box if one.on_screen else None) or whole for one in elements]
        covers = self.owner.parent.covers(self.owner.selector, spots)
        placed = map(self._placed, elements)
        return [
            replace(one, obstacle=one.obstacle or cover)
            for one, cover in zip(placed, covers, strict=True)
        ]

    def covers(self, selector: str, spots: Sequence[Box]) -> list[Any]:
        """What lies over each part of a frame in this document."""
        found = self.call("frameObstacles", selector, [spot._asdict() for spot in spots])
        return [self._placed(read_element({"obstacle": one})).obstacle for one in found]

    def _placed(self, element: Element) -> Element:
        """An element of this frame, as a part of the whole page."""
        if not self.owner:
            return element
        owners, frame = [], self
        while frame.owner:
            owners.append(frame.owner)
            frame = frame.owner.parent
        offset, obstacle = self._offset, element.obstacle
        is_visible = all(owner.visible for owner in owners)
        return replace(
            element,
            box=_moved(element.box, *offset),
            label_box=element.label_box and _moved(element.label_box, *offset),
            screen_box=None,
            selector=self.prefix + (element.selector or ""),
            stand_in=self.prefix + element.stand_in if element.stand_in and is_visible else None,
            visible=element.visible and is_visible,
            on_screen=element.on_screen and all(owner.on_screen for owner in owners),
            pinned=any(owner.pinned for owner in owners),
            obstacle=obstacle
            and replace(obstacle, box=obstacle.box and _moved(obstacle.box, *offset)),
        )

    def _add_semantics(self, entries: list[Entry], is_needed: Callable[[int], bool]) -> None:
        """`entries` describe the picked elements, in their order."""
        shallow = {"serialization": "deep", "maxDepth": 1}
        picked = self._call("picked", [], serializationOptions=shallow)["deepSerializedValue"]
        for index, (entry, node) in enumerate(zip(entries, picked["value"], strict=True)):
            if is_needed(index):
                place = {"backendNodeId": node["value"]["backendNodeId"], "fetchRelatives": False}
                tree = self._send("Accessibility.getPartialAXTree", **place)
                entry.update(_semantics(tree["nodes"][0], entry.get("state", {})))

    def _pick_by_name(self, role: str, names: set[str]) -> None:
        document = self._call("document", [])["objectId"]
        for node in self._send("Accessibility.queryAXTree", objectId=document, role=role)["nodes"]:
            name = collapse_spaces(node.get("name", {}).get("value", ""))
            if not node["ignored"] and name in names:
                place = {"backendNodeId": node["backendDOMNodeId"]}
                found = self._send("DOM.resolveNode", **place, executionContextId=self.world())
                self._call("pick", [{"objectId": found["object"]["objectId"]}])

    def world(self) -> int:
        if (world := self._world) is None:
            made = self._send("Page.createIsolatedWorld", frameId=self._frame_id, worldName="ues")
            world = self._world = int(made["executionContextId"])
            # In one document this is always the same world, which keeps what it has picked.
            body = "".join(map(script, _SCRIPTS))
            source = f'Object.hasOwn(globalThis, "uesProbe") || (() => {{\n{body}}})()'
            self._send("Runtime.evaluate", expression=source, contextId=world)
        return world

    def _call(self, function: str, arguments: list[Any], **options: Any) -> dict[str, Any]:
        reply = self._send(
            "Runtime.callFunctionOn",
            functionDeclaration=f"(...values) => uesProbe.{function}(...values)",
            executionContextId=self.world(),
            arguments=arguments,
            **options,
        )
        return result_of(reply)


def result_of(reply: dict[str, Any]) -> dict[str, Any]:
    """The value of a script that Chromium ran. What it threw is raised."""
    if failure := reply.get("exceptionDetails"):
        message = failure["exception"].get("description") or failure["exception"].get("value")
        raise UesError(str(message).partition("\n")[0])
    result: dict[str, Any] = reply["result"]
    return result


@cache
def script(name: str) -> str:
    return files("ues.browser").joinpath(name).read_text("utf-8")


def _moved(box: Box, across: float, down: float) -> Box:
    return box._replace(x=box.x + across, y=box.y + down)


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
