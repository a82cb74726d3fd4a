"""Grades the saved trials of a summary again with today's graders, and runs no agent."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ues import bundled
from ues.context.store import EvidenceStore
from ues.errors import InputError, UesError
from ues.evals.comparing.against import ReferenceArm
from ues.evals.live.run import LiveRun
from ues.evals.live.saved_trial import EVIDENCE_KEY, SavedTrial
from ues.evals.live.task_trial import TaskTrial, with_score
from ues.evals.metrics import with_plugin_metrics
from ues.evals.options import LiveOptions, RunOptions
from ues.evals.outcome import Outcome, grouped, overall_source
from ues.evals.provenance import Provenance, git_state_since, suite_digest
from ues.evals.suites import Selection
from ues.evals.summary import Summary
from ues.plugins import measuring_plugins
from ues.settings import Project


def regrade(summary: Summary, project: Project, *, judge: str | None = None) -> Summary:
    """A new summary of the same work. `judge` replaces the judge of the run."""
    origin = summary.provenance
    trials = [outcome for outcome in summary.outcomes if outcome.kind == TaskTrial.kind]
    if not (origin and origin.options.agent and any(EVIDENCE_KEY in t.evidence for t in trials)):
        raise InputError(summary.file, "has no saved trial of a task to grade again")
    # Working the means out afresh must not clean up a summary that was edited.
    for inconsistency in summary.inconsistencies():
        raise InputError(summary.file, inconsistency)
    judge = judge or next(iter(origin.options.judge), None)
    has_baseline = any(trial.mode == "baseline" for trial in trials)
    live = _live_run(origin, project, judge, "both" if has_baseline else "ues")
    for trial in trials:
        if EVIDENCE_KEY in trial.evidence:
            live.store.read(trial.evidence[EVIDENCE_KEY])  # before the judge is paid
    against = summary.against
    reference = ReferenceArm(live, against.ref, against.commit) if against else None
    live.journal.open(fresh=True)
    try:
        today = dict(_todays_trials(trials, live, reference))
        outcomes = [
            _regraded(outcome, today.get((outcome.task, outcome.mode)), live.store)
            if outcome.kind == TaskTrial.kind
            else outcome
            for outcome in summary.outcomes
        ]
        if halted := live.budget.halted():
            raise UesError(halted)
    finally:
        live.journal.close(finished=True)
        if reference:
            reference.close()
    digests = {task: rows[0].digest for task, rows in grouped(outcomes, "task").items()}
    not_run = {task: trial.digest() for (task, _), trial in today.items() if task not in digests}
    _, uncommitted = git_state_since((origin.commit, origin.uncommitted_changes), project.root)
    plugins = measuring_plugins()
    if len(trials) < len(outcomes):  # the other cases keep what the run's plugins gave them
        for name, then in origin.plugins.items():
            now = plugins.get(name, then)
            plugins[name] = then if then.endswith(now) else f"{then}, then {now}"
    update = {
        "plugins": plugins,
        "suite_digest": suite_digest(digests | not_run),
        "filtered": origin.filtered or bool(not_run),
        "judges": sorted({outcome.judge for outcome in outcomes if outcome.judge}),
        "source": overall_source(outcome.source for outcome in outcomes),
        "uncommitted_changes": uncommitted,
        "options": origin.options.model_copy(update={"judge": [judge] if judge else []}),
        "regraded": True,
    }
    return Summary.of(outcomes, origin.model_copy(update=update))


def _live_run(origin: Provenance, project: Project, judge: str | None, mode: str) -> LiveRun:
    """The run's profile still says which sandbox and which variables its graders get."""
    choice = LiveOptions(agent=origin.options.agent[0], judge=judge, mode=mode)
    skills = tuple(project.root / folder for folder in origin.options.skills)
    options = RunOptions(project=project, skills=skills, model=origin.model, live=choice)
    return LiveRun(options, choice, ["regrade", origin.suite_digest])


def _todays_trials(
    outcomes: list[Outcome], live: LiveRun, reference: ReferenceArm | None
) -> Iterator[tuple[tuple[str, str], TaskTrial]]:
    """A trial of each task and mode in the outcomes' files, under the ids that the run gave."""
    root = live.options.project.root
    for first in {outcome.file: outcome for outcome in reversed(outcomes)}.values():
        file_id = first.id.partition("::")[0]
        file = next(filter(Path.is_file, _places_of(first, live)), None)
        if file is None:
            raise UesError(f"the task file {first.file} is not in the project at {root}")
        selection = Selection.load([str(file)], live.options, root, live, reference)
        for planned in selection.cases.values():
            if isinstance(trial := planned.case, TaskTrial):
                # With no skills to leave out, the two modes are graded alike.
                is_alike = trial.mode == "ues" and not trial.skills
                for mode in ("baseline", trial.mode) if is_alike else (trial.mode,):
                    yield (f"{file_id}::{trial.task}", mode), trial


def _places_of(outcome: Outcome, live: LiveRun) -> Iterator[Path]:
    yield live.options.project.root / outcome.file
    yield bundled.SUITES / outcome.file
    if reference := outcome.evidence.get(EVIDENCE_KEY):
        yield Path(SavedTrial.load(live.store, reference).task_file)


def _regraded(earlier: Outcome, trial: TaskTrial | None, store: EvidenceStore) -> Outcome:
    reference = earlier.evidence.get(EVIDENCE_KEY)
    try:
        if trial is None:
            raise UesError("the task is no longer in its file")
        if reference:
            outcome = trial.regrade(earlier, SavedTrial.load(store, reference))
        elif earlier.status == "error":
            outcome = earlier
        else:
            raise UesError("the trial was not saved")
    except UesError as error:
        outcome = replace(earlier, status="error", message=f"not graded again: {error}")
    outcome = with_score(outcome)
    if trial is None:
        return outcome
    outcome = replace(
        outcome,
        must_pass=trial.must_pass,
        digest=trial.digest(),
        earlier_digests=trial.earlier_digests(),
    )
    return with_plugin_metrics(outcome)
