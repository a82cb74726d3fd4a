"""Which of the ranked files are read and parsed, which is most of a search's time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ues.context.repository.evidence import Bucket
from ues.context.repository.index import Index
from ues.context.repository.roles import Role
from ues.context.repository.terms import Integers

_USUAL_ROOM = 12_000
_LEAST_COST_BYTES = 1000
_MOST_NAMED_FILES = 20


@dataclass(frozen=True)
class _Limits:
    """For the usual room."""

    files: int
    least_bytes: int
    """Small files are read beyond `files`, until they come to this."""
    most_bytes: int

    def count(self, sizes: Integers, reach: float) -> int:
        """How many files of these sizes. One huge file does not crowd out all others."""
        totals = np.cumsum(np.clip(sizes, _LEAST_COST_BYTES, self.most_bytes // 4)) / reach
        least, most = np.searchsorted(totals, [self.least_bytes, self.most_bytes], "right")
        return int(min(max(self.files * reach, least), most))


_LIMITS: dict[Bucket, _Limits] = {
    "references": _Limits(files=9, least_bytes=60_000, most_bytes=260_000),
    "tests": _Limits(files=2, least_bytes=6_000, most_bytes=40_000),
}


def reach_for(room: int, explored_files: int) -> float:
    """How many times the usual to read: more for more room, and to get past what was seen."""
    return float(max(room / _USUAL_ROOM, 1) ** 0.5 + explored_files / 12)


def shortlist(
    index: Index, ranking: Integers, named: Sequence[int], reach: float
) -> Iterator[tuple[int, Bucket]]:
    """The best files of each bucket, and those that the task names."""
    for bucket, limits in _LIMITS.items():
        own = ranking[(index.roles[ranking] == Role.TEST) == (bucket == "tests")]
        within = np.arange(len(own)) < limits.count(index.stamps[own, 0], reach)
        for file in own[within | np.isin(own, named[:_MOST_NAMED_FILES])].tolist():
            yield file, bucket
