"""The choice between looking in context and delegating once."""

from dataclasses import dataclass
from typing import Literal

from ues.routing.perception.handoff import CAPABILITY_CLASSES, Handoff, Modality
from ues.routing.perception.media import modality_by_name, with_hint


@dataclass(frozen=True)
class Caller:
    perceives: frozenset[Modality] = frozenset()
    """The capability classes of the caller's own model."""
    has_media: bool = False
    """The media itself is in the caller's context, and not just its locator."""
    heavy_work: bool = False


@dataclass(frozen=True)
class Choice:
    route: Literal["in-context", "delegate", "ask-for-locator"]
    reason: str


def choose(handoff: Handoff, caller: Caller) -> Choice:
    named = modality_by_name(handoff.locator.value) if handoff.locator else None
    hinted = None if handoff.modality == "unknown" else handoff.modality
    modality = with_hint(named, handoff.modality) if named else hinted
    if modality is None:
        reason = "the modality is unknown, so the caller's model may lack it"
    elif modality not in caller.perceives:
        reason = f"the caller's model lacks {CAPABILITY_CLASSES[modality]}"
    elif not caller.has_media:
        reason = "the media is not in the caller's context"
    elif caller.heavy_work:
        reason = "the work is too heavy to do inline"
    else:
        return Choice("in-context", "the caller can perceive it, has it, and the work is light")
    if handoff.locator is None:
        return Choice("ask-for-locator", f"{reason}, and there is no path or URL to hand over")
    return Choice("delegate", reason)
