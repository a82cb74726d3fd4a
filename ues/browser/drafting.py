"""Drafts a spec that an open page meets."""

import re
from dataclasses import dataclass
from typing import Any

from ues.browser.measuring import measure
from ues.browser.session import PageSession
from ues.errors import UesError
from ues.redaction import Redactor
from ues.visual.capture import FLAGS, MAY_BE_MEANT, Element
from ues.visual.elements import ElementResult, check_elements
from ues.visual.findings import describe
from ues.visual.spec import SIDES, ElementSpec
from ues.visual.verification import Checkpoint

MAX_DRAFTED = 250
_MAX_ID_CHARS = 40
_MAX_NAME_CHARS = 80
_MAX_TEXT_CHARS = 1000
_NO_CONTROLS = ("heading", "image")
_FIELDS = ("textbox", "searchbox", "spinbutton", "combobox", "listbox", "checkbox", "radio")
_MERE_TEXT = ("generic", "none", "paragraph", "listitem", "cell", "LabelText", "StaticText")
_OWN_NAME = re.compile(r'#([\w-]+)|\[data-testid="([\w-]+)"\]')


@dataclass(frozen=True)
class Draft:
    elements: list[dict[str, Any]]
    left_out: int
    """How many more elements the page has than were looked at."""


def draft_elements(session: PageSession) -> Draft:
    """They quote the page, so a person must read them."""
    session.require_success()
    session.wait_for_content()
    found, total = session.probe.notable(None, "", MAX_DRAFTED, with_text=True)
    # What has a box off the screen may be revealed by scrolling.
    elements = [one for one in found if one.shown or (one.box.area and not one.on_screen)]
    redactor = Redactor()
    drafts: dict[str, tuple[dict[str, Any], Element]] = {}
    for element in elements:
        draft = _draft(element, redactor)
        stem, number = draft["id"], 1
        while draft["id"] in drafts:
            number += 1
            draft["id"] = f"{stem}-{number}"
        drafts[draft["id"]] = draft, element
    _make_unambiguous(session, list(drafts.values()))
    kept = [
        _with_place(drafts[result.id][0], result.element)
        for result in _checked(session, [draft for draft, _ in drafts.values()])
        # A missing picture and unreadable text stay in, so that the check says so.
        if result.element and all(one.check in ("request", "unreadable") for one in result.findings)
    ]
    session.add_faults(whole := Checkpoint())
    if faults := whole.faults:
        refusal = f"no spec is drafted from a broken page: {faults[0].fix}"
        raise UesError(f"{refusal}\n{describe(faults)}")
    if not kept:
        raise UesError("the page shows no text, control or image to draft a spec from")
    return Draft(kept, total - len(found))


def _draft(element: Element, redactor: Redactor) -> dict[str, Any]:
    def quotable(key: str, limit: int) -> str:
        words = getattr(element, key)
        text = words.reveal() if words else ""
        return text if len(text) <= limit and redactor.mask_likely(text) == text else ""

    name, text = quotable("name", _MAX_NAME_CHARS), quotable("text", _MAX_TEXT_CHARS)
    if element.unreadable in MAY_BE_MEANT:
        name, text = ("" if element.hides_label(name) else name), ""
    value = quotable("value", _MAX_TEXT_CHARS) if element.role not in ("checkbox", "radio") else ""
    is_mere_text = element.role in _MERE_TEXT
    own = _OWN_NAME.fullmatch(element.selector or "")
    draft: dict[str, Any]
    if own:
        draft = {"id": own[1] or own[2]}
    else:
        words = f"text {text}" if is_mere_text else f"{element.role} {name or text}"
        draft = {"id": re.sub(r"\W+", "-", words.lower())[:_MAX_ID_CHARS].strip("-")}
        if is_mere_text or not name:
            draft |= {"findBy": "text"} if text else {"selector": element.selector}
    if not is_mere_text:
        draft |= {"role": element.role, "name": name, "state": _drafted_state(element)}
    return {key: one for key, one in (draft | {"text": text, "value": value}).items() if one}


def _drafted_state(element: Element) -> dict[str, object]:
    """A flag that is off is written only for the roles on which it could come on."""
    role = element.role
    flags = FLAGS if role in _FIELDS else () if role in _NO_CONTROLS else ("disabled",)
    return {
        name: on
        for name, on in element.state.items()
        if name != "focused" and (on or name in flags or name not in FLAGS)
    }


def _make_unambiguous(session: PageSession, drafts: list[tuple[dict[str, Any], Element]]) -> None:
    """A count among equal elements outlives a new wrapper, which a selector's path does not."""
    wanted = [ElementSpec.model_validate(draft) for draft, _ in drafts]
    capture = session.probe.find(wanted)
    for one, (draft, element) in zip(wanted, drafts, strict=True):
        matches = [match.selector for match in capture.matches(one)]
        if element.selector not in matches:
            draft.pop("findBy", None)
            draft["selector"] = element.selector
        elif len(matches) > 1:
            draft["nth"] = matches.index(element.selector) + 1


def _checked(session: PageSession, drafts: list[dict[str, Any]]) -> list[ElementResult]:
    wanted = {draft["id"]: ElementSpec.model_validate(draft) for draft in drafts}
    elements = list(wanted.values())
    return check_elements(elements, wanted, measure(session.settler, elements, wanted))


def _with_place(draft: dict[str, Any], element: Element) -> dict[str, Any]:
    """Running text is left to the pixel layer, since its box is mostly that of a wrapper."""
    if "findBy" in draft:
        return draft
    is_on_screen = element.pinned and element.on_screen
    box = (element.screen_box if is_on_screen else None) or element.box
    place = {side: round(getattr(box, side)) for side in SIDES}
    return draft | ({"relativeTo": "viewport"} if is_on_screen else {}) | place
