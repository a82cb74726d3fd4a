"""Looks up the recorded verdicts of trigger cases, and says why one is missing."""

import shlex
import shutil
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ues.errors import first_few, location
from ues.evals.options import RunOptions
from ues.evals.verdicts.labels import Labels
from ues.evals.verdicts.listing import Listing
from ues.evals.verdicts.options import VERDICT_FILE
from ues.evals.verdicts.records import Setup
from ues.evals.verdicts.store import AgentVerdicts, Current, VerdictStore
from ues.hashing import json_digest
from ues.settings import Project

if TYPE_CHECKING:
    from ues.agents.profile import Profile

_CLIENTS = ("claude", "codex", "opencode")


class ProjectVerdicts:
    """The project's verdict file, and the agents that judge in this run."""

    def __init__(self, options: RunOptions, file: Path | None = None) -> None:
        self.options = options
        self.file = file or options.project.root / VERDICT_FILE
        self.prompts: set[str] = set()

    @cached_property
    def store(self) -> VerdictStore:
        return self.read()

    def read(self) -> VerdictStore:
        """The file as it is now."""
        store = VerdictStore.load(self.file)
        store.unmask(self.prompts)
        return store

    def expect(self, prompts: Collection[str]) -> None:
        """Announce the prompts of cases, since the file does not spell out one with a secret."""
        self.prompts.update(prompts)
        if "store" in vars(self):
            self.store.unmask(prompts)

    @cached_property
    def replays(self) -> list["Replay"]:
        """The agent that the user named, or else every agent that has recorded verdicts."""
        live = self.options.live
        # A pytest worker gets here before the recording, so it must not keep what it reads.
        recorded = list((self.read() if live else self.store).agents)
        if live:
            return [Replay(self, live.agent, is_first=recorded[:1] in ([], [live.agent]))]
        names = recorded or [_likely_agent(self.options.project)]
        return [Replay(self, name, is_first=name == names[0]) for name in names]


class Replay:
    """The verdicts of one agent."""

    def __init__(self, verdicts: ProjectVerdicts, agent: str, *, is_first: bool) -> None:
        self.verdicts = verdicts
        self.agent = agent
        self.id_suffix = "" if is_first else f"[{agent}]"
        """Case ids stay as they are when a second agent is added."""
        self.errors: dict[str, str] = {}
        """Why the trials of this run gave no verdict, by prompt."""
        self.unconfirmed: set[tuple[str, str]] = set()
        """Listings and prompts whose verdict this run had to measure again, and could not."""
        self.rerun_flags: list[str] = []
        """The options that asked for that."""

    def reading(self, verdicts: ProjectVerdicts) -> "Replay":
        """The verdicts of the same client and model in another file."""
        verdicts.expect(self.verdicts.prompts)
        other = Replay(verdicts, self.agent, is_first=not self.id_suffix)
        other.setup = self.setup
        return other

    @property
    def history(self) -> AgentVerdicts:
        return self.verdicts.store.agents.get(self.agent) or AgentVerdicts()

    @cached_property
    def setup(self) -> Setup | None:
        """What the verdicts have to be of: the latest recording, unless the settings differ."""
        options = self.verdicts.options
        # Before the file is read: a pytest worker would keep it as it was before the recording.
        if options.live and options.live.records_triggers:
            return recording_setup(options.project, self.agent, options.model)
        if (latest := self.history.latest) is None:
            return None
        profile = written_profile(options.project, self.agent)
        return Setup(
            profile.client if profile else latest.client,
            options.model or (profile and profile.model) or latest.model,
            _settings_digest(profile),
            latest.synthetic,
        )

    @property
    def label(self) -> str:
        """Names the judge in results and in accepted misses."""
        setup = self.setup
        label = f"{self.agent} ({setup.model})" if setup and setup.model else self.agent
        return f"{label}, synthetic" if setup and setup.synthetic else label

    def find(self, prompt: str, labels: Labels, listing: Listing) -> Current | None:
        if (listing.digest, prompt) in self.unconfirmed:
            return None
        found = self.setup and self.history.find(prompt, labels, self.setup, listing.digest)
        return found if found and not labels.lacks_repeats(found.verdict) else None

    def why_not_current(self, prompt: str, labels: Labels, listing: Listing) -> str:
        history, setup = self.history, self.setup
        if prompt in self.errors:
            return f"the agent did not finish: {self.errors[prompt]}"
        if (listing.digest, prompt) in self.unconfirmed:
            return "the recording stopped before it ran again"
        if setup and history.find(prompt, labels, setup, listing.digest):
            return "its repeats have not been run yet"
        if not setup or not (last := history.last(prompt, listing.catalog)):
            return "no verdict has been recorded"
        run = history.runs[last.run]
        if run.synthetic != setup.synthetic:
            return "its verdict is synthetic" if run.synthetic else "its verdict is of a real model"
        if run.setup != setup:
            return f"its verdict is of another client, model or profile ({run.client}, {run.model})"
        if last.run in history.reached(setup, listing.digest):
            return "its labels have changed since its verdict was recorded"
        known = self.verdicts.store.listings
        earlier = (
            known[each.listing]
            for each in reversed(history.runs.values())
            if each.listing in known and last.run in history.reached(setup, each.listing)
        )
        edited = next((sorted(listing.differences(before)) for before in earlier), ["a skill"])
        return f"{first_few(edited)} changed since its verdict was recorded"

    def command(self, *case_files: Path) -> str:
        """What records the missing verdicts."""
        options = self.verdicts.options
        words = ["ues", "skills", "test", *(Path(location(f)).as_posix() for f in case_files)]
        words += [f"--skills={Path(location(folder)).as_posix()}" for folder in options.skills]
        words += ["--agent", self.agent, *(("--model", options.model) if options.model else ())]
        return shlex.join(words + self.rerun_flags)


def written_profile(project: Project, agent: str) -> "Profile | None":
    """The profile as the settings have it, with no path of this machine filled in."""
    if not project.has_section("agents"):
        return None
    from ues.agents.profile import Profiles

    return project.section("agents", Profiles).root.get(agent)


def recording_setup(project: Project, agent: str, model: str | None) -> Setup:
    from ues.agents.client_agent import is_scripted
    from ues.agents.clients.client import variables
    from ues.agents.profile import load_profile

    profile = load_profile(project, agent, model)
    env = variables("*_BASE_URL") | profile.env
    addresses = [profile.base_url or env[name] for name in env if name.endswith("_BASE_URL")]
    is_synthetic = profile.synthetic or any(map(is_scripted, {profile.base_url, *addresses}))
    settings = _settings_digest(written_profile(project, agent))
    return Setup(profile.client, profile.model, settings, is_synthetic)


def _settings_digest(profile: "Profile | None") -> str | None:
    """Of what in a profile can change the model's choice."""
    if profile is None or not (profile.args or profile.env or profile.trust_workspace):
        return None
    return json_digest([profile.args, profile.env, profile.trust_workspace])[:12]


def _likely_agent(project: Project) -> str:
    """The agent to suggest to an author who has recorded nothing."""
    configured = (name for name in _CLIENTS if written_profile(project, name))
    return next(configured, None) or next(filter(shutil.which, _CLIENTS), _CLIENTS[0])
