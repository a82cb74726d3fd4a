"""Case files whose keys are known: our own, promptfoo's, and those that settings map."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ues.evals.triggers.fields import WHOLE, keys_of

Paths = tuple[str, ...]
"""Alternatives: the first that has a value is used. `fields` says how a path is written."""

Unlabelled = Literal["error", "live-only", "should-trigger"]

NOTHING = "*"
"""As an excluded name: no skill may fire, but those that the case includes."""


@dataclass(frozen=True, kw_only=True)
class Shape:
    name: str
    kind: Literal["trigger", "routing"] = "trigger"
    files: str = ""
    """A glob. Users' shapes have one, and are then the only reading of the files that it fits."""

    cases: Paths = ()
    """The list of cases."""
    positives: Paths = ()
    """A list of prompts that must fire the file's skill: texts, or objects that have one."""
    negatives: Paths = ()
    """A list of prompts that must not."""

    prompt: Paths = ("prompt",)
    id: Paths = ("id",)
    split: Paths = ("split",)
    include: Paths = ()
    """Names that must fire."""
    exclude: Paths = ()
    """Names that must not."""
    either: Paths = ()
    """Names that may fire in place of those."""
    winner: Paths = ()
    """A name that must fire; empty, or a word such as `none`, when nothing may."""
    should_trigger: Paths = ()
    """A yes or a no, about the skill that the case is tied to."""
    skill: Paths = ("skill", "skill_name")
    """Names that skill, in the case or at the top of the file."""
    no_means: Literal["not-this-skill", "nothing"] = "not-this-skill"
    instead: Paths = ()
    """After a no, the skill that should win."""

    live_if: Paths = ()
    """A case that has one of these needs an agent."""
    fault: Paths = ()
    """Why the case cannot be judged."""
    unlabelled: Unlabelled = "error"
    """What a case with no label is: a mistake, a task for an agent, or a yes."""
    own_keys: frozenset[str] = frozenset()
    """In our own shapes, all that a case may have. Other tools' files hold more than we read."""

    @property
    def labels(self) -> Paths:
        return self.include + self.exclude + self.winner + self.should_trigger

    @cached_property
    def keys(self) -> frozenset[str]:
        """Those of a case that are read."""
        others = self.prompt + self.id + self.split + self.skill + self.instead + self.live_if
        paths = self.labels + self.either + others
        return self.own_keys.union(*(keys_of(path)[:1] for path in paths))


_OPTIONAL_KEYS = ("prompt", "split", "note", "description")
FILE_KEYS = frozenset({"$schema", "version", "description", "maxSkills", "cases", "scenarios"})
NEWEST_VERSION = 2

TRIGGERS = Shape(
    name="ues",
    cases=("cases", WHOLE),
    include=("include",),
    exclude=("exclude",),
    own_keys=frozenset({"id", "include", "exclude", *_OPTIONAL_KEYS}),
)
ROUTING = Shape(
    name="ues routing",
    kind="routing",
    cases=("scenarios",),
    id=("name",),
    include=("expect",),
    own_keys=frozenset({"name", "expect", *_OPTIONAL_KEYS}),
)
PROMPTFOO = Shape(
    name="promptfoo",
    cases=("tests",),
    id=("description",),
    include=("assert[type=skill-used].value",),
    exclude=("assert[type=not-skill-used].value",),
    live_if=("live",),
    unlabelled="live-only",
)
BY_STRUCTURE = Shape(
    name="by structure",
    include=("include",),
    exclude=("exclude",),
    either=("either",),
    should_trigger=("should_trigger",),
    live_if=("live",),
    fault=("fault",),
)
"""What `recognition` makes of a file that has none of the other shapes."""
PLUGIN_EVAL = replace(
    BY_STRUCTURE, name="claude plugin eval", cases=(WHOLE,), unlabelled="live-only"
)
