"""What a user chooses about a recording. Importing this costs nothing."""

from dataclasses import dataclass
from pathlib import Path

VERDICT_FILE = Path("baselines/trigger-verdicts.jsonl")
DEFAULT_JOBS = 6


@dataclass(frozen=True, kw_only=True)
class Limits:
    jobs: int = DEFAULT_JOBS
    """How many trials run side by side."""
    max_trials: int | None = None
    max_tokens: int | None = None
    max_cost: float | None = None


class Progress:
    """Is told how a recording goes. This one tells nobody."""

    def announce(self, text: str, trials: int) -> None:
        """A batch of about `trials` trials is about to start. Raising here prevents it."""

    def advance(self, done: int, total: int) -> None:
        """Another prompt of the batch is done."""
