"""Context episodes as cases: recorded work whose requests the runtime builds and measures."""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ues.context.features import Features, select_features
from ues.documents import Document
from ues.errors import InputError
from ues.evals.case import Case, ListedCase
from ues.evals.episodes.script import Episode, EpisodeFile, Recording
from ues.evals.options import RunOptions
from ues.evals.outcome import Metrics, Outcome
from ues.files import read_bytes
from ues.hashing import content_digest

if TYPE_CHECKING:
    from ues.context.telemetry import Telemetry
    from ues.routing.router import Router


def read_cases(document: Document, options: RunOptions) -> list[Case]:
    episodes = EpisodeFile.read(document)
    features = select_features(options.profile, options.without)
    return [
        EpisodeCase(
            id=episode.id,
            file=document.file,
            episode=episode,
            features=features,
            document=document,
            index=index,
        )
        for index, episode in enumerate(episodes)
    ]


@dataclass(frozen=True, kw_only=True)
class EpisodeCase(ListedCase):
    kind = "episode"
    listed_under = "episodes"

    episode: Episode
    features: Features

    def run(self, **fixtures: Any) -> Outcome:
        from ues.context.engine import ContextEngine
        from ues.evals.episodes.replay import LostFactError, Replay
        from ues.models.policy import ModelPolicy

        with tempfile.TemporaryDirectory(prefix="ues-episode-") as folder:
            root = Path(folder, "repo")
            self.episode.check_out(self.file, root)
            recording = self._recording()
            engine = ContextEngine(
                root,
                features=self.features,
                router=_bundled_router(),
                models=ModelPolicy(),
                tier=self.episode.tier,
                history=False,
                cache=False,
            )
            replay = Replay(self.episode, recording, engine)
            try:
                replay.run()
            except LostFactError as error:
                # What half a run sent would pass for a saving, so it has no metrics.
                return Outcome("failed", f"task: {self.episode.task.strip()}\n{error}")
        telemetry = replay.conversation.telemetry
        evidence = {
            "requests": len(telemetry.request_chars),
            "facts": replay.facts,
            "extraCalls": replay.extra_calls,
            "deduplicatedResults": telemetry.deduplicated,
            "compactions": telemetry.compactions,
            "inputTokensBySection": telemetry.tokens_by_section,
        }
        return Outcome("passed", "", evidence, _metrics(telemetry), token_basis="estimated")

    def definition(self) -> object:
        """The episode, what its tools printed, and the files of its repository."""
        file = self.file.parent / self.episode.recording
        printed = content_digest(read_bytes(file) if file.is_file() else b"", line_ends=False)
        script = self.episode.model_dump(mode="json", exclude_defaults=True)
        return script | {"material": [printed, self.episode.files_digest(self.file)]}

    def _recording(self) -> Recording:
        file = self.file.parent / self.episode.recording
        recording = Recording.load(file)
        recorded = [len(attempt.outputs) for attempt in recording.attempts]
        written = [len(attempt.steps) for attempt in self.episode.attempts]
        if recording.calls != self.episode.calls_digest() or recorded != written:
            raise InputError(file, f"is of other calls than those of {self.id}; record it again")
        if recording.files != self.episode.files_digest(self.file):
            raise InputError(
                file, f"is of other files than {self.episode.repository} has; record it again"
            )
        return recording


@cache
def _bundled_router() -> "Router":
    """The same skills in every project, so that an episode's figures are too."""
    from ues.routing.router import Router
    from ues.skills.catalog import Catalog

    return Router(Catalog.bundled())


def _metrics(telemetry: "Telemetry") -> Metrics:
    return Metrics(
        initialInputTokens=telemetry.initial_input_tokens,
        inputTokens=telemetry.input_tokens,
        outputTokens=telemetry.output_tokens,
        totalTokens=telemetry.input_tokens + telemetry.output_tokens,
        toolCalls=telemetry.tool_calls,
        cacheableRatio=telemetry.cacheable_ratio,
        repeatedStableChars=telemetry.repeated_stable_chars,
        repeatedStableRatio=telemetry.repeated_stable_ratio,
        evidenceReuseRatio=telemetry.evidence_reuse_ratio,
        contextExpansions=telemetry.expansions,
    )
