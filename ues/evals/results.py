"""A case and its outcome as plain JSON: what travels on a pytest report and lands in a summary."""

from typing import Any, Literal

from typing_extensions import TypedDict

from ues.evals.case import Case, Mode
from ues.evals.outcome import Metrics, Outcome, Source, Status


class CaseResult(TypedDict):
    id: str
    """`suite/file::case`, which is also the pytest id."""
    case: str
    task: str
    """`id`, less the trial and the mode of a live run."""
    mode: Mode
    mustPass: bool
    file: str
    """A POSIX path: from the project's root if the file lies in it, else as in `id`."""
    suite: str
    kind: str
    digest: str
    status: Status
    accepted: bool
    source: Source
    judge: str | None
    message: str
    tokenBasis: Literal["measured", "estimated"] | None
    metrics: Metrics
    evidence: dict[str, Any]


def result_of(case: Case, outcome: Outcome, *, id: str, suite: str, file: str) -> CaseResult:
    return {
        "id": id,
        "case": case.id,
        "task": id.removesuffix(case.id) + case.task,
        "mode": case.mode,
        "mustPass": case.must_pass,
        "file": file,
        "suite": suite,
        "kind": case.kind,
        "digest": case.digest(),
        "status": outcome.status,
        "accepted": outcome.accepted,
        "source": outcome.source,
        "judge": outcome.judge,
        "message": outcome.message,
        "tokenBasis": outcome.token_basis,
        "metrics": outcome.metrics,
        "evidence": outcome.evidence,
    }
