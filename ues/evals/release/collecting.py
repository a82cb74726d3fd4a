"""Runs the commands that give the gates their evidence."""

import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ues.errors import UesError
from ues.evals.provenance import git_state_since
from ues.evals.release.evidence import EvidenceFolder, MissingEvidenceError, RunRecord
from ues.evals.release.settings import Gate
from ues.outputs import SUMMARY, backup_note, clear_output, json_kind, write_output
from ues.process import LaunchError, run_process
from ues.redaction import redact
from ues.settings import Project

_OUTPUT_BYTES_KEPT = 16_000
_RUN_RECORD = json_kind("record of a run", lambda data: {"account", "status"} <= data.keys())
_OWN_SCRIPTS = Path(sysconfig.get_path("scripts"))
# Each can make a failing test run exit 0, and none is part of the commit.
_NOT_INHERITED = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONOPTIMIZE")


class _Step(NamedTuple):
    label: str
    command: Sequence[str]
    folder: Path
    scripts: Path = _OWN_SCRIPTS
    """Comes first on PATH."""


def collect(project: Project, log: Callable[[str], object]) -> None:
    """Produce the evidence that is absent, stale or failed, except for runs of a real model."""
    evidence = EvidenceFolder.of(project)
    if evidence.is_dirty:
        raise UesError("tracked files have uncommitted changes; commit them, or nothing will count")
    gates = evidence.settings.gates
    paid = {n for g in gates if g.ablation and g.ablation.real_model for n in g.summaries}
    for name in dict.fromkeys(name for gate in gates for name in gate.summaries):
        if name not in paid and not _all_passed(evidence, name):
            command = evidence.summary_command(name)
            log(command)
            if backup := clear_output(evidence.summary_file(name), SUMMARY):
                log(backup_note(evidence.summary_file(name), backup))
            failure, output = _run(_Step(command, shlex.split(command), evidence.root), evidence)
            if failure and not evidence.summary_file(name).exists():
                log(f"{failure}\n{output}")
    for gate in gates:
        if (gate.command or gate.install) and not _has_passed(evidence, gate):
            _record(gate, evidence, log)


def _all_passed(evidence: EvidenceFolder, name: str) -> bool:
    with suppress(MissingEvidenceError):
        return evidence.summary(name).pass_rate == 1
    return False


def _has_passed(evidence: EvidenceFolder, gate: Gate) -> bool:
    with suppress(MissingEvidenceError):
        return evidence.record(gate).status == "passed"
    return False


def _record(gate: Gate, evidence: EvidenceFolder, log: Callable[[str], object]) -> None:
    clear_output(evidence.record_file(gate), _RUN_RECORD)
    failure, output = None, ""
    with tempfile.TemporaryDirectory(prefix="ues-release-") as scratch:
        for step in _steps(gate, evidence, Path(scratch)):
            log(step.label)
            failure, output = _run(step, evidence)
            if failure:
                break
    commit, is_dirty = git_state_since((evidence.commit, False), evidence.root)
    ran = gate.command or f"{'; '.join(gate.install or ())}, from the wheel and from the git URL"
    record = RunRecord(
        commit=commit,
        uncommitted_changes=is_dirty,
        status="failed" if failure else "passed",
        account=failure or f"{ran}: exit 0",
        output=output,
    )
    write_output(evidence.record_file(gate), record.model_dump_json(indent=2) + "\n", _RUN_RECORD)


def _steps(gate: Gate, evidence: EvidenceFolder, scratch: Path) -> Iterator[_Step]:
    """Lazy, since the wheel's name is known only once an earlier step has built it."""
    if gate.command:
        yield _Step(gate.command, shlex.split(gate.command), evidence.root)
        return
    url = f"git+{evidence.root.as_uri()}@{evidence.commit}"
    for source in ("wheel", "git URL"):
        home = scratch / source.replace(" ", "-")
        work, wheels = home / "empty", home / "wheels"
        work.mkdir(parents=True)
        layout = {"base": str(home / "venv"), "platbase": str(home / "venv")}
        scripts = Path(sysconfig.get_path("scripts", "venv", layout))
        pip = [str(scripts / "python"), "-m", "pip"]
        yield _Step(f"{source}: venv", [sys.executable, "-m", "venv", layout["base"]], work)
        if source == "wheel":
            yield _Step("wheel: build", [*pip, "wheel", "--no-deps", "-w", str(wheels), url], work)
        targets = [str(wheel) for wheel in wheels.glob("*.whl")] or [url]
        yield _Step(f"{source}: install", [*pip, "install", *targets], work)
        for command in gate.install or ():
            # By its full path, so that a script which the package lacks is not found elsewhere.
            program, *arguments = shlex.split(command)
            yield _Step(f"{source}: {command}", [str(scripts / program), *arguments], work, scripts)


def _run(step: _Step, evidence: EvidenceFolder) -> tuple[str | None, str]:
    """What went wrong, if anything, and the output."""
    path = os.pathsep.join([str(step.scripts), os.environ.get("PATH", "")])
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    environment["PATH"] = path
    if step.folder != evidence.root:
        environment.pop("PYTHONPATH", None)  # it could stand in for what the install lacks
    program, *arguments = step.command
    local = step.folder / program
    found = str(local) if "/" in program else shutil.which(program, path=path) or program
    try:
        run = run_process(
            [found, *arguments],
            cwd=step.folder,
            env=environment,
            timeout=evidence.settings.timeout_seconds,
            keep_bytes=_OUTPUT_BYTES_KEPT,
        )
    except LaunchError as error:
        return f"{step.label}: {error}", ""
    output = redact(run.stdout.text + run.stderr.text)
    ending = f"exit {run.exit_code}" if run.ending == "exited" else run.ending
    return (None if run.exit_code == 0 else f"{step.label}: {ending}"), output
