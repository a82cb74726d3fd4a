"""The one kind of result that every kind of case gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["passed", "failed", "error"]
"""`error` means that nothing could be judged. It is never a pass, and never a true negative."""

Source = Literal["deterministic", "live", "synthetic"]
Mode = Literal["ues", "baseline", "reference"]
"""`baseline` is a live run without the skills. It is shown beside `ues`, and never gated.
`reference` is the arm of `--ues-against`."""
TokenBasis = Literal["measured", "estimated"]
Metrics = dict[str, float | None]
"""Measurements of one run of a case, by metric name. What was not measured is None, never 0."""

DRAW_KEY = "sequentialDraw"
"""In the evidence of a trial that `--ues-runs auto` paired with one of the other arm."""

PRICE_KEY = "price"
"""In the evidence of a trial with a cost: the rates that it was estimated at, by model."""

# One scripted case makes a whole run synthetic, and one live case makes it live.
_SOURCE_PRECEDENCE: tuple[Source, ...] = ("synthetic", "live", "deterministic")


# A plain dataclass, which pydantic validates and serialises as a part of `Summary`: commands that
# store no summary then start without importing pydantic.
@dataclass(slots=True)
class Outcome:
    """The result of one run of one case.

    A case sets the fields up to `accepted`. The run fills in the rest, which say which case it was.
    """

    id: str = field(default="", kw_only=True)
    """`suite/file::case`, which is also the pytest id."""
    status: Status
    message: str = ""
    """For a case that did not pass: what was asked, what was expected and what happened."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """Plain JSON types only, since it is sent from xdist workers and stored in the summary."""
    metrics: Metrics = field(default_factory=dict)
    token_basis: TokenBasis | None = None
    judge: str | None = None
    """Who gave the verdict, where that is a choice: a router, a model or an agent."""
    source: Source = "deterministic"
    accepted: bool = False
    """A known miss: an expected failure to pytest, and still `failed` in the summary."""

    case: str = field(default="", kw_only=True)
    """The case's id within its file."""
    task: str = field(default="", kw_only=True)
    """`id` without the mode and trial number: what the trials of one live case share."""
    mode: Mode = field(default="ues", kw_only=True)
    must_pass: bool = field(default=False, kw_only=True)
    file: str = field(default="", kw_only=True)
    """A POSIX path: from the project's root if the file is inside it, else as in `id`."""
    suite: str = field(default="", kw_only=True)
    kind: str = field(default="", kw_only=True)
    digest: str = field(default="", kw_only=True)
    """Changes when the case's definition does."""
    earlier_digests: list[str] = field(default_factory=list, kw_only=True)
    """What earlier versions of UES gave as the digest of this same definition."""

    @property
    def is_trial(self) -> bool:
        """Whether this is one of the repeated runs of a live case."""
        return self.task != self.id

    @property
    def session(self) -> str | None:
        """What tells a trial's run of the agent from any other, however it was graded since."""
        receipt = self.evidence.get("receipt")
        digest = receipt.get("requestDigest") if isinstance(receipt, dict) else None
        return str(digest) if digest and self.is_trial else None

    def has_same_definition(self, other: "Outcome") -> bool:
        return (
            self.digest == other.digest
            or self.digest in other.earlier_digests
            or other.digest in self.earlier_digests
        )


def grouped(
    outcomes: Iterable[Outcome], key: Literal["mode", "task", "suite"]
) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(getattr(outcome, key), []).append(outcome)
    return groups


def count(outcomes: Iterable[Outcome], status: Status) -> int:
    return [outcome.status for outcome in outcomes].count(status)


def judged(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.status != "error"]


def overall_source(sources: Iterable[Source]) -> Source:
    return min(set(sources), key=_SOURCE_PRECEDENCE.index, default="deterministic")
