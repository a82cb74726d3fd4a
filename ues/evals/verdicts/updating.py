"""Brings the verdict file up to date for the trigger cases of a run. Both the CLI and pytest do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from ues.agents.client_agent import load_agent
from ues.agents.registry import client_class, client_names
from ues.errors import UesError, counted, location
from ues.evals.case import Case
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.floors import FloorCase
from ues.evals.verdicts.options import VERDICT_FILE, Limits, Progress
from ues.evals.verdicts.recording import Recording
from ues.evals.verdicts.replay import Replay, recording_setup, written_profile
from ues.evals.verdicts.reruns import Prompt
from ues.evals.verdicts.session import Session, Spent
from ues.evals.verdicts.store import VerdictStore
from ues.evals.verdicts.vanished import orphan_test
from ues.files import cache_folder
from ues.settings import Project
from ues.text import cut_end

_ERRORS_SHOWN = 3


@dataclass(frozen=True)
class RecordingReport:
    prompts: int = 0
    measured: int = 0
    carried: int = 0
    spent: Spent = field(default_factory=Spent)
    stopped: str | None = None
    notes: Sequence[str] = ()
    unconfirmed: int = 0
    """Prompts that had to run again and did not, although the file holds a verdict for them."""


def chosen_model(project: Project, agent: str, model: str | None) -> str | None:
    """The model that was named, or else the profile's, the recorded one or the client's own."""
    profile = written_profile(project, agent)
    if model := model or (profile.model if profile else None):
        return model
    history = VerdictStore.load(project.root / VERDICT_FILE).agents.get(agent)
    if history and history.latest and not history.latest.synthetic:
        return history.latest.model
    client = profile.client if profile else agent
    return client_class(client).default_model() if client in client_names() else None


def open_session(
    project: Project, agent: str, model: str | None, limits: Limits, *, read_only: bool = True
) -> Session:
    """Raises `UesError`, before anything is spent, if the agent cannot run trigger trials."""
    loaded = load_agent(project, agent, model)
    if not loaded.profile.new_client().reports_events:
        raise UesError(
            f"a trigger case needs the agent's events, and {agent!r} prints plain text; "
            "set stream in its profile"
        )
    loaded.check(read_only=read_only)
    return Session(loaded, limits)


def prompts_of(cases: Iterable[TriggerCase]) -> list[Prompt]:
    """Cases that share a prompt and its rivals share one trial."""
    prompts: dict[tuple[str, str], Prompt] = {}
    for case in cases:
        listing = case.group.listing
        new = Prompt(case.prompt, case.origin.key, listing, case.group.folders)
        prompts.setdefault((listing.digest, case.prompt), new).labels.append(case.labels)
    return list(prompts.values())


def record_verdicts(
    cases: Iterable[Case],
    limits: Limits,
    progress: Progress,
    *,
    fresh: bool = False,
    run_to_end: bool = False,
    is_whole: bool = False,
    afterwards: Callable[[Session], None] = lambda _: None,
) -> RecordingReport:
    """Run those of `cases` that need it. With `is_whole`, they are all the project's cases.

    `afterwards` may run more trials, within the same caps.
    """
    own = (each for case in cases for each in _trigger_cases(case))
    judged = list({id(case): case for case in own if case.replay}.values())
    if not judged or not (replay := judged[0].replay):
        return RecordingReport()
    project, model = replay.verdicts.options.project, replay.verdicts.options.model
    session = open_session(project, replay.agent, model, limits, read_only=not run_to_end)
    setup = recording_setup(project, replay.agent, model)
    prompts = prompts_of(judged)
    with _only_recording(project):
        store = replay.verdicts.store = replay.verdicts.read()
        recording = Recording(store, replay.agent, setup, session, progress, fresh, run_to_end)
        dropped = _drop_unused(replay, prompts, judged) if is_whole else 0
        recording.run(prompts)
        replay.setup = recording.setup
        afterwards(session)
    replay.errors = {prompt.text: error for prompt, error in recording.errors.items()}
    replay.unconfirmed = {
        (prompt.listing.digest, prompt.text)
        for prompt in recording.due - recording.measured
        if any(replay.find(prompt.text, labels, prompt.listing) for labels in prompt.labels)
    }
    if replay.unconfirmed:
        replay.rerun_flags = ["--fresh"] * fresh + ["--run-to-end"] * run_to_end
    return RecordingReport(
        len(prompts),
        len(recording.measured),
        recording.carried,
        session.spent,
        session.stopped,
        _notes(recording, replay, dropped),
        len(replay.unconfirmed),
    )


@contextmanager
def _only_recording(project: Project) -> Iterator[None]:
    """Two at once would overwrite each other's verdicts."""
    try:
        with FileLock(cache_folder(project.root, "verdicts") / "recording.lock", timeout=0):
            yield
    except Timeout as error:
        raise UesError("another recording is running in this project; wait for it") from error


def _trigger_cases(case: Case) -> Sequence[TriggerCase]:
    if isinstance(case, FloorCase):
        return case.cases
    return [case] if isinstance(case, TriggerCase) else []


def _drop_unused(replay: Replay, prompts: list[Prompt], cases: list[TriggerCase]) -> int:
    """Drop the verdicts of edited prompts. Those of a file that is no longer read are kept."""
    history = replay.history
    file_of = {(prompt.listing.catalog, prompt.text): prompt.file for prompt in prompts}
    files = {case.origin.key for case in cases}
    for verdicts in history.by_prompt.values():
        for index, verdict in enumerate(verdicts):
            file = file_of.get((history.runs[verdict.run].catalog, verdict.prompt), verdict.file)
            verdicts[index] = verdict.model_copy(update={"file": file})
    dropped = history.drop(orphan_test(history, cases, lambda verdict, _: verdict.file in files))
    if dropped:
        replay.verdicts.store.save()
    return dropped


def _notes(recording: Recording, replay: Replay, dropped: int) -> list[str]:
    session, file = recording.session, location(recording.store.file)
    notes = [f"warning: {warning}" for warning in session.warnings]
    notes += [
        f"no verdict for {cut_end(prompt.text, 60)!r}: {error}"
        for prompt, error in list(recording.errors.items())[:_ERRORS_SHOWN]
    ]
    if dropped:
        notes.append(f"dropped {counted(dropped, 'verdict')} whose prompt is in no case any more")
    if session.spent.requests:
        notes.append(f"spent: {session.spent}")
    if recording.measured or recording.carried:
        carried = f" and carried {recording.carried:,}" if recording.carried else ""
        verdicts = counted(len(recording.measured), "verdict")
        notes.append(f"recorded {verdicts}{carried} in {file}; commit it")
    elif not (session.stopped or recording.errors or session.spent.requests):
        notes.append("every verdict is current, so nothing was run; --fresh runs them all again")
    versions = {run.client_version for run in replay.history.needed_runs()}
    if session.client_version and (older := versions - {None, session.client_version}):
        notes.append(
            f"some verdicts are of client version {min(map(str, older))}, and this is "
            f"{session.client_version}; --fresh runs them all again"
        )
    if session.stopped:
        notes.append(f"stopped: {session.stopped}")
        notes.append("finished trials are kept, and the same command continues from there")
    return notes
