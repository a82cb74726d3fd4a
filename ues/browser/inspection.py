"""Looks at an open page: the evidence of `browser inspect`, and the draft of a spec."""

import re
from collections import Counter
from typing import Any

from ues.browser.evidence import DEFAULT_MAX_ELEMENTS, Inspection
from ues.browser.session import PageSession
from ues.context.trust import Untrusted
from ues.errors import UesError
from ues.visual.capture import FLAGS, PAGE
from ues.visual.elements import check_elements
from ues.visual.findings import describe
from ues.visual.spec import SIDES, ElementSpec, Viewport

_ANY_SIZE = 1e9
_MAX_ID_CHARS = 40
_MAX_DRAFTED_NAME_CHARS = 80
_NO_CONTROLS = ("heading", "image")
_FIELDS = ("textbox", "searchbox", "spinbutton", "combobox", "listbox", "checkbox", "radio")


def inspect_page(
    session: PageSession,
    *,
    selector: str | None = None,
    target: str | None = None,
    max_elements: int = DEFAULT_MAX_ELEMENTS,
    layout: bool = False,
) -> Inspection:
    """`target` keeps the elements whose words contain it; `layout` takes every visible box."""
    probe = session.probe
    session.wait_for_content()
    probe.settle()
    if layout:
        elements = probe.layout([], _ANY_SIZE)
        matched = len(elements)
    else:
        matched = probe.call("pickNotable", selector, target or "", max_elements)
        elements = probe.describe_picked()
    size = session.page.viewport_size
    assert size is not None
    return Inspection(
        requested_url=session.url or session.page.url,
        final_url=Untrusted(session.page.url, PAGE),
        title=Untrusted(probe.call("title"), PAGE),
        status=session.status,
        viewport=(size["width"], size["height"]),
        selector=selector,
        matched=matched,
        elements=elements,
        notes=[*session.guard.errors, *session.guard.notes],
    )


def screenshot(session: PageSession, *, viewport_only: bool) -> bytes:
    screenshotter = session.screenshotter()
    return screenshotter.stable().png if viewport_only else screenshotter.overview().png.data


def draft_spec(session: PageSession, viewport: Viewport) -> dict[str, Any]:
    """A spec that the page meets as it is now. It quotes the page, so a person must read it."""
    session.require_success()
    entries = [
        entry
        for entry in inspect_page(session).report(full=True).model_dump()["elements"]
        if entry["visible"]
    ]
    if faults := session.guard.new_faults():
        refusal = f"no spec is drafted from a page that throws: {faults[0].fix}"
        raise UesError(f"{refusal}\n{describe(faults)}")
    names = Counter((entry["role"], entry["name"]) for entry in entries)
    drafts: dict[str, dict[str, Any]] = {}
    for entry in entries:
        draft = _draft(entry, named_uniquely=names[entry["role"], entry["name"]] == 1)
        stem, number = draft["id"], 1
        while draft["id"] in drafts:
            number += 1
            draft |= {"id": f"{stem}-{number}", "selector": entry["selector"]}
        drafts[draft["id"]] = draft
    wanted = {key: ElementSpec.model_validate(draft) for key, draft in drafts.items()}
    elements = list(wanted.values())
    results = check_elements(elements, wanted, session.probe.find(elements))
    if not (kept := [drafts[one.wanted.id] for one in results if not one.findings]):
        raise UesError("the page shows no control, link, image or heading to draft a spec from")
    return {"viewport": {"width": viewport.width, "height": viewport.height}, "elements": kept}


def _draft(entry: dict[str, Any], *, named_uniquely: bool) -> dict[str, Any]:
    name = entry["name"] if len(entry["name"]) <= _MAX_DRAFTED_NAME_CHARS else ""
    own = re.fullmatch(r'#([\w-]+)|\[data-testid="([\w-]+)"\]', entry["selector"])
    made_up = re.sub(r"\W+", "-", f"{entry['role']} {name}".lower())[:_MAX_ID_CHARS].strip("-")
    return {
        "id": own[1] or own[2] if own else made_up,
        **({} if own or (name and named_uniquely) else {"selector": entry["selector"]}),
        "role": entry["role"],
        **({"name": name} if name else {}),
        **({"state": state} if (state := _drafted_state(entry)) else {}),
        **{side: round(entry["box"][side]) for side in SIDES},
    }


def _drafted_state(entry: dict[str, Any]) -> dict[str, object]:
    """A flag that is off is written only for the roles on which it could come on."""
    role = entry["role"]
    flags = FLAGS if role in _FIELDS else () if role in _NO_CONTROLS else ("disabled",)
    state = dict.fromkeys(flags, False) | entry["state"]
    return {name: on for name, on in state.items() if name != "focused"}
