"""Runs the tool calls of episodes for real, and writes what they print as recordings."""

import os
import shlex
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ues.documents import Document
from ues.errors import UesError
from ues.evals.episodes.script import (
    Episode,
    EpisodeFile,
    RecordedAttempt,
    Recording,
    Step,
    inside,
)
from ues.files import MEGABYTE, read_text
from ues.outputs import check_output, json_kind, write_output
from ues.process import run_process
from ues.redaction import Redactor

MAX_SECONDS = 600
MAX_OUTPUT_BYTES = 16 * MEGABYTE
_NOT_FOUND = 127
_RECORDING = json_kind(
    "recording", lambda data: {"calls", "attempts"} <= data.keys(), version=("version", 1)
)


def record_episodes(case_file: Path) -> Iterator[tuple[Episode, Recording]]:
    """Run each episode of a case file, write its recording, and yield it."""
    document = Document.load(case_file)
    for index, episode in enumerate(EpisodeFile.read(document)):
        file = case_file.parent / episode.recording
        check_output(file, _RECORDING, inputs=[case_file])
        try:
            recording = _record(episode, case_file)
        except UesError as error:
            raise document.error(str(error), "episodes", index) from error
        text = recording.model_dump_json(indent=2) + "\n"
        write_output(file, text, _RECORDING)
        yield episode, recording


def _record(episode: Episode, case_file: Path) -> Recording:
    attempts = []
    with tempfile.TemporaryDirectory(prefix="ues-episode-") as folder:
        root = Path(folder).resolve() / "repo"
        episode.check_out(case_file, root)
        for attempt in episode.attempts:
            outputs = tuple(_call(step, root) for step in attempt.steps)
            code, output = _execute(attempt.check, root)
            verdict = _with_exit_code(code, output)
            if (code == 0) != (attempt is episode.attempts[-1]):
                raise UesError(f"the last check, and no other, must pass: {verdict[-300:]}")
            attempts.append(RecordedAttempt(outputs=outputs, check=verdict))
    files = episode.files_digest(case_file)
    return Recording(calls=episode.calls_digest(), files=files, attempts=tuple(attempts))


def _call(step: Step, root: Path) -> str:
    if change := step.edit or step.write:
        change.apply(root)
        return f"{'Edited' if step.edit else 'Wrote'} {change.path}."
    if step.read:
        lines = read_text(inside(root, step.read.path)).splitlines(keepends=True)
        return "".join(lines[(step.read.offset or 1) - 1 :][: step.read.limit])
    if search := step.grep or step.glob:
        options = ["--line-number", "--regexp"] if step.grep else ["--files", "--glob"]
        where = [search.path] if search.path else []
        command = ["rg", "--sort=path", "--glob=!.*", *options, search.pattern, *where]
        code, output = _execute(shlex.join(command), root)
        if code == _NOT_FOUND:
            raise UesError("grep and glob steps need ripgrep (rg) on the PATH")
        return output or "No matches."
    return _with_exit_code(*_execute(step.arguments["command"], root))


def _execute(command: str, root: Path) -> tuple[int, str]:
    """The exit code and the output, with this machine's paths replaced."""
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "COLUMNS": "80",
        "CI": "",
    }
    finished = run_process(
        # With a pipe for its input, rg would search that.
        ["bash", "-c", f"exec </dev/null 2>&1; {command}"],
        cwd=root,
        env=environment,
        timeout=MAX_SECONDS,
        output_limit=MAX_OUTPUT_BYTES,
        keep_bytes=MAX_OUTPUT_BYTES,
    )
    if finished.exit_code is None:
        raise UesError(f"{command!r:.80} was stopped ({finished.ending})")
    output = finished.stdout.text + finished.stderr.text
    names = {str(root): "/repo", sys.prefix: "/venv", sysconfig.get_path("stdlib"): "/python"}
    for path, name in names.items():
        output = output.replace(path, name)
    return finished.exit_code, Redactor().mask_likely(output)  # a recording gets committed


def _with_exit_code(code: int, output: str) -> str:
    return f"{output}[exit code {code}]\n" if code else output
