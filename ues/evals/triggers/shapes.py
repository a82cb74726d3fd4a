"""The shapes of case files, each described by where it keeps prompts and labels."""

from dataclasses import dataclass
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
        return self.own_keys.union(*(keys_of(path)[:1] for path in self.labels + others))

    @cached_property
    def marks(self) -> tuple[set[str], set[str]]:
        """A file of this shape has a word from each set, which is far cheaper than parsing it."""
        if listed := {keys_of(path)[-1] for path in self.positives + self.negatives}:
            return listed, listed
        return (
            {key for path in self.prompt + self.live_if for key in keys_of(path)[:1]},
            {_rarest_word(path) for path in self.labels},
        )


def _rarest_word(path: str) -> str:
    condition = path.partition("=")[2].partition("]")[0]
    return condition or keys_of(path)[-1]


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
PLUGIN_EVAL = Shape(
    name="claude plugin eval",
    cases=(WHOLE,),
    include=("include",),
    exclude=("exclude",),
    unlabelled="live-only",
)

_ANY_LIST = (WHOLE, "cases", "queries", "tests", "evals", "evaluations")
_ANY_PROMPT = ("prompt", "query", "q")

# The first that fits a file is its shape.
SHAPES = (
    TRIGGERS,
    ROUTING,
    Shape(
        name="skill-creator",
        cases=_ANY_LIST,
        prompt=_ANY_PROMPT,
        should_trigger=("should_trigger",),
        instead=("expected_skill",),
        skill=("skill", "skill_name", "expected_skill"),
    ),
    Shape(
        name="waza",
        positives=("should_trigger_prompts",),
        negatives=("should_not_trigger_prompts",),
    ),
    Shape(
        name="skillseal",
        positives=("routing.should_trigger",),
        negatives=("routing.should_not_trigger",),
    ),
    PROMPTFOO,
    Shape(
        name="skill-lens",
        cases=("cases",),
        id=("name",),
        prompt=("task",),
        should_trigger=("trajectory.skill_triggered",),
        unlabelled="live-only",
    ),
    Shape(
        name="expected skill",
        cases=_ANY_LIST,
        prompt=_ANY_PROMPT,
        winner=("expected_skill", "expected_owner"),
    ),
    Shape(
        name="trigger fixtures",
        cases=("queries",),
        prompt=_ANY_PROMPT,
        should_trigger=("expect",),
        instead=("near_miss_of",),
    ),
    Shape(
        name="stimuli",
        cases=("stimuli",),
        id=("name",),
        include=("graders[type=skill-invocation].config.required",),
        exclude=("graders[type=skill-invocation].config.disallowed",),
        live_if=("turns", "environment"),
        unlabelled="live-only",
    ),
    Shape(
        name="evaluations",
        cases=("evaluations",),
        should_trigger=("skill_should_trigger",),
        no_means="nothing",
    ),
    Shape(name="expect a name", cases=("cases",), winner=("expect",)),
)
