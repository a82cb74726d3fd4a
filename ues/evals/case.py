"""What every kind of case, and every kind of case file, has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ues.documents import YAML_SUFFIXES, Document
from ues.errors import InputError, UesError
from ues.evals.outcome import Mode, Outcome
from ues.hashing import json_digest

if TYPE_CHECKING:
    from ues.evals.live.planning import Planner
    from ues.evals.options import RunOptions
    from ues.evals.triggers.suite import SkillCases

DOCUMENT_SUFFIXES = (".json", *YAML_SUFFIXES)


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

    def line(self) -> int | None:
        """The line of its file at which to edit the case. Only asked when it did not pass."""
        return None

    def digest(self) -> str:
        return json_digest(self.definition())[:16]

    def earlier_digests(self) -> list[str]:
        """The digests that earlier versions of UES gave this same definition."""
        return []

    def judge(self, **fixtures: Any) -> Outcome:
        """Run the case. What it says of a failure is masked, since every interface shows that."""
        try:
            outcome = self.run(**fixtures)
        except UesError as error:
            outcome = Outcome("error", str(error))
        if outcome.status != "passed" and outcome.message:
            from ues.redaction import redact

            outcome.message = redact(outcome.message)
        return outcome


@dataclass(frozen=True, kw_only=True)
class ListedCase(Case):
    """A case that is one entry of a list at the top of its file."""

    listed_under: ClassVar[str]

    document: Document
    index: int

    def line(self) -> int | None:
        return self.document.line(self.listed_under, self.index)

    def error(self, cause: str, *steps: str | int) -> InputError:
        """About the entry, or the value in it that `steps` lead to."""
        return self.document.error(cause, self.listed_under, self.index, *steps)


@dataclass(frozen=True)
class CaseFile:
    """A file that may hold cases, as a `CaseFormat` is given it."""

    path: Path
    options: "RunOptions"
    skill_cases: "SkillCases"
    planner: "Planner | None"
    """Turns tasks into trials; None in a run without an agent."""

    @cached_property
    def document(self) -> Document:
        """The file parsed as JSON or YAML. Its `validate` and `error` name the line of a fault."""
        return Document.load(self.path)

    @cached_property
    def data(self) -> dict[str, Any]:
        """Its top-level object; empty if it has none, or is not valid JSON or YAML."""
        if self.path.suffix.lower() not in DOCUMENT_SUFFIXES:
            return {}
        try:
            return self.document.data if isinstance(self.document.data, dict) else {}
        except InputError:
            return {}  # the default format reports it, unless it is only a case's material

    def keys_under(self, key: str) -> set[str]:
        """Every key of the objects in the list under a top-level key."""
        entries = self.data.get(key)
        listed = entries if isinstance(entries, list) else []
        return {name for entry in listed if isinstance(entry, dict) for name in entry}


@dataclass(frozen=True, kw_only=True)
class CaseFormat:
    """A kind of case file. Register one through the `ues_case_formats` hook."""

    matches: Callable[[CaseFile], bool] | None
    """Whether a file has this format. None marks the default, which reads every other file."""
    read: Callable[[CaseFile], Iterable[Case]]
    """Returns the file's cases. Raise `UesError` if the file is invalid."""
    suffixes: tuple[str, ...] = DOCUMENT_SUFFIXES
    """Of the files to look at, in lower case."""
    is_certain: Callable[[CaseFile], bool] = lambda _: True
    """A stricter `matches` for the folders of skill authors, which hold other tools' files too."""
    owns_folder: bool = False
    """Whether all else in a matching file's folder is its material, and no case file."""
