"""What the scripted model does, in steps that name no client."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ues.agents.scripted.request import ModelRequest
from ues.documents import Document
from ues.records import Record

_ACTIONS = ("say", "write", "run", "skill", "tool", "fail")


class Tokens(Record):
    input: int = Field(ge=0)
    output: int = Field(ge=0)
    cached: int = Field(default=0, ge=0)
    reasoning: int = Field(default=0, ge=0)
    """Part of `output`, as `cached` is of `input`."""


class Step(Record):
    """One turn of the model: exactly one action, and its details."""

    say: str | None = None
    write: str | None = None
    content: str = ""
    run: str | None = None
    skill: str | None = None
    tool: str | None = None
    arguments: dict[str, Any] | str = Field(default_factory=dict)
    """A string is sent as it is, so that a script can play a model that writes broken JSON."""
    fail: int | None = Field(default=None, ge=400, le=599)
    message: str = "scripted failure"
    times: int | None = Field(default=None, ge=1)
    """How often `fail` answers before the script goes on; by default, always."""
    think: str | None = Field(default=None, min_length=1)
    """Reasoning, which counts against the reply's limit and must be sent back with a call."""
    delay_seconds: float = Field(default=0, ge=0, le=3600)
    usage: Tokens | bool = True
    """True reports a token for every four characters, and False reports nothing."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(getattr(self, action) is not None for action in _ACTIONS) != 1:
            raise ValueError(f"a step has exactly one of {', '.join(_ACTIONS)}")
        for detail, action in (("content", "write"), ("arguments", "tool"), ("times", "fail")):
            if getattr(self, detail) and getattr(self, action) is None:
                raise ValueError(f"{detail!r} belongs to a {action!r} step")
        return self


class Rule(Record):
    when: str = Field(min_length=1)
    """Text that the prompt holds."""
    steps: tuple[Step, ...]


class Script(Record):
    """The steps of the first rule that fits the prompt, or else `steps`."""

    version: Literal[1] = 1
    rules: tuple[Rule, ...] = ()
    steps: tuple[Step, ...] = ()

    @classmethod
    def load(cls, file: Path) -> "Script":
        document = Document.load(file)
        document.refuse_newer("version", 1)
        return document.validate(cls)


class Player:
    """Finds a request's place in a script from the request alone, so runs may overlap."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._failures: Counter[tuple[str, int]] = Counter()

    def __call__(self, request: ModelRequest) -> Step:
        prompt, turns_left = request.prompt, request.turn
        rule = next((rule for rule in self._script.rules if rule.when in prompt), self._script)
        for index, step in enumerate(rule.steps):
            if step.times is None:
                if not turns_left:
                    return step
                turns_left -= 1
            elif not turns_left and self._failures[prompt, index] < step.times:
                self._failures[prompt, index] += 1
                return step
        return Step(say="Done.")
