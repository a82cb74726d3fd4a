"""A grader that is a command: exit 0 accepts the workspace, and a crash is no verdict."""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from ues.agents.clients.client import isolated_environment
from ues.errors import UesError
from ues.evals.live.workspace import Tree
from ues.files import MEGABYTE, read_bytes
from ues.process import run_process

OUTPUT_BYTES_KEPT = 12_000
_OUTPUT_LIMIT_BYTES = 256 * MEGABYTE
_GUARDS = Path(__file__).with_name("guards")
_NODE = ("node", "--require", str(_GUARDS / "exit_guard.cjs"))
_INTERPRETERS = {
    ".py": (sys.executable, str(_GUARDS / "exit_guard.py")),
    ".sh": ("sh",),
    **dict.fromkeys((".js", ".mjs", ".cjs"), _NODE),
}
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import) (\w+)", re.M)
_NODE_IMPORT = re.compile(r"""\b(?:from|import|require)[ (]?["'](\.\.?/[^"'\n]+)""")
_UNCAUGHT = re.compile(r'^(Traceback \(most recent call|Node\.js v\d|  File ".*", line \d+$)', re.M)
_OWN_MISTAKE = re.compile(r"^(NameError|UnboundLocalError|ReferenceError)\b", re.M)
_REJECTION = re.compile(r"AssertionError|(No such file or directory|ENOENT)[^'\n]*'(?![/\\]|\w:)")


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    output: str


@dataclass(frozen=True)
class Grader:
    command: tuple[str, ...]
    files: Tree
    """The command's scripts, the code that they import, and files beside them that they name."""
    timeout: float
    fail_codes: tuple[int, ...]

    def grade(
        self, workspace: Path, task: str, env: Mapping[str, str], *, untouched: bool = False
    ) -> Verdict:
        """The grader runs the agent's code, so it gets no more of the user's than the agent did."""
        if Tree.of(self.files.sources) != self.files:
            raise UesError("the grader has changed since the run began")
        wanted = {
            **env,
            "UES_EVAL_WORKSPACE": str(workspace),
            "UES_EVAL_TASK": task,
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        with tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as private:
            home = Path(private, "home")
            home.mkdir()
            done = run_process(
                self.command,
                cwd=workspace,
                env=isolated_environment(home, wanted),
                timeout=self.timeout,
                output_limit=_OUTPUT_LIMIT_BYTES,
                keep_bytes=OUTPUT_BYTES_KEPT,
            )
        output = "\n".join(filter(None, [done.stdout.text.strip(), done.stderr.text.strip()]))
        if done.exit_code == 0:
            return Verdict(True, output)
        if done.ending == "timeout":
            cause = f"passed its limit of {self.timeout:g} s"
        elif done.ending != "exited":
            cause = f"printed more than {_OUTPUT_LIMIT_BYTES // MEGABYTE} MB"
        elif done.exit_code not in self.fail_codes:
            cause = (
                f"ended with exit code {done.exit_code}, which is not among the task's failCodes"
            )
        elif _crashed(done.stderr.text, workspace, untouched=untouched):
            cause = "crashed" + " on the untouched fixture, which it should reject" * untouched
        else:
            return Verdict(False, output)
        raise UesError(f"the grader {cause}\n{last_lines(output)}".strip())


def find_command(
    written: str | Sequence[str], folder: Path, fixture: Tree
) -> tuple[tuple[str, ...], Tree]:
    """A script's path, or else a command's words, of which some may name files of the suite."""
    if isinstance(written, str):
        if os.path.isfile(script := Path(os.path.normpath(folder / written))):  # noqa: PTH113
            interpreter = _INTERPRETERS.get(script.suffix.lower(), ())
            if script.suffix == ".sh" and b"bash" in read_bytes(script).partition(b"\n")[0]:
                interpreter = ("bash",)
            return (*interpreter, str(script)), _with_helpers([script])
        if len(words := shlex.split(written)) < 2:
            raise ValueError(f"there is no file {written}")
        written = words
    scripts = {
        word: Path(os.path.normpath(folder / word))
        for word in written
        if not PurePath(word).anchor
        and PurePath(word).as_posix() not in fixture.sources
        and os.path.isfile(folder / word)  # noqa: PTH113 - a word may be too long for a path
    }
    return tuple(str(scripts.get(word, word)) for word in written), _with_helpers(scripts.values())


def last_lines(output: str) -> str:
    return "\n".join(line[:300] for line in output.splitlines()[-20:])


def _with_helpers(scripts: Iterable[Path]) -> Tree:
    found: dict[str, Path] = {}
    pending = sorted(scripts)
    while pending:
        script = pending.pop().resolve()
        if script not in found.values():
            found[f"{len(found)} {script.name}"] = script
            text = read_bytes(script).decode(errors="replace")
            pending += [file for file in sorted(script.parent.iterdir()) if _is_named(file, text)]
            pending += sorted(_imported(script.parent, text))
    return Tree.of(found)


def _imported(folder: Path, text: str) -> Iterator[Path]:
    """The code in other folders: a Python package beside the script, or a relative path in Node."""
    for name in set(_PYTHON_IMPORT.findall(text)):
        if os.path.isfile(folder / name / "__init__.py"):  # noqa: PTH113 - any name
            yield from (folder / name).rglob("*.py")
    for name in set(_NODE_IMPORT.findall(text)):
        yield from filter(os.path.isfile, (folder / name, folder / f"{name}.js"))


def _is_named(file: Path, text: str) -> bool:
    if file.stem not in text:
        return False
    name, stem = re.escape(file.name), re.escape(file.stem)
    return bool(re.search(rf"\b{name}\b|(import |from |\./){stem}\b", text)) and file.is_file()


def _crashed(stderr: str, workspace: Path, *, untouched: bool) -> bool:
    """Python and Node exit 1 for a failed assertion and for a bug alike; the trace tells which."""
    if not _UNCAUGHT.search(stderr) or workspace.parent.name in stderr:
        return False
    # After the agent's work, a TypeError or a KeyError is most often about what it returned.
    return not _REJECTION.search(stderr) if untouched else bool(_OWN_MISTAKE.search(stderr))
