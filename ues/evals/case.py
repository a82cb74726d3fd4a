"""What every kind of case has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ues.errors import InputError, UesError
from ues.evals.outcome import Mode as Mode
from ues.evals.outcome import Outcome
from ues.hashing import json_digest

if TYPE_CHECKING:
    from ues.documents import Document


@dataclass(frozen=True, kw_only=True)
class Case(ABC):
    """One thing to judge. Making one is cheap: every xdist worker collects every case."""

    kind: ClassVar[str]
    """Names the pytest marker, `ues_<kind>`."""
    fixtures: ClassVar[tuple[str, ...]] = ()
    """Names of pytest fixtures, such as `browser`, that `run` takes as keyword arguments."""

    id: str
    """Unique in its file, and stable when other cases are added."""
    file: Path
    mode: Mode = "ues"
    must_pass: bool = False
    """One run of it that does not pass blocks the gate, whatever the statistics say."""

    @property
    def task(self) -> str:
        """What the repeated trials of one case share; they are paired by it."""
        return self.id

    @abstractmethod
    def run(self, **fixtures: Any) -> Outcome:
        """Judge the case. Raising `UesError` makes it an `error` of this case alone."""

    @abstractmethod
    def definition(self) -> object:
        """JSON of all that the case asks and expects, with no absolute path and no option in it.

        The gate blocks when its digest differs between two runs, so that nobody passes by
        editing the test.
        """

    @abstractmethod
    def line(self) -> int | None:
        """Where to edit the case. Only asked when it did not pass."""

    def digest(self) -> str:
        return json_digest(self.definition())[:16]

    def judge(self, **fixtures: Any) -> Outcome:
        try:
            return self.run(**fixtures)
        except UesError as error:
            return Outcome("error", str(error))


@dataclass(frozen=True, kw_only=True)
class ListedCase(Case):
    """A case that is one entry of a list at the top of its file."""

    listed_under: ClassVar[str]

    document: "Document"
    index: int

    def line(self) -> int | None:
        return self.document.line(self.listed_under, self.index)

    def error(self, cause: str, *steps: str | int) -> InputError:
        """About the entry, or the value in it that `steps` lead to."""
        return self.document.error(cause, self.listed_under, self.index, *steps)
