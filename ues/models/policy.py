"""The user's model policy: which model serves each tier, and what each model can do."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator

from ues.documents import Document
from ues.errors import InputError, UesError
from ues.files import write_atomically
from ues.models.policy_location import policy_file
from ues.models.requirements import CAPABILITIES, ROLE_TIERS, TIERS, Capability, Tier
from ues.records import Record

SCHEMA_VERSION = 2
LOCK_SECONDS = 30

_MODEL_ID = re.compile(r"[^\s/#]+/[^\s#]+(#[^\s#]+)?")


def checked_model_id(model: str) -> str:
    if not (_MODEL_ID.fullmatch(model) and model.isprintable()):
        raise ValueError(f"{model!r:.80} is not a model id: write provider/model[#variant]")
    return model


ModelId = Annotated[str, AfterValidator(checked_model_id)]


class ModelProfile(Record):
    """The defaults are those of a model that nobody described. None follows from the tier."""

    coding: bool = True
    reasoning: bool | None = None
    tool_calling: bool = True
    vision: bool = False
    browser: bool = False
    filesystem: bool = True
    long_context: bool | None = None
    cost_class: Literal["low", "medium", "high"] = "medium"
    latency_class: Literal["fast", "medium", "slow"] = "medium"
    quality: float = Field(default=0.5, ge=0, le=1)

    def capabilities(self, tier: Tier) -> frozenset[Capability]:
        assumed = {"reasoning": tier != "light", "longContext": tier == "heavy"}
        known = assumed | self.model_dump(exclude_none=True)
        return frozenset(name for name in CAPABILITIES if known[name])


class ModelPolicy(Record):
    schema_version: int = Field(default=SCHEMA_VERSION, ge=1)
    enabled: bool = False
    max_escalations: int = Field(default=2, ge=0, le=2)
    tiers: dict[Tier, ModelId | None] = Field(default_factory=dict, validate_default=True)
    role_tiers: dict[str, Tier] = Field(default_factory=dict, validate_default=True)
    capabilities: dict[ModelId, ModelProfile] = Field(default_factory=dict)

    @field_validator("schema_version")
    @classmethod
    def _current_version(cls, _: int) -> int:
        """An older file is upgraded by reading it."""
        return SCHEMA_VERSION

    @field_validator("tiers")
    @classmethod
    def _every_tier(cls, given: dict[Tier, str | None]) -> dict[Tier, str | None]:
        return {tier: given.get(tier) for tier in TIERS}

    @field_validator("role_tiers")
    @classmethod
    def _every_role(cls, given: dict[str, Tier]) -> dict[str, Tier]:
        return ROLE_TIERS | {bare_role(role): tier for role, tier in given.items()}

    def profile(self, model: str) -> ModelProfile:
        """A variant that has no profile of its own shares its model's."""
        base = model.partition("#")[0]
        return self.capabilities.get(model) or self.capabilities.get(base) or ModelProfile()

    def switched(self, *, enabled: bool) -> Self:
        return self.model_copy(update={"enabled": enabled})

    def with_model(self, tier: Tier, model: str) -> Self:
        return self.model_copy(update={"enabled": True, "tiers": self.tiers | {tier: model}})

    def with_role(self, role: str, tier: Tier) -> Self:
        return self.model_copy(update={"role_tiers": self.role_tiers | {bare_role(role): tier}})

    def with_profile(self, model: str, **changes: Any) -> Self:
        """What `changes` leaves out stays as it was."""
        profile = self.profile(model).model_copy(update=changes)
        return self.model_copy(update={"capabilities": self.capabilities | {model: profile}})


def bare_role(role: str) -> str:
    """Agents are installed as `ues-NAME`."""
    return role.strip().lower().removeprefix("ues-")


def load_policy(file: Path | None = None) -> ModelPolicy:
    """The defaults if there is no file; an error if there is one that cannot be read."""
    file = file or policy_file()
    if not os.path.lexists(file):
        return ModelPolicy()
    document = Document.load(file)
    document.refuse_newer("schemaVersion", SCHEMA_VERSION)
    return document.validate(ModelPolicy)


def update_policy(change: Callable[[ModelPolicy], ModelPolicy], file: Path) -> ModelPolicy:
    from filelock import FileLock, Timeout

    try:
        with FileLock(f"{file}.lock", timeout=LOCK_SECONDS):
            policy = change(_load_to_change(file))
            # Resolved, so that a link into the user's dotfiles stays a link.
            write_atomically(file.resolve(), policy.model_dump_json(indent=2) + "\n")
    except Timeout as error:
        raise InputError(file, "is being changed by another command; try again") from error
    return policy


def _load_to_change(file: Path) -> ModelPolicy:
    try:
        return load_policy(file)
    except InputError as error:
        raise UesError(f"{error}; nothing was changed: fix or delete the file") from error
