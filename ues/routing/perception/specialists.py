"""Selects the model for a kind of media: a specialist from the settings, or the generalist."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from ues.models.policy import ModelId, ModelPolicy
from ues.models.requirements import Requirements
from ues.models.selection import Selection, select_model
from ues.records import Record
from ues.routing.perception.handoff import CAPABILITY_CLASSES, Modality
from ues.routing.perception.media import PICTURES
from ues.routing.perception.report import PerceptionError

GENERALIST = "media-perception"


class Overlay(Record):
    modalities: tuple[Modality, ...] = Field(min_length=1)
    """The kinds of media that this specialist takes."""
    model: ModelId | None = None
    """By default the best model with vision in the model policy."""
    instructions: str = ""
    """Added to what the model is told."""


class PerceptionSettings(Record):
    """The settings section `perception`."""

    specialists: dict[str, Overlay] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_specialist_for_a_modality(self) -> Self:
        owners: dict[Modality, str] = {}
        for name, overlay in self.specialists.items():
            for modality in overlay.modalities:
                if (owner := owners.setdefault(modality, name)) != name:
                    raise ValueError(f"both {owner!r} and {name!r} claim the modality {modality!r}")
                if not overlay.model and modality not in PICTURES:
                    raise ValueError(f"{name!r} needs a model: the policy has none for {modality}")
        return self


@dataclass(frozen=True)
class Specialist:
    model: str
    instructions: str = ""


def find_specialist(
    modality: Modality, settings: PerceptionSettings, policy: ModelPolicy
) -> Specialist:
    overlays = (each for each in settings.specialists.values() if modality in each.modalities)
    overlay = next(overlays, Overlay(modalities=(modality,)))
    return Specialist(overlay.model or _capable_model(modality, policy), overlay.instructions)


def select_generalist(policy: ModelPolicy) -> Selection:
    return select_model(policy, GENERALIST, task_needs=Requirements(frozenset({"vision"})))


def _capable_model(modality: Modality, policy: ModelPolicy) -> str:
    selection = select_generalist(policy)
    if modality not in PICTURES:
        why = "add a specialist for it in the settings section 'perception'"
    elif selection.model:
        return selection.model
    elif selection.blocked:
        why = selection.why_blocked
    else:
        why = "the model policy is off; see `ues models set` and `ues models capability --vision`"
    wanted = CAPABILITY_CLASSES[modality]
    raise PerceptionError("unavailable_capability", f"nothing offers {wanted}: {why}")
