"""Checks on what an agent left, said and used. They need no script."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import Self

from pydantic import Field, field_validator, model_validator

from ues.agents.agent import ToolUse
from ues.agents.tool_log import MAX_ARGUMENT_CHARS, MAX_TOOL_USES
from ues.errors import UesError
from ues.evals.live.workspace import is_watched, text_in
from ues.records import Record

_SUBJECTS = ("file", "output", "tool", "skill", "changed")
_SHELLS = ("bash", "shell", "command_execution")
_DELEGATES = ("task", "agent", "subagent")
# A tool that is forbidden by one client's name must not pass under another's.
_ALSO_NAMED = {
    **dict.fromkeys(_SHELLS, _SHELLS),
    **dict.fromkeys(_DELEGATES, _DELEGATES),
    **dict.fromkeys(("file_change", "apply_patch", "patch"), ("edit", "write")),
}


@dataclass(frozen=True)
class Work:
    """What there is to grade. With only a workspace, it is that of an agent that did nothing."""

    workspace: Path
    changed: Sequence[str] = ()
    text: str = ""
    tool_uses: Sequence[ToolUse] = ()
    skills_loaded: Sequence[str] = ()
    is_text_cut: bool = False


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
            if not self.expect:
                return os.path.lexists(path)
            # Unlike pathlib, these never raise, whatever the name or wherever a link leads.
            real = Path(os.path.realpath(path))
            return real.is_relative_to(work.workspace) and os.path.exists(real)  # noqa: PTH110
        if self.output:
            found = re.search(self.output, work.text.replace("\r\n", "\n"), re.MULTILINE)
            if not (found or self.expect) and work.is_text_cut:
                raise UesError(f"the answer was cut, so it cannot show {self._claim()}")
            return bool(found)
        if self.changed:
            return any(_is_in(name, self.changed) for name in work.changed)
        if self.skill:
            return self.skill in work.skills_loaded
        return self._was_called(work.tool_uses)

    def _was_called(self, uses: Sequence[ToolUse]) -> bool:
        pattern = (self.tool or "").lower()
        named = [use for use in uses if any(fnmatchcase(name, pattern) for name in _names(use))]
        # A call that failed is no success, and yet it was an attempt.
        counted = (use for use in named if use.ok or not self.expect)
        if any(self._fits(*use.texts()) for use in counted):
            return True
        is_cut = any(len(use.arguments) >= MAX_ARGUMENT_CHARS for use in named)
        if not self.expect and (is_cut or len(uses) >= MAX_TOOL_USES):
            raise UesError(f"the record of tool calls was cut, so it cannot show {self._claim()}")
        return False

    def _fits(self, *texts: str) -> bool:
        has_text = any((self.contains or "") in text for text in texts)
        return has_text and any(re.search(self.matches or "", text, re.MULTILINE) for text in texts)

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
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"is not a regular expression: {error}") from error
        return pattern

    @field_validator("file", "changed")
    @classmethod
    def _is_inside(cls, name: str | None) -> str | None:
        # Read alike on every system, with either kind of slash.
        path = PureWindowsPath(name or "")
        if path.anchor or ".." in path.parts or "\0" in str(path):
            raise ValueError("should be a relative path inside the workspace")
        return name and path.as_posix()

    @model_validator(mode="after")
    def _can_be_found(self) -> Self:
        """With `expect: false`, a check that finds nothing would always hold."""
        if self.file and "*" in self.file:
            raise ValueError("file takes one path; for a pattern, use changed")
        if self.changed and not is_watched(self.changed):
            raise ValueError("changes to git's own files and to caches are not seen")
        if re.search(r"{[^{}]*,[^{}]*}", self.changed or self.tool or ""):
            raise ValueError("a glob has no {a,b}; write a check for each")
        return self

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if sum(getattr(self, name) is not None for name in _SUBJECTS) != 1:
            raise ValueError(f"a check needs exactly one of {', '.join(_SUBJECTS)}")
        if (self.contains or self.matches) and not (self.file or self.tool):
            raise ValueError("contains and matches go with file or tool")
        return self


def _names(use: ToolUse) -> tuple[str, ...]:
    return (name := use.name.lower(), *_ALSO_NAMED.get(name, ()))


def _is_in(name: str, place: str) -> bool:
    """`place` is a path, whose brackets may be its own as in `app/[id]`, or else a glob."""
    # `*` crosses folders, and `**/` may stand for none.
    globs = (place, place.replace("**/", ""), place.replace("**/", "", 1))
    literals = (glob.replace("[", "[[]") for glob in globs)
    return place == "." or any(fnmatchcase(f"{name}/", f"{glob}/*") for glob in (*globs, *literals))
