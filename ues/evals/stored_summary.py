"""A summary read back from a file, and what would make it unfit to be believed."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from ues.documents import Document
from ues.errors import counted
from ues.evals.provenance import Provenance, overall_source
from ues.evals.results import CaseResult
from ues.evals.summary import FORMAT_VERSION, KIND, MEANS, grouped, is_run, mode_figures

# The original rounds its rates, so a rate may be this far from its counts.
_ROUNDING = 0.005
# Past any real count, and far enough from infinity that no sum of figures overflows.
_LARGEST = 1e18
_NUMBER_KEYS = ("passed", "total", "passRate", *(names.key for names in MEANS.values()))
_CEILINGS = {
    key: 1 if key.endswith(("Rate", "Ratio")) else _LARGEST for key in (*_NUMBER_KEYS, *MEANS)
}


class _Means(BaseModel):
    model_config = ConfigDict(strict=True)

    telemetryCoverage: dict[str, float | None] = {}  # noqa: N815


_FIELDS: dict[str, Any] = dict.fromkeys(_NUMBER_KEYS, (float | None, None))
_MODE = create_model("mode", __base__=_Means, **_FIELDS)


class _Full(BaseModel):
    model_config = ConfigDict(strict=True)

    formatVersion: Literal[1]  # noqa: N815
    provenance: Provenance
    # Or a megabyte of bad cases becomes gigabytes of complaints, of which one is shown.
    cases: list[CaseResult] = Field(fail_fast=True)


@dataclass(frozen=True)
class StoredSummary:
    file: Path
    means: dict[str, Any]
    """`modes.ues`, as the file has it."""
    provenance: Provenance | None = None
    """None for a summary in the original's shape, which has means only."""
    results: tuple[CaseResult, ...] = ()

    @classmethod
    def load(cls, file: Path) -> "StoredSummary":
        return cls.of(Document.load(file))

    @classmethod
    def of(cls, document: Document) -> "StoredSummary":
        file = document.file
        document.refuse_newer("formatVersion", FORMAT_VERSION)
        steps = _steps_to_means(document)
        means = document.validate(_MODE, *steps).model_dump()
        data = document.data
        if data.get("kind") != KIND and not data.keys() & {"formatVersion", "provenance", "cases"}:
            return cls(file, means)
        full = document.validate(_Full)
        return cls(file, means, full.provenance, tuple(full.cases))

    @cached_property
    def tasks(self) -> dict[str, list[CaseResult]]:
        """The runs of each task, leaving out those without the skills."""
        return grouped((result for result in self.results if result["mode"] == "ues"), "task")

    def mean(self, metric: str) -> float | None:
        """None unless it is a number that something was measured for."""
        names = MEANS[metric]
        value: float | None = self.means[names.key]
        uncovered = self.means["telemetryCoverage"].get(names.coverage) == 0
        return None if uncovered or not is_sound(names.key, value) else value

    @property
    def pass_rate(self) -> float | None:
        rate: float | None = self.means["passRate"]
        return rate if is_sound("passRate", rate) and self.means["total"] != 0 else None

    def defects(self) -> Iterator[str]:
        """Each completes the sentence "the summary ..."."""
        if self.pass_rate is None:
            yield "has no pass rate: nothing was measured"
        yield from self.faults()
        if self.provenance and not self.provenance["complete"]:
            yield "is of a run that was interrupted"
        if self.provenance and self.provenance["updated"]:
            yield "is of a run with --ues-update, which may rewrite what it checks against"

    def faults(self) -> Iterator[str]:
        """The defects that no run leaves: the file was damaged or edited."""
        unsound = _unsound({key: self.means[key] for key in _NUMBER_KEYS})
        unsound += [
            f"{fault} in {result['id']}"
            for result in filter(is_run, self.results)
            for fault in _unsound(result["metrics"])
        ]
        if unsound:
            yield f"has {counted(len(unsound), 'impossible figure')}, such as {unsound[0]}"
        else:
            yield from self._contradictions()

    def _contradictions(self) -> Iterator[str]:
        passed, total, rate = (self.means[key] for key in ("passed", "total", "passRate"))
        if None not in (passed, rate) and total and abs(passed / total - rate) > _ROUNDING:
            yield f"has a pass rate of {rate:g} for {passed:g} passed of {total:g}"
        if self.provenance is None:
            return
        for case_id, copies in Counter(result["id"] for result in self.results).most_common(1):
            if copies > 1:
                yield f"has {case_id} {copies} times"
        if overall_source(result["source"] for result in self.results) != self.provenance["source"]:
            yield f"claims to be {self.provenance['source']}, and its cases say otherwise"
        actual = mode_figures([run for runs in self.tasks.values() for run in runs])
        for key in _NUMBER_KEYS:
            if not _same(actual[key], self.means[key]):
                yield f"says {key} is {self.means[key]}, and its cases give {actual[key]}"
                return


def is_sound(key: str, value: float | None) -> bool:
    return value is not None and 0 <= value <= _CEILINGS[key]


def sound_values(runs: Sequence[CaseResult], metric: str) -> list[float]:
    """Of those runs that measured it."""
    found: list[Any] = [run["metrics"].get(metric) for run in runs]
    return [value for value in found if value is not None and 0 <= value <= _CEILINGS[metric]]


def _unsound(figures: Mapping[str, Any]) -> list[str]:
    return [
        f"{key} = {value}"
        for key, value in figures.items()
        if value is not None and not 0 <= value <= _CEILINGS[key]
    ]


def _same(one: float | None, other: float | None) -> bool:
    return one == other if one is None or other is None else math.isclose(one, other, abs_tol=1e-9)


def _steps_to_means(document: Document) -> tuple[str, ...]:
    for steps in (("summary", "modes", "ues"), ("modes", "ues")):
        value = document.data
        for step in steps:
            value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            return steps
    raise document.error("is not a summary: it has no modes.ues; write one with --ues-summary")
