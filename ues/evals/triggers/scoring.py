"""The verdict on a case, given the skills that fired. Who fired them makes no difference."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ues.evals.triggers.shapes import NOTHING


class Labels(Protocol):
    @property
    def include(self) -> tuple[str, ...]: ...

    @property
    def exclude(self) -> tuple[str, ...]: ...

    @property
    def either(self) -> tuple[str, ...]: ...


class Score(NamedTuple):
    missed: list[str]
    """Included, and did not fire."""
    misfired: list[str]
    """Excluded, and fired."""

    @property
    def passed(self) -> bool:
        return not self.missed and not self.misfired


def score(case: Labels, fired: Sequence[str]) -> Score:
    include, exclude = case.include, case.exclude
    if NOTHING in exclude:
        misfired = [name for name in fired if name not in include + case.either]
    else:
        misfired = [name for name in fired if name in exclude]
    if any(name in fired for name in case.either):
        return Score([], misfired)
    return Score([name for name in include if name not in fired], misfired)
