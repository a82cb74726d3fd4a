"""A grader that is a command: exit 0 accepts the work, and a crash is no verdict."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import Field

from ues.errors import UesError, first_few
from ues.evals.live.graders.base import Gaps, Grade, Grader, TaskContext, Work
from ues.evals.live.graders.runner import OUTPUT_LIMIT_BYTES, CommandResult, runs_pytest
from ues.evals.live.workspace import installed_folder
from ues.files import MEGABYTE, read_bytes
from ues.walking import DEPENDENCIES

_INTERPRETERS = {".py": sys.executable, ".sh": "sh", ".js": "node", ".mjs": "node", ".cjs": "node"}
# Tests failed, could not be imported, or were not written yet.
_PYTEST_FAIL_CODES = (1, 2, 5)
_UNCAUGHT = re.compile(r'^(Traceback \(most recent call|Node\.js v\d|  File ".*", line \d+$)', re.M)
_OWN_MISTAKE = re.compile(r"^(NameError|UnboundLocalError|ReferenceError)\b", re.M)
_REJECTION = re.compile(r"AssertionError|(No such file or directory|ENOENT)[^'\n]*'(?![/\\]|\w:)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.S)
_SHELL_OPERATOR = re.compile(r"&&|\|\|?|[;\n]|(?<=\s)\d?[<>]+")

Command = Annotated[str, Field(pattern=r"\S")] | Annotated[list[str], Field(min_length=1)]
FailCodes = tuple[Annotated[int, Field(gt=0)], ...]


class CommandGrader(Grader):
    command: Command
    """A script of the suite, or any command as a string or a list of words."""
    timeout_seconds: float = Field(default=300, gt=0)
    fail_codes: FailCodes = (1,)
    """The exit codes that mean "rejected"."""
    scored: bool = False
    """Whether it prints a line such as `score: 0.5`. The code under test could print one too."""

    def check_task(self, task: TaskContext) -> None:
        self.resolve(task)

    def suite_paths(self, task: TaskContext) -> Iterator[Path]:
        return iter(self.resolve(task)[1])

    def is_affected_by(self, gaps: Gaps) -> bool:
        return bool(gaps.files) or gaps.service

    def resolve(self, task: TaskContext) -> tuple[list[str], list[Path]]:
        """The command's words, with those that name paths of the suite made absolute, and those."""
        words = self.command
        if isinstance(words, str):
            script = Path(os.path.normpath(task.folder / words))
            if os.path.isfile(script):  # noqa: PTH113 - it never raises, whatever the name
                return [*interpreter(script), str(script)], [script]
            words = _split(words)
            may_be_made = task.has_set_up and installed_folder(words[0])
            is_known = may_be_made or shutil.which(words[0]) or _in_fixture(words[0], task)
            if len(words) == 1 and not is_known:
                raise UesError(f"there is no file {self.command}, and no such program on PATH")
        resolved, paths = [], []
        for index, word in enumerate(words):
            # pytest selects a test as `file::name`.
            name, separator, selector = word.partition("::")
            path = suite_path(name, task)
            if path and (path.is_file() or (index and words[index - 1] != "-m")):
                paths.append(path)
                resolved.append(f"{path}{separator}{selector}")
            else:
                resolved.append(word)
        return resolved, paths

    def grade(self, work: Work) -> Grade:
        command = self.resolve(work.task)[0]
        result = work.run(command, timeout=self.timeout_seconds)
        lines = []
        if not result.passed:
            lines.append(self._rejection(result, work, is_pytest=runs_pytest(command)))
        score = self._score(result, work) if self.scored else None
        if self.scored and _has_foreign_score(result):
            lines = ["the code under test printed a score of its own"]
        elif score is not None and score < 1 and not lines:
            lines = [f"the grader gave a score of {score:g}"]
        if not lines:
            if result.scores and work.is_untouched and not self.scored:
                raise UesError("the grader prints a score and exits 0; add scored: true")
            return Grade(passed=True, score=score, details={"graderOutput": result.output})
        reason = "\n".join([*lines, *details_of(result)])
        return Grade(
            passed=False, reason=reason, score=score, details={"graderOutput": result.output}
        )

    def _score(self, result: CommandResult, work: Work) -> float:
        """Only a grader that ran to its end gives one, since the work may have printed it."""
        if len(result.scores) > 1 and work.is_untouched:
            raise UesError("the grader printed more than one score")
        if not result.scores and result.passed:
            raise UesError("the grader printed no line such as `score: 0.5`")
        has_crashed = result.exit_code != 0 and _UNCAUGHT.search(result.stderr)
        if result.ending != "exited" or result.interference or has_crashed:
            return 0
        if not result.scores or _has_foreign_score(result):
            return 0
        [written] = result.scores
        with suppress(ValueError):
            # A grader that rejects the work cannot also give it full marks.
            if 0 <= (score := float(written)) <= 1:
                return score if result.passed or score < 1 else 0
        raise UesError(f"the grader's score should be from 0 to 1, not {written:.40}")

    def _rejection(self, result: CommandResult, work: Work, *, is_pytest: bool) -> str:
        """Why the work fails. Raises `UesError` where the grader itself is at fault."""
        if result.ending != "exited":
            cause = f"printed more than {OUTPUT_LIMIT_BYTES // MEGABYTE} MB"
            if result.ending == "timeout":
                cause = f"passed its limit of {self.timeout_seconds:g} s"
            # It has ended in time on the fixture, so the difference is the agent's work.
            if not work.is_untouched:
                return f"on the agent's work, the grader {cause}"
        elif result.interference:
            return f"the code under test {result.interference}"
        elif not self._is_fail_code(result.exit_code, work, is_pytest=is_pytest):
            cause = (
                f"ended with exit code {result.exit_code}, which is not among the task's failCodes"
            )
        elif _crashed(result, work):
            cause = "crashed"
            if work.is_untouched:
                cause += " on the untouched fixture, which it should reject"
        else:
            return "the grader rejected the work"
        raise UesError(f"the grader {cause}\n{last_lines(result.output)}".strip())

    def _is_fail_code(self, code: int | None, work: Work, *, is_pytest: bool) -> bool:
        # pytest has run on the fixture, so even its usage error now comes from the agent's code.
        if is_pytest and (code in _PYTEST_FAIL_CODES or not work.is_untouched):
            return True
        return code in self.fail_codes


def details_of(result: CommandResult) -> Iterator[str]:
    """What helps to see why a command rejected the work."""
    yield from filter(None, [last_lines(result.output)])
    if result.restored:
        yield (
            f"graded without the agent's changes to {first_few(result.restored)}; "
            "if the task asks for them, list them under editable"
        )


def _has_foreign_score(result: CommandResult) -> bool:
    return len(result.scores) > 1 or not {*result.scores}.isdisjoint(result.scores_of_the_work)


def _split(line: str) -> list[str]:
    """Without a shell, `a && b` would run `a` alone, and pass whatever `b` would have found."""
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UesError(f"cannot be split into words: {error}") from error
    if found := _SHELL_OPERATOR.search(_QUOTED.sub("x", line.strip())):
        what = "a second line" if found[0] == "\n" else repr(found[0])
        raise UesError(
            f"has {what}, but no shell runs it; write a script, "
            "or give each command a check of its own: {type: command, command: ...}"
        )
    return words


def last_lines(output: str) -> str:
    return "\n".join(line[:300] for line in output.splitlines()[-20:])


def interpreter(script: Path) -> list[str]:
    program = _INTERPRETERS.get(script.suffix.lower())
    if program == "sh" and b"bash" in read_bytes(script).partition(b"\n")[0]:
        program = "bash"
    return [program] if program else []


def _in_fixture(word: str, task: TaskContext) -> bool:
    return PurePath(word).as_posix() in (".", *task.fixture.sources)


def suite_path(word: str, task: TaskContext) -> Path | None:
    """The path of the suite that a word of a command names, unless the fixture has it too."""
    if not word or PurePath(word).anchor or word == ".." or _in_fixture(word, task):
        return None
    # The project's own `.venv` is not the one that set-up is about to make.
    if task.has_set_up and not DEPENDENCIES.isdisjoint(PurePath(word).parts):
        return None
    path = Path(os.path.normpath(task.folder / word))
    return path if os.path.exists(path) else None  # noqa: PTH110 - a word may be too long


def _crashed(result: CommandResult, work: Work) -> bool:
    """Python and Node exit 1 for a failed assertion and for a bug alike; the trace tells which."""
    in_workspace = rf"""(^|["'( ]|file://){re.escape(str(result.workspace))}[/\\]"""
    if not _UNCAUGHT.search(result.stderr) or re.search(in_workspace, result.stderr, re.M):
        return False
    # A grader that accepts the solution is known to work, however it rejects the fixture.
    if work.is_untouched and not work.task.has_solution:
        return not _REJECTION.search(result.stderr)
    # After the agent's work, a TypeError or a KeyError is most often about what it returned.
    return bool(_OWN_MISTAKE.search(result.stderr))
