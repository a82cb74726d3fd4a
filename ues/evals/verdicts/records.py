"""The lines of the verdict file."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from ues.hashing import json_digest
from ues.records import Record
from ues.skills.skill import Skill

VERSION = 1


class Header(Record):
    kind: Literal["ues-trigger-verdicts"]
    version: Literal[1]


class Setup(NamedTuple):
    """Who judged. A verdict says nothing about any other setup."""

    client: str
    model: str | None
    settings: str | None
    synthetic: bool


class RecordedRun(Record):
    """One recording against one listing. Its digests hold for every verdict that names it."""

    run: str
    date: str
    agent: str
    client: str
    client_version: str | None = None
    model: str | None = None
    model_id: str | None = None
    """What the client resolved `model` to."""
    settings: str | None = None
    """A digest of the profile's arguments and variables, if it has any."""
    synthetic: bool = False
    catalog: str = ""
    """Names the skills that compete, such as a plugin, and stays when they are edited."""
    listing: str
    edited: tuple[str, ...] = ()
    """The skills that differ from the listings of the runs in `carries`."""
    carries: tuple[str, ...] = ()
    """Earlier runs whose remaining verdicts also count for this listing."""
    sample_changed: bool = False
    """The edit changed a verdict that it seemed unrelated to, so nothing may be carried."""
    unfinished_fresh: bool = False
    """A run of all cases was stopped, and the next one continues it."""

    @property
    def setup(self) -> Setup:
        return Setup(self.client, self.model, self.settings, self.synthetic)


class ListedSkill(Record):
    """All of a skill that a client's model sees before it chooses."""

    skill: str
    plugin: str | None = None
    description: str = ""
    when_to_use: str = ""
    invocable: bool = True
    other: str | None = None
    """A digest of the rarer fields that change the listing."""

    @cached_property
    def digest(self) -> str:
        return json_digest(self.model_dump(exclude_defaults=True))[:12]

    def as_skill(self) -> Skill:
        return Skill(
            self.skill,
            self.description,
            self.when_to_use,
            plugin=self.plugin,
            invocable=self.invocable,
        )


class RecordedListing(Record):
    """Kept for the latest runs, so that the next edit can be told from the rest."""

    listing: str
    skills: str
    """The start of each skill's digest, separated by spaces."""


class PromptVerdict(Record):
    """What loaded for one prompt. The labels are applied on replay."""

    prompt: str
    masked: str | None = None
    """If a secret in the prompt is masked: a digest of the whole prompt."""
    fired: Mapping[str, int]
    """In how many of the runs each skill loaded."""
    runs: int = Field(ge=1)
    decided: bool = False
    """A run was ended because a load decided its case, so later loads are unknown."""
    cut_short: int = Field(default=0, ge=0)
    """How many runs were ended before the agent answered, at its first change."""
    unfinished: bool = False
    """It still lacks its repeats."""
    file: str
    run: str

    @model_validator(mode="after")
    def _counts_fit(self) -> Self:
        if not all(1 <= count <= self.runs for count in self.fired.values()):
            raise ValueError(f"a skill cannot fire less than once, or more than {self.runs} times")
        return self
