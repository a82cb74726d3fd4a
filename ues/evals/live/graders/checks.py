"""Graders that need no script: checks on what an agent left, said and used."""

import os
import re
from abc import abstractmethod
from collections.abc import Collection, Iterator
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ues.agents.agent import ToolUse
from ues.agents.tool_log import MAX_ARGUMENT_CHARS, MAX_TOOL_USES
from ues.errors import InputError, UesError, suggestion
from ues.evals.live.graders.base import Gaps, Grade, Grader, TaskContext, Work
from ues.evals.live.workspace import is_text, is_watched
from ues.paths import is_plainly_relative, resolve_inside

_SHELLS = ("bash", "shell", "command_execution")
SUBAGENT_TOOLS = ("task", "agent", "subagent", "spawn_agent")
# A tool that is forbidden by one client's name must not pass under another's.
_TOOL_ALIASES = {
    **dict.fromkeys(_SHELLS, _SHELLS),
    **dict.fromkeys(SUBAGENT_TOOLS, SUBAGENT_TOOLS),
    "web_search": ("websearch",),
    **dict.fromkeys(("file_change", "apply_patch", "patch"), ("edit", "write")),
}
_BACKUP_SUFFIXES = ("~", ".bak", ".orig", ".old", ".tmp")
_LONG_NAME_CHARS = 10


def _valid_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from error
    return pattern


def _relative_path(name: str) -> str:
    if not is_plainly_relative(name):
        raise ValueError("should be a relative path inside the workspace")
    return PureWindowsPath(name).as_posix()


def _given(value: object) -> object:
    if value is None:
        raise ValueError("has no value (YAML drops an unquoted text from its # on)")
    return value


NOT_NULL = BeforeValidator(_given)
"""For an optional key whose absence makes the grading weaker."""


def _supported_glob(glob: str) -> str:
    if re.search(r"{[^{}]*,[^{}]*}", glob):
        raise ValueError("a glob has no {a,b}; write a check for each")
    return glob


_Text = Annotated[str, Field(min_length=1)]
_Pattern = Annotated[_Text, AfterValidator(_valid_pattern)]
_Path = Annotated[_Text, AfterValidator(_relative_path)]


class Check(Grader):
    """Looks for one thing, which must be there, or with `expect: false` must not."""

    expect: bool = True

    @property
    def is_required(self) -> bool:
        """Doing nothing must earn no credit, and other work must not pay for a forbidden act.

        A skill's load earns none either, since the trials without skills could not match it.
        """
        if self.required is not None:
            return self.required
        return self.needs_skills or (not self.expect and self.weight is None)

    @abstractmethod
    def finds(self, work: Work) -> bool: ...

    @abstractmethod
    def subject(self) -> str:
        """What it looks for, such as "call of the tool bash"."""

    def grade(self, work: Work) -> Grade:
        if self.finds(work) == self.expect:
            return Grade(passed=True)
        quantity = "some" if self.expect else "no"
        return Grade(passed=False, reason=f"expected {quantity} {self.subject()}")

    def suite_paths(self, task: TaskContext) -> Iterator[Path]:
        return iter(())


class _TextCheck(Check):
    contains: Annotated[_Text | None, NOT_NULL] = None
    matches: Annotated[_Pattern | None, NOT_NULL] = None

    def _fits(self, *texts: str) -> bool:
        has_text = any((self.contains or "") in text for text in texts)
        return has_text and any(re.search(self.matches or "", text, re.MULTILINE) for text in texts)

    def _with_conditions(self, noun: str) -> str:
        if self.contains:
            noun += f" that contains {self.contains!r}"
        if self.matches:
            noun += f" that matches {self.matches!r}"
        return noun


class FileCheck(_TextCheck):
    file: _Path
    new: bool = False
    """The forbidden path is meant to be one that the fixture lacks."""

    def grade(self, work: Work) -> Grade:
        # A file that is gone does not count as one from which some text was removed.
        try:
            if (self.contains or self.matches) and work.read(self.file) is None:
                return Grade(passed=False, reason=f"there is no file {self.file}")
        except InputError as error:
            if work.is_untouched:
                raise
            return Grade(passed=False, reason=f"{self.file} {error.cause}")
        is_absent = (self.contains or self.matches) and not self.finds(work)
        if is_absent and not is_text(work.workspace / self.file):
            return Grade(passed=False, reason=f"{self.file} is not UTF-8 text")
        return super().grade(work)

    def finds(self, work: Work) -> bool:
        if self.contains or self.matches:
            return self._fits(work.read(self.file) or "")
        if not self.expect:
            return os.path.lexists(work.workspace / self.file)
        real = resolve_inside(work.workspace, self.file)
        return real is not None and os.path.exists(real)  # noqa: PTH110 - it never raises

    def subject(self) -> str:
        return self._with_conditions(f"file {self.file}")

    def is_affected_by(self, gaps: Gaps) -> bool:
        return any(is_in(name, self.file) for name in gaps.files)

    def check_task(self, task: TaskContext) -> None:
        if not (self.expect or self.new or self.contains or self.matches):
            _refuse_misspelt_path(self.file, task.fixture.sources)

    @model_validator(mode="after")
    def _is_one_path(self) -> Self:
        if "*" in self.file:
            raise ValueError("file takes one path; for a pattern, use changed")
        return self


class ChangedCheck(Check):
    changed: Annotated[_Path, AfterValidator(_supported_glob)]
    """A glob, or a folder."""
    new: bool = False
    """The forbidden path is meant to be one that the fixture lacks."""

    def finds(self, work: Work) -> bool:
        names = work.changed if work.changed_in_turn is None else work.changed_in_turn
        return any(is_in(name, self.changed) for name in names)

    def subject(self) -> str:
        return f"change to {self.changed}"

    def is_affected_by(self, gaps: Gaps) -> bool:
        return False

    def check_task(self, task: TaskContext) -> None:
        if not (self.expect or self.new):
            _refuse_misspelt_path(self.changed, task.fixture.sources)

    @model_validator(mode="after")
    def _can_be_seen(self) -> Self:
        if not is_watched(self.changed):
            raise ValueError("changes to git's own files and to caches are not seen")
        return self


class OutputCheck(Check):
    output: _Pattern
    """A regular expression, searched in the agent's final answer."""

    def finds(self, work: Work) -> bool:
        found = re.search(self.output, work.text.replace("\r\n", "\n"), re.MULTILINE)
        if not (found or self.expect) and work.is_text_cut:
            raise UesError(f"the answer was cut, so it cannot rule out an {self.subject()}")
        return bool(found)

    def subject(self) -> str:
        return f"answer that matches {self.output!r}"

    def is_affected_by(self, gaps: Gaps) -> bool:
        return gaps.answer


class ToolCheck(_TextCheck):
    needs_events: ClassVar[bool] = True

    tool: Annotated[_Text, AfterValidator(_supported_glob)]

    def finds(self, work: Work) -> bool:
        named = [use for use in work.tool_uses if self._names(use.name)]
        # A call that failed is no success, but it was an attempt.
        if any(self._fits(*use.texts()) for use in named if use.ok or not self.expect):
            return True
        is_cut = any(map(_is_cut, named)) or len(work.tool_uses) >= MAX_TOOL_USES
        if is_cut and not self.expect:
            cause = "the record of tool calls was cut"
            raise UesError(f"{cause}, so it cannot rule out a {self.subject()}")
        return False

    def subject(self) -> str:
        return self._with_conditions(f"call of the tool {self.tool}")

    def is_affected_by(self, gaps: Gaps) -> bool:
        return gaps.tool_uses and bool(self.contains or self.matches)

    def check_tools(self, tools: Collection[str]) -> None:
        # A server names its own tools, so no list of the client's has them.
        if self.expect or self.tool.lower().startswith("mcp") or any(map(self._names, tools)):
            return
        hint = suggestion(self.tool, tools) or f" (it has: {', '.join(sorted(tools))})"
        raise UesError(f"a check forbids {self.tool}, a tool that the agent does not have{hint}")

    def _names(self, tool: str) -> bool:
        names = (tool.lower(), *_TOOL_ALIASES.get(tool.lower(), ()))
        return any(fnmatchcase(name, self.tool.lower()) for name in names)


class SkillCheck(Check):
    needs_events: ClassVar[bool] = True
    needs_skills: ClassVar[bool] = True

    skill: _Text

    def finds(self, work: Work) -> bool:
        return self.skill in work.skills_loaded

    def subject(self) -> str:
        return f"load of the skill {self.skill}"

    def is_affected_by(self, gaps: Gaps) -> bool:
        return False


CHECKS: dict[str, type[Check]] = {
    "file": FileCheck,
    "output": OutputCheck,
    "tool": ToolCheck,
    "skill": SkillCheck,
    "changed": ChangedCheck,
}
"""In a task file, each is chosen by its key and needs no `type`."""


def is_in(name: str, place: str) -> bool:
    """Whether a path is, or lies under, `place`: a path such as `app/[id]`, or else a glob."""
    # `*` crosses folders, and `**/` may stand for none.
    globs = (place, place.replace("**/", ""), place.replace("**/", "", 1))
    literals = (glob.replace("[", "[[]") for glob in globs)
    return place == "." or any(fnmatchcase(f"{name}/", f"{glob}/*") for glob in (*globs, *literals))


def _is_cut(use: ToolUse) -> bool:
    return len(use.arguments) >= MAX_ARGUMENT_CHARS


def _refuse_misspelt_path(place: str, fixture: Collection[str]) -> None:
    """A forbidden path that fits nothing would always pass."""
    if any(is_in(name, place) for name in fixture):
        return
    # Of a glob, only the folders before the first wildcard can be compared.
    written = re.sub(r"/?[^/]*[*?].*", "", place)
    if not written or written in fixture or written.endswith(_BACKUP_SUFFIXES):
        return
    for name in fixture:
        if is_watched(name) and _resembles(written.casefold(), name.casefold()):
            raise UesError(
                f"a check forbids {place}, which the fixture lacks (did you mean {name!r}?); "
                "if it is meant to be a new path, add new: true"
            )


def _resembles(written: str, name: str) -> bool:
    """Whether it is the same path but for a leading folder, or for a letter or two."""
    if f"/{name}".endswith(f"/{written}"):
        return True
    if "/" in name and written.endswith(f"/{name}"):
        return True
    ours, theirs = PurePosixPath(written).parts, PurePosixPath(name).parts
    if len(ours) > len(theirs):
        # A new file in a misspelt folder.
        ours = ours[: len(theirs)]
        if ours == theirs:
            return False
    return len(ours) == len(theirs) and all(map(_is_near, ours, theirs))


def _is_near(one: str, other: str) -> bool:
    longest = max(len(one), len(other))
    allowed = 2 if longest > _LONG_NAME_CHARS else 1
    if one == other or abs(len(one) - len(other)) > allowed:
        return one == other
    stems = (PurePosixPath(one).stem, PurePosixPath(other).stem)
    # `a.txt` and `b.txt`, or `part1` and `part2`, are two names.
    if min(map(len, stems)) < 2 or re.sub(r"\d", "", one) == re.sub(r"\d", "", other):
        return False
    shared = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
    return longest - shared <= allowed
