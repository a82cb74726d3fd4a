"""Runs a grader's command on a copy of the work, guarded against the code that it tests."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath

from ues.agents.clients.client import isolated_environment
from ues.errors import UesError, first_few
from ues.evals.live.graders.base import Work
from ues.evals.live.graders.checks import is_in
from ues.evals.live.graders.protected_files import ProtectedFiles
from ues.evals.live.workspace import copy_work, fresh_workspace, text_in
from ues.files import MEGABYTE
from ues.process import Ending
from ues.sandbox.backend import Box, NoSandbox
from ues.sandbox.policy import Policy

OUTPUT_LIMIT_BYTES = 256 * MEGABYTE
_OUTPUT_BYTES_KEPT = 12_000
_GUARDS = Path(__file__).with_name("guards")
_PYTHON_GUARD = str(_GUARDS / "python_guard.py")
_PYTHON = re.compile(r"(python|pypy)[\d.]*(\.exe)?")
_WRAPPED = ("python", "python3", "pytest")
_PYTEST = ("pytest", "py.test")
_SCORE = re.compile(r'(?i)\s*(?:score\s*[:=]\s*(\S+)\s*$|{.*?"score"\s*:\s*([^\s,}]+))')
_SCORES_KEPT = 3


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    """How a grader's command ended."""

    ending: Ending
    exit_code: int | None
    stdout: str
    stderr: str
    interference: str | None
    """What the code under test did to the command, such as ending it early."""
    restored: Sequence[str]
    """The tests and test settings whose changes by the agent were undone first."""
    workspace: Path
    """Where the command saw its copy of the work."""
    scores: Sequence[str] = ()
    """The first few values that it printed on a line such as `score: 0.5`."""
    scores_of_the_work: Sequence[str] = ()
    """The values that the code under test was seen to print on such a line."""

    @property
    def passed(self) -> bool:
        """Whether it exited 0 of its own accord."""
        return self.exit_code == 0 and not self.interference

    @property
    def output(self) -> str:
        return "\n".join(filter(None, [self.stdout.strip(), self.stderr.strip()]))


@dataclass(frozen=True, kw_only=True)
class CommandRunner:
    """The command runs the agent's code, so it gets no more of the user's than the agent did."""

    env: Mapping[str, str]
    editable: Sequence[str] = ()
    confine: Callable[[Policy], AbstractContextManager[Box]] = NoSandbox().open
    """Opens the sandbox, with what the task's graders may read added to the policy."""
    pythons: Callable[[], Mapping[str, str] | None] = lambda: None
    """In a container: the interpreter behind its `python`, `python3` and `pytest`."""
    _failed_untouched: dict[tuple[str, ...], set[str]] = field(default_factory=dict)
    """For each command, pytest's tests that failed in the dry run."""

    def run(self, work: Work, command: Sequence[str], timeout: float) -> CommandResult:
        protected = ProtectedFiles(work, command, self.editable)
        scores: list[str] = []

        def note_score(line: str) -> None:
            if len(scores) < _SCORES_KEPT:
                scores.extend(_scores_in([line]))

        with (
            fresh_workspace() as copy,
            tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as private,
        ):
            copy_work(work.workspace, copy, leave_out=protected.restored)
            work.task.fixture.restore(protected.restored, copy)
            home, guard = (Path(private).resolve() / name for name in ("home", "guard"))
            for folder in (home, guard, guard / "bin", guard / "reports"):
                folder.mkdir()
            added = (name for name in work.changed if name not in work.task.fixture.sources)
            _write_names(guard / "trusted", protected.trusted)
            _write_names(guard / "added", [n for n in added if n.endswith((".py", ".pyc", ".so"))])
            env = isolated_environment(home, dict(self.env))
            guarded = partial(_guarded, path=env.get("PATH", os.defpath))
            if (pythons := self.pythons()) is not None:
                guarded = partial(_guarded_in_image, pythons=pythons)
            words, is_local = guarded(command), pythons is None
            env |= _guard_variables(env, guard, guarded) | {
                "UES_EVAL_WORKSPACE": str(copy),
                "UES_EVAL_TASK": work.task.id,
                "PYTHONDONTWRITEBYTECODE": "1",
            }
            policy = Policy(
                workspace=copy,
                home=home,
                read=(guard, _GUARDS),
                write=(guard / "reports",),
                programs=tuple(filter(Path.is_absolute, [Path(words[0])])) if is_local else (),
                same_paths=True,
            )
            if is_local and not (os.sep in words[0] or shutil.which(words[0], path=env["PATH"])):
                raise UesError(f"the grader needs {words[0]}, which is not installed")
            with self.confine(policy) as box:
                done = box.run(
                    words,
                    env=env,
                    timeout=timeout,
                    output_limit=OUTPUT_LIMIT_BYTES,
                    keep_bytes=_OUTPUT_BYTES_KEPT,
                    on_line=note_score,
                )
            reports = guard / "reports"
            interference = _interference(reports)
            if work.is_untouched:
                self._failed_untouched[tuple(command)] = {*_lines(reports, "failed")}
            elif done.exit_code == 0:
                interference = interference or self._avoided_tests(command, reports)
            return CommandResult(
                ending=done.ending,
                exit_code=done.exit_code,
                stdout=done.stdout.text,
                stderr=done.stderr.text,
                interference=interference,
                restored=protected.restored,
                workspace=box.workspace,
                scores=scores,
                scores_of_the_work=_scores_in(_lines(reports, "printed")),
            )

    def _avoided_tests(self, command: Sequence[str], reports: Path) -> str | None:
        """Work can make a test skip itself or vanish, as by removing a module or a doctest."""
        absent = self._failed_untouched.get(tuple(command), set()) - {*_lines(reports, "ran")}
        avoided = [
            test
            for test in sorted(absent)
            if not any(is_in(test.partition("::")[0], glob) for glob in self.editable)
        ]
        return f"kept a failing test from running: {first_few(avoided)}" if avoided else None


def runs_pytest(command: Sequence[str]) -> bool:
    is_module = any(command[index : index + 2] == ["-m", "pytest"] for index in range(4))
    return is_module or PurePath(command[0]).stem in _PYTEST


def _guarded(command: Sequence[str], path: str) -> list[str]:
    """The same command, with Python or pytest started through the guard."""
    name = PurePath(command[0]).name
    is_local = name != command[0] and not PurePath(command[0]).is_absolute()
    program = command[0] if is_local else shutil.which(command[0], path=path)
    if program and _PYTHON.fullmatch(name):
        return [program, _PYTHON_GUARD, *command[1:]]
    if program and name.removesuffix(".exe") in _PYTEST and (python := _python_of(Path(program))):
        return [python, _PYTHON_GUARD, "--pytest", *command[1:]]
    return list(command)


def _guarded_in_image(command: Sequence[str], pythons: Mapping[str, str]) -> list[str]:
    """As `_guarded`. A script of the suite gets the image's Python in place of ours."""
    program = "python3" if command[0] == sys.executable else command[0]
    name = PurePath(program).name
    if name in _PYTEST and "pytest" in pythons:
        return [pythons["pytest"], _PYTHON_GUARD, "--pytest", *command[1:]]
    if _PYTHON.fullmatch(name) and (program in pythons or program not in _WRAPPED):
        return [pythons.get(program, program), _PYTHON_GUARD, *command[1:]]
    return [program, *command[1:]]


def _python_of(script: Path) -> str | None:
    """The interpreter of an installed command."""
    if not script.is_absolute():  # of a virtual environment in the workspace
        return str(script.with_name("python")) if script.parent.name == "bin" else None
    with script.open("rb") as stream:
        named = os.fsdecode(stream.readline(1000)).removeprefix("#!").strip()
    if " " not in named and _PYTHON.fullmatch(PurePath(named).name):
        return named
    return shutil.which("python", path=script.parent)


def _guard_variables(
    env: Mapping[str, str], guard: Path, guarded: Callable[[Sequence[str]], list[str]]
) -> dict[str, str]:
    """Guards every Python and Node that the command starts, however deep in a script."""
    path = env.get("PATH", os.defpath)
    for name in () if sys.platform == "win32" else _WRAPPED:
        if (words := guarded([name])) != [name]:
            wrapper = guard / "bin" / name
            wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            wrapper.chmod(0o755)
    preload = f'--require "{(_GUARDS / "node_guard.cjs").as_posix()}"'
    return {
        "UES_GUARD": str(guard),
        "PATH": f"{guard / 'bin'}{os.pathsep}{path}",
        "NODE_OPTIONS": f"{preload} {env.get('NODE_OPTIONS', '')}".strip(),
    }


def _write_names(file: Path, names: Sequence[str]) -> None:
    file.write_bytes(os.fsencode("\n".join(names)))


def _lines(reports: Path, name: str) -> list[str]:
    return (text_in(reports, name) or "").splitlines()


def _scores_in(lines: Sequence[str]) -> list[str]:
    found = (_SCORE.match(line[:_OUTPUT_BYTES_KEPT]) for line in lines)
    return [each[1] or each[2] for each in found if each]


def _interference(reports: Path) -> str | None:
    """A guard names each report after what it saw. The agent's code can write there too."""
    causes = {
        "patched": "replaced a part of the test runner",
        "skipped": "skipped a test or stopped the test run",
        "pending": "left the grader waiting on a promise that never settled",
        "exited": "ended the grader before its verdict",
    }
    try:
        found = {file.stem for file in reports.iterdir()}
    except OSError:
        return "removed the grader's own files"
    return next((cause for name, cause in causes.items() if name in found), None)
