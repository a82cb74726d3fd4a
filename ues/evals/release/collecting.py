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

from ues.errors import UesError, first_few
from ues.evals.provenance import git_state_since
from ues.evals.release.checkout import Checkout, clean_checkout
from ues.evals.release.evidence import EvidenceFolder, MissingEvidenceError, RunRecord
from ues.evals.release.settings import Gate
from ues.evals.summary import Summary
from ues.evals.untracked_inputs import not_in_git, project_modules
from ues.git import split_paths
from ues.outputs import SUMMARY, backup_note, clear_output, json_kind, write_output
from ues.process import LaunchError, run_process
from ues.redaction import redact
from ues.settings import Project
from ues.walking import DEPENDENCIES
from ues.workflow.items.runner_output import ran_no_tests, reported_failure

_OUTPUT_BYTES_KEPT = 16_000
_RUN_RECORD = json_kind("record of a run", lambda data: {"account", "status"} <= data.keys())
_OWN_SCRIPTS = Path(sysconfig.get_path("scripts"))
_STARTUP = Path(__file__).with_name("startup")
# Each can make a failing test run exit 0, and none is part of the commit.
_NOT_INHERITED = ("PYTEST_ADDOPTS", "PYTEST_PLUGINS", "PYTHONOPTIMIZE")


_Log = Callable[[str], object]


class _Step(NamedTuple):
    label: str
    command: Sequence[str]
    folder: Path
    python_path: Sequence[str] = ()
    scripts: Path = _OWN_SCRIPTS
    """Comes first on PATH."""


def collect(project: Project, log: _Log) -> None:
    """Produce the evidence that is absent, stale or failed, except for runs of a real model."""
    evidence = EvidenceFolder.of(project)
    for blocker in evidence.blockers():
        raise UesError(blocker)
    settings = evidence.settings
    comparisons = (gate for gate in settings.gates if gate.ablation and gate.ablation.real_model)
    paid = {name for gate in comparisons for name in gate.summaries}
    names = dict.fromkeys(name for gate in settings.gates for name in gate.summaries)
    summaries = [name for name in names if name not in paid and not _all_passed(evidence, name)]
    commands = [gate for gate in settings.gates if gate.command or gate.install]
    gates = [gate for gate in commands if not _has_passed(evidence, gate)]
    if not (summaries or gates):
        return
    (evidence.root / settings.evidence).mkdir(parents=True, exist_ok=True)
    shared = [settings.evidence, *settings.allow_untracked]
    with clean_checkout(evidence.root, evidence.commit, shared) as checkout:
        for name in summaries:
            _write_summary(name, evidence, checkout, log)
        for gate in gates:
            _record(gate, evidence, checkout, log)


def _write_summary(name: str, evidence: EvidenceFolder, checkout: Checkout, log: _Log) -> None:
    run, file = evidence.settings.summaries[name], evidence.summary_file(name)
    label = evidence.summary_command(name)
    log(label)
    if backup := clear_output(file, SUMMARY):
        log(backup_note(file, backup))
    step = _Step(label, shlex.split(run.command_line(str(file))), evidence.root)
    # An agent's run stays in the project, where it can be resumed and its trials are kept.
    failure, output, imported = _run(step if run.agent else _inside(checkout, step), evidence)
    if imported and file.exists():
        _add_untracked(file, imported)
    if failure and not file.exists():
        log(f"{failure}\n{output}")
    if failure and checkout.left_out and not run.agent:
        log(_left_out(checkout))


def _add_untracked(file: Path, imported: list[str]) -> None:
    """The gate then refuses the summary, as it does when the run itself notices such a module."""
    summary = Summary.load(file)
    if origin := summary.provenance:
        origin = origin.model_copy(update={"untracked": sorted({*origin.untracked, *imported})})
        summary.model_copy(update={"provenance": origin}).write(file)


def _inside(checkout: Checkout, step: _Step) -> _Step:
    """Move a step from the project's root to the checkout."""
    program, *arguments = step.command
    if not DEPENDENCIES.isdisjoint(Path(program).parts) and not (checkout.root / program).exists():
        program = str(step.folder / program)  # such as .venv/bin/pytest
    return _Step(step.label, [program, *arguments], checkout.root, checkout.python_path)


def _left_out(checkout: Checkout) -> str:
    return (
        f"it ran in a clean checkout, without {first_few(checkout.left_out)}; "
        "commit what it needs, or list that in release.allow_untracked"
    )


def _all_passed(evidence: EvidenceFolder, name: str) -> bool:
    with suppress(MissingEvidenceError):
        return evidence.summary(name).pass_rate == 1
    return False


def _has_passed(evidence: EvidenceFolder, gate: Gate) -> bool:
    with suppress(MissingEvidenceError):
        return evidence.record(gate).status == "passed"
    return False


def _record(gate: Gate, evidence: EvidenceFolder, checkout: Checkout, log: _Log) -> None:
    clear_output(evidence.record_file(gate), _RUN_RECORD)
    failure, output = None, ""
    with tempfile.TemporaryDirectory(prefix="ues-release-") as scratch:
        for step in _steps(gate, evidence, checkout, Path(scratch)):
            log(step.label)
            failure, output, imported = _run(step, evidence)
            if imported and not failure:
                failure = f"{step.label}: exit 0, but it imported {first_few(imported)}, not in git"
            if failure:
                break
    if failure and gate.command and checkout.left_out:
        failure += f"; {_left_out(checkout)}"
    commit, is_dirty = git_state_since((evidence.commit, False), checkout.root)
    ran = gate.command or f"{'; '.join(gate.install or ())}, from the wheel and from the git URL"
    record = RunRecord(
        commit=commit,
        uncommitted_changes=is_dirty,
        status="failed" if failure else "passed",
        account=failure or f"{ran}: exit 0",
        output=output,
    )
    write_output(evidence.record_file(gate), record.model_dump_json(indent=2) + "\n", _RUN_RECORD)


def _steps(
    gate: Gate, evidence: EvidenceFolder, checkout: Checkout, scratch: Path
) -> Iterator[_Step]:
    """Lazy, since the wheel's name is known only once an earlier step has built it."""
    if gate.command:
        yield _inside(checkout, _Step(gate.command, shlex.split(gate.command), evidence.root))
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
            words = [str(scripts / program), *arguments]
            yield _Step(f"{source}: {command}", words, work, scripts=scripts)


def _run(step: _Step, evidence: EvidenceFolder) -> tuple[str | None, str, list[str]]:
    """What went wrong, if anything; the output; and the modules it imported that are not in git.

    An editable install reaches those in the project even from a clean checkout.
    """
    with tempfile.TemporaryDirectory(prefix="ues-imports-", ignore_cleanup_errors=True) as logs:
        failure, output = _run_command(step, evidence, _environment(step, evidence, logs))
        files = [file for log in Path(logs).iterdir() for file in split_paths(log.read_bytes())]
    untracked = not_in_git(evidence.root, project_modules(evidence.root, files))
    return failure, output, evidence.not_allowed(untracked)


def _environment(step: _Step, evidence: EvidenceFolder, import_logs: str) -> dict[str, str]:
    path = os.pathsep.join([str(step.scripts), os.environ.get("PATH", "")])
    environment = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    # Outside the project, the caller's could supply what the checkout or the install lacks.
    inherited = os.environ.get("PYTHONPATH") if step.folder == evidence.root else None
    python_path = os.pathsep.join(filter(None, [str(_STARTUP), *step.python_path, inherited]))
    return environment | {"PATH": path, "PYTHONPATH": python_path, "UES_IMPORT_LOG": import_logs}


def _run_command(
    step: _Step, evidence: EvidenceFolder, environment: dict[str, str]
) -> tuple[str | None, str]:
    path = environment["PATH"]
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
    if run.exit_code != 0:
        ending = f"exit {run.exit_code}" if run.ending == "exited" else run.ending
    elif ran_no_tests(output):
        ending = "exit 0, but no test ran"
    elif failed := reported_failure(" ".join(step.command), output):
        ending = f"exit 0, but it reported {failed!r}"
    else:
        return None, output
    return f"{step.label}: {ending}", output
