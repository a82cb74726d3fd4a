"""The semantic layer: role, accessible name, text, value and state."""

import json
from collections.abc import Iterator

from ues.context.trust import Untrusted
from ues.text import cut_end
from ues.visual.capture import PAGE, Element, role_name, squeezed
from ues.visual.findings import Finding
from ues.visual.geometry import Check
from ues.visual.spec import ElementSpec

MAX_QUOTED_CHARS = 180


def check_semantics(wanted: ElementSpec, element: Element) -> Iterator[Check]:
    def check(name: str, expected: object, actual: object, *, holds: bool) -> Check:
        if holds:
            return name, None
        seen = "unknown" if actual is None else _quoted(actual)
        problem = f"{name} is {seen}, expected {_quoted(expected)}"
        told = Untrusted(problem, PAGE) if isinstance(actual, str) else problem
        fix = f"make {name} of {wanted.id} {_quoted(expected)}"
        return name, Finding("semantics", wanted.id, name, told, fix, element.box)

    if wanted.role:
        same = role_name(element.role) == role_name(wanted.role)
        yield check("role", wanted.role, element.role, holds=same)
    for name in ("name", "text", "value"):
        if (expected := getattr(wanted, name)) is not None:
            words: Untrusted | None = getattr(element, name)
            actual = None if words is None else words.reveal()
            tidy = str if name == "value" else squeezed
            holds = actual is not None and tidy(actual) == tidy(expected)
            yield check(name, expected, actual, holds=holds)
    states = wanted.state.model_dump(exclude_none=True, exclude={"visible"}) if wanted.state else {}
    for name, expected in states.items():
        state = element.state.get(name)
        yield check(name, expected, state, holds=state == expected)


def _quoted(value: object) -> str:
    if isinstance(value, str):
        value = cut_end(value, MAX_QUOTED_CHARS, "…")
    return json.dumps(value, ensure_ascii=False)
