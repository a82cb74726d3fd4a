"""`ues skills test`."""

import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ues.cli.output import emit, json_option, print_to_stderr
from ues.cli.skills.shared import (
    TerminalProgress,
    author_options,
    limit_options,
    skills_option,
    yes_option,
)
from ues.errors import UesError, location
from ues.evals.options import RunOptions
from ues.evals.suites import OWN_SKILLS, Selection
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.run import Run, choose_cases
from ues.evals.triggers.run_text import run_text
from ues.evals.verdicts.options import VERDICT_FILE, Limits, Progress
from ues.json_data import json_data
from ues.settings import Project

if TYPE_CHECKING:
    from ues.evals.changes.comparison import Changes, Review
    from ues.evals.verdicts.updating import RecordingReport


@click.command()
@click.argument("names", metavar="[CASES]...", nargs=-1)
@click.option(
    "--agent",
    metavar="NAME",
    help="Run the cases that have no current verdict in this client (claude, codex, opencode or "
    "a profile), and record the verdicts.",
)
@click.option("--model", metavar="ID", help="The agent's model, or that of a router.")
@click.option("--fresh", is_flag=True, help="With --agent: run every case, and carry no verdict.")
@click.option(
    "--run-to-end",
    is_flag=True,
    help="With --agent: let trials change files, in the sandbox, and rerun those cut short.",
)
@click.option(
    "--base", metavar="REF", help="Show what each edited skill won and lost since this git ref."
)
@click.option("--only", metavar="TEXT", help="Only cases whose id, or a skill they name, has this.")
@click.option("--all", "show_all", is_flag=True, help="Explain every miss; show every skill.")
@click.option("--update", is_flag=True, help="Accept today's misses, so that only new ones fail.")
@skills_option
@click.option(
    "--router",
    type=click.Choice(["lexical", "semantic", "model"]),
    help="Judge offline with this router, in place of the recorded verdicts.",
)
@limit_options()
@yes_option
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "github", "markdown"]),
    help="github adds annotations for a workflow; markdown is a comment for a pull request.",
)
@json_option
def command(
    *,
    names: tuple[str, ...],
    agent: str | None,
    model: str | None,
    fresh: bool,
    run_to_end: bool,
    base: str | None,
    only: str | None,
    show_all: bool,
    update: bool,
    folders: tuple[Path, ...],
    router: str | None,
    limits: Limits,
    yes: bool,
    form: str | None,
    as_json: bool,
) -> None:
    """Lint, and test that each prompt fires the right skills.

    With --agent, the real client judges, through your own sign-in, and its verdicts are recorded
    in baselines/trigger-verdicts.jsonl. Without it, that file is replayed.

    CASES are case files or folders of them. With none, the project's skills are linted and the
    case files that their authors keep are found.
    """
    if agent and router:
        raise click.UsageError("give either --agent or --router")
    if not agent and (fresh or run_to_end or limits != Limits()):
        raise click.UsageError("--fresh, --run-to-end, --jobs and the caps need --agent")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its pool takes longer than our sums
    options = RunOptions(
        project=Project.find(), skills=folders, router=router, model=model, update=update
    )
    if agent:
        options = replace(author_options(agent, model, folders), update=update)
    selection = Selection.load(names or [OWN_SKILLS], options, Path.cwd())
    with ExitStack() as stack:
        review = None
        if base:
            from ues.evals.changes.base import Base
            from ues.evals.changes.comparison import Review

            review = Review(stack.enter_context(Base.checked_out(base, options)), selection, only)
        recording = None
        if agent:
            progress = TerminalProgress(confirm=not yes)
            recording = _record(
                selection, only, limits, progress, review, fresh=fresh, run_to_end=run_to_end
            )
        run = Run.of(selection, only=only, explain_all=show_all)
        changes = review.changes() if review else None

    chosen = {"--skills": map(location, folders), "--router": [router], "--model": [model]}
    flags = [f"{flag}={value}" for flag, values in chosen.items() for value in values if value]
    # Backslashes would be quoted, in a way that Windows' own shell does not read.
    again = shlex.join(
        word.replace(os.sep, "/") for word in ("ues", "skills", "test", *names, *flags)
    )
    form = form or ("json" if as_json else "text")
    notes = recording.notes if recording else ()
    emit(
        json_data(run.report(recording=recording, changes=changes)) if form == "json" else None,
        lambda: _text(form, run, changes, again, notes, options.project.root),
        as_json=form == "json",
        holds=run.holds and not (recording and recording.stopped),
    )


def _text(
    form: str, run: Run, changes: "Changes | None", again: str, notes: Sequence[str], root: Path
) -> str:
    if form == "text" and not changes:
        return run_text(run, again, recording=notes)
    from ues.evals.changes import render
    from ues.github import as_plain_log

    if form == "markdown":
        return render.as_markdown(run, changes)
    summary = render.as_text(changes, show_all=run.explain_all) if changes else ""
    text = run_text(run, again, changes=summary, recording=notes)
    if form == "github":
        return "\n".join([*render.as_annotations(run, changes, root), as_plain_log(text)])
    return text


def _record(
    selection: Selection,
    only: str | None,
    limits: Limits,
    progress: Progress,
    review: "Review | None",
    *,
    fresh: bool,
    run_to_end: bool,
) -> "RecordingReport":
    from ues.evals.verdicts.updating import record_verdicts

    cases = [planned.case for planned in choose_cases(selection, only)]
    if any(isinstance(case, TriggerCase) and not case.replay for case in cases):
        raise UesError("a bundled suite has no verdict file; run it with pytest --ues-agent")
    try:
        return record_verdicts(
            cases,
            limits,
            progress,
            fresh=fresh,
            run_to_end=run_to_end,
            is_whole=selection.is_whole and not only,
            afterwards=lambda session: review.measure_base(session, progress) if review else None,
        )
    except KeyboardInterrupt:
        kept = f"finished trials are kept in {VERDICT_FILE.as_posix()}"
        print_to_stderr("\ninterrupted", f"{kept}, and the same command continues from there")
        raise
