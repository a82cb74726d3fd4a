"""Checks on what an agent left, said and used. They need no script."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Self

from pydantic import Field, field_validator, model_validator

from ues.agents.agent import ToolUse
from ues.agents.tool_log import MAX_ARGUMENT_CHARS, MAX_TOOL_USES
from ues.errors import UesError
from ues.evals.live.workspace import text_in
from ues.records import Record

_SUBJECTS = ("file", "output", "tool", "skill", "changed")


@dataclass(frozen=True)
class Work:
    """What there is to grade. With only a workspace, it is that of an agent that did nothing."""

    workspace: Path
    changed: Sequence[str] = ()
    text: str = ""
    tool_uses: Sequence[ToolUse] = ()
    skills_loaded: Sequence[str] = ()


class Check(Record):
    file: str | None = Field(default=None, min_length=1)
    output: str | None = Field(default=None, min_length=1)
    """A regular expression, searched in the agent's last words."""
    tool: str | None = Field(default=None, min_length=1)
    skill: str | None = Field(default=None, min_length=1)
    changed: str | None = Field(default=None, min_length=1)
    """A glob, or a folder."""
    contains: str | None = Field(default=None, min_length=1)
    matches: str | None = Field(default=None, min_length=1)
    expect: bool = True

    @property
    def needs_events(self) -> bool:
        return bool(self.tool or self.skill)

    def fault(self, work: Work) -> str | None:
        """What does not hold, if anything."""
        if self.file and (self.contains or self.matches):
            # A file that is gone does not count as one that is rid of some text.
            text = text_in(work.workspace, self.file)
            if text is None:
                return f"there is no file {self.file}"
            found = self._fits(text)
        else:
            found = self._is_found(work)
        return None if found == self.expect else f"expected {self._claim()}"

    def _is_found(self, work: Work) -> bool:
        if self.file:
            path = work.workspace / self.file
            return path.exists() and path.resolve().is_relative_to(work.workspace)
        if self.output:
            return bool(re.search(self.output, work.text, re.MULTILINE))
        if self.changed:
            globs = (self.changed, f"{self.changed}/*")
            return any(fnmatchcase(name, glob) for name in work.changed for glob in globs)
        if self.skill:
            return self.skill in work.skills_loaded
        return self._was_called(work.tool_uses)

    def _was_called(self, uses: Sequence[ToolUse]) -> bool:
        pattern = (self.tool or "").lower()
        named = [use for use in uses if fnmatchcase(use.name.lower(), pattern)]
        # A call that failed is no success, and yet it was an attempt.
        if any(self._fits(use.arguments) and (use.ok or not self.expect) for use in named):
            return True
        is_cut = any(len(use.arguments) >= MAX_ARGUMENT_CHARS for use in named)
        if not self.expect and (is_cut or len(uses) >= MAX_TOOL_USES):
            raise UesError(f"the record of tool calls was cut, so it cannot show {self._claim()}")
        return False

    def _fits(self, text: str) -> bool:
        has_text = self.contains is None or self.contains in text
        return has_text and bool(re.search(self.matches or "", text, re.MULTILINE))

    def _claim(self) -> str:
        subject = next(name for name in _SUBJECTS if getattr(self, name))
        noun = {
            "file": "file {}",
            "output": "answer that matches {!r}",
            "tool": "call of the tool {}",
            "skill": "load of the skill {}",
            "changed": "change to {}",
        }[subject].format(getattr(self, subject))
        words = ["some" if self.expect else "no", noun]
        words += [f"that contains {self.contains!r}"] * bool(self.contains)
        words += [f"that matches {self.matches!r}"] * bool(self.matches)
        return " ".join(words)

    @field_validator("output", "matches")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from error
        return pattern

    @field_validator("file", "changed")
    @classmethod
    def _is_inside(cls, name: str | None) -> str | None:
        path = PurePath(name or "")
        if path.anchor or ".." in path.parts:
            raise ValueError("should be a relative path inside the workspace")
        return name and path.as_posix()

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if sum(getattr(self, name) is not None for name in _SUBJECTS) != 1:
            raise ValueError(f"a check needs exactly one of {', '.join(_SUBJECTS)}")
        if (self.contains or self.matches) and not (self.file or self.tool):
            raise ValueError("contains and matches go with file or tool")
        return self
