"""The summary of a run: every outcome, their means and their provenance, and its stored form."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    WrapSerializer,
    model_validator,
)
from pydantic.alias_generators import to_camel

from ues.documents import Document
from ues.errors import InputError, counted, needs_extra
from ues.evals.metrics import (
    BUILT_IN_METRICS,
    LARGEST,
    Metric,
    mean,
    metric_named,
    metrics_in,
    uses_context,
)
from ues.evals.outcome import DRAW_KEY, Mode, Outcome, TokenBasis, count, grouped, overall_source
from ues.evals.provenance import Against, Provenance
from ues.outputs import SUMMARY, write_output
from ues.records import StoredRecord
from ues.redaction import Redactor

if TYPE_CHECKING:
    import pandas

FORMAT_VERSION = 1
# The Node tool rounds its rates, so a rate may be this far from its counts.
_ROUNDING = 0.005
_OUTCOME_KEYS = frozenset(to_camel(field.name) for field in fields(Outcome)) - {"earlierDigests"}
_FULL_SUMMARY_KEYS = ("formatVersion", "provenance", "cases")


class ModeFigures(StoredRecord):
    """The counts and means of the outcomes of one mode. Each metric adds its `mean_key`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None] = Field(init=False)

    passed: int | float | None = None
    total: int | float | None = None
    pass_rate: float | None = None
    """None if nothing was judged, which is not the same as nothing passing."""
    failed: int | None = None
    errors: int | None = None
    runs: int | None = None
    """How many of the outcomes spend tokens or time."""
    token_basis: TokenBasis | Literal["mixed"] | None = None
    telemetry_coverage: dict[str, float | None] = Field(default_factory=dict)
    """For each metric, the share of the runs that its mean is over."""

    @model_validator(mode="before")
    @classmethod
    def _drop_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {key for name in cls.model_fields for key in (name, to_camel(name))}
        return {key: data[key] for key in data if key in known or str(key).startswith("avg")}

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "ModeFigures":
        measured = [outcome for outcome in outcomes if outcome.metrics]
        runs = list(filter(uses_context, measured))
        means: dict[str, Any] = {}
        coverage: dict[str, float | None] = {}
        for metric in metrics_in(measured):
            due = runs
            if metric.name not in BUILT_IN_METRICS:
                due = [outcome for outcome in measured if metric.name in outcome.metrics]
            values = metric.values(due)
            means[metric.mean_key] = mean(values)
            coverage[metric.coverage_key] = len(values) / len(due) if due else 0
        passed, errors = count(outcomes, "passed"), count(outcomes, "error")
        bases = {outcome.token_basis for outcome in outcomes} - {None}
        return cls(
            passed=passed,
            total=len(outcomes),
            pass_rate=passed / len(outcomes) if errors < len(outcomes) else None,
            failed=count(outcomes, "failed"),
            errors=errors,
            runs=len(runs),
            token_basis="mixed" if len(bases) > 1 else next(iter(bases), None),
            telemetry_coverage=coverage,
            **means,
        )

    def stated_mean(self, metric: Metric) -> float | None:
        return self.__pydantic_extra__.get(metric.mean_key)


def _require_every_key(data: Any) -> Any:
    """`Outcome` has defaults for cases to use. A stored outcome must not rely on them."""
    if isinstance(data, dict) and not data.keys() >= _OUTCOME_KEYS:
        raise ValueError(f"the key {min(_OUTCOME_KEYS - data.keys())!r} is missing")
    return data


def _from_json_object(source: Any, handler: Any) -> Any:
    """Strict mode would take only an instance of the dataclass. Its fields stay strict."""
    return handler.resolve_ref_schema(handler(source)) | {"strict": False}


def _without_empty_extras(outcome: Outcome, serialise: Any) -> Any:
    data = serialise(outcome)
    if not outcome.earlier_digests:
        data.pop("earlierDigests", None)
    return data


_StoredOutcome = Annotated[
    Outcome,
    GetPydanticSchema(_from_json_object),
    BeforeValidator(_require_every_key),
    WrapSerializer(_without_empty_extras),
]


class Summary(StoredRecord):
    """The result of a run, as `--ues-summary` stores it and as gates and reports read it."""

    files: list[str] = Field(default=[], exclude_if=lambda files: not files)
    """For a merged summary, the files that it was made from."""
    schema_version: int = 1
    kind: str = "ues-summary"
    format_version: Literal[1] = 1
    provenance: Provenance | None = None
    """None for a summary of the Node tool, which has means only."""
    total_results: int | None = None
    modes: dict[str, ModeFigures]
    pass_rate_delta: float | None = None
    """With the skills, minus without them."""
    triggers: dict[str, Any] | None = None
    live: dict[str, Any] | None = None
    by_task: dict[str, Any] = Field(default_factory=dict)
    outcomes: list[_StoredOutcome] = Field(default=[], alias="cases")
    file: Path = Field(default=Path(), exclude=True)
    """Where it was loaded from."""
    arm: Mode = Field(default="ues", exclude=True)
    """The mode that its outcomes had in that file, if it came from `of_arm`."""

    @classmethod
    def of(cls, outcomes: Iterable[Outcome], provenance: Provenance) -> "Summary":
        """Summarise a run, with no time and no order of arrival: equal runs give equal bytes."""
        from ues.evals.live.figures import live_figures
        from ues.evals.triggers.figures import trigger_figures

        ordered = sorted(outcomes, key=lambda outcome: outcome.id)
        by_mode = {"ues": [], **grouped(ordered, "mode")}
        modes = {mode: ModeFigures.of(rows) for mode, rows in by_mode.items()}
        with_skills = modes["ues"].pass_rate
        without = modes["baseline"].pass_rate if "baseline" in modes else None
        delta = None if with_skills is None or without is None else with_skills - without
        return cls(
            provenance=provenance,
            total_results=len(ordered),
            modes=modes,
            pass_rate_delta=delta,
            triggers=trigger_figures(ordered),
            live=live_figures(ordered),
            by_task={
                task: {mode: _task_figures(rows) for mode, rows in grouped(trials, "mode").items()}
                for task, trials in grouped(ordered, "task").items()
            },
            cases=ordered,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Summary":
        """Read a summary file. Raises `UesError` if it is not one, or is from a newer UES."""
        return cls.from_document(Document.load(Path(path)))

    @classmethod
    def from_document(cls, document: Document) -> "Summary":
        document.refuse_newer("formatVersion", FORMAT_VERSION)
        figures, data = document.validate(ModeFigures, *_steps_to_figures(document)), document.data
        if data.get("kind") != "ues-summary" and data.keys().isdisjoint(_FULL_SUMMARY_KEYS):
            return cls(modes={"ues": figures}, file=document.file)
        for key in _FULL_SUMMARY_KEYS:
            if data.get(key) is None:
                raise document.error(f"the key {key!r} is missing")
        summary = document.validate(cls)
        modes = summary.modes | {"ues": figures}
        return summary.model_copy(update={"file": document.file, "modes": modes, "arm": "ues"})

    def write(self, file: Path) -> Path | None:
        """Store it with a line for each case, so that a summary kept in git has a readable diff.

        Only an earlier summary is replaced. If that was a paid one, the path of its backup is
        returned.
        """
        encode = json.JSONEncoder(allow_nan=False).encode
        parts = []
        data = Redactor().fields(self.model_dump(), {"message", "evidence", "options"})
        for key, value in data.items():
            if key == "cases":
                text = "[\n" + ",\n".join(map(encode, value)) + "\n]"
            elif key == "byTask":
                rows = (f"{encode(task)}: {encode(modes)}" for task, modes in value.items())
                text = "{\n" + ",\n".join(rows) + "\n}"
            else:
                text = json.dumps(value, indent=2, allow_nan=False)
            parts.append(f"{encode(key)}: {text}")
        return write_output(file, "{\n" + ",\n".join(parts) + "\n}\n", SUMMARY)

    def of_arm(self, mode: Mode) -> "Summary":
        """The `baseline` or `reference` trials as a summary of their own, to compare with."""
        origin = self.provenance
        rows = [replace(each, mode="ues") for each in self.outcomes if each.mode == mode]
        if origin is None or not rows:
            option = "--ues-against" if mode == "reference" else "--ues-mode both"
            raise InputError(self.file, f"has no {mode} arm: it is not of a run with {option}")
        update: dict[str, Any] = {}
        if mode == "reference" and (against := origin.against):
            update = against.model_dump(by_alias=False, exclude={"ref", "commit", "tolerance"})
            if against.commit:
                update |= {"commit": against.commit, "uncommitted_changes": False}
        # An accepted miss is known to have failed before, so it is no new failure.
        rows += [each for each in self.outcomes if each.accepted and mode != each.mode == "ues"]
        update["source"] = overall_source(each.source for each in rows)
        summary = Summary.of(rows, origin.model_copy(update=update))
        return summary.model_copy(update={"file": self.file, "arm": mode})

    @property
    def against(self) -> Against | None:
        """The conditions of its reference arm, if it has one."""
        return self.provenance.against if self.provenance and "reference" in self.modes else None

    @property
    def is_sequential(self) -> bool:
        """Whether the number of its trials could depend on their outcomes."""
        return self.provenance is not None and self.provenance.design == "sequential"

    def to_frame(self) -> "pandas.DataFrame":
        """A pandas table with a row for each outcome, and a column for each field and metric.

        A metric that was not measured is NaN.
        """
        with needs_extra("pandas", "Summary.to_frame"):
            import pandas
        left_out = ("metrics", "earlier_digests")
        names = [field.name for field in fields(Outcome) if field.name not in left_out]
        columns: dict[str, Any] = {
            name: [getattr(outcome, name) for outcome in self.outcomes] for name in names
        }
        for metric in self.metrics:
            values = [outcome.metrics.get(metric.name) for outcome in self.outcomes]
            column = f"metrics.{metric.name}" if metric.name in names else metric.name
            columns[column] = pandas.Series(values, dtype=float)
        return pandas.DataFrame(columns)

    @cached_property
    def tasks(self) -> dict[str, list[Outcome]]:
        """The outcomes of each task, leaving out the runs without the skills."""
        return grouped((outcome for outcome in self.outcomes if outcome.mode == "ues"), "task")

    @cached_property
    def metrics(self) -> list[Metric]:
        """The built-in metrics, and any other that an outcome has."""
        return metrics_in(self.outcomes)

    def mean(self, name: str) -> float | None:
        """The mean of a metric over the runs with the skills; None if it was not measured."""
        metric, figures = metric_named(name), self.modes["ues"]
        value = figures.stated_mean(metric)
        is_covered = figures.telemetry_coverage.get(metric.coverage_key) != 0
        return value if is_covered and metric.is_valid(value) else None

    @property
    def pass_rate(self) -> float | None:
        """Of the runs with the skills; None if nothing was judged."""
        rate, total = self.modes["ues"].pass_rate, self.modes["ues"].total
        return rate if rate is not None and 0 <= rate <= 1 and total != 0 else None

    def defects(self) -> Iterator[str]:
        """Why it is not evidence for a gate. Each completes the sentence "the summary ..."."""
        if self.pass_rate is None:
            yield "has no pass rate: nothing was measured"
        yield from self.inconsistencies()
        if self.provenance and not self.provenance.complete:
            yield "is of a run that was interrupted"
        if self.provenance and self.provenance.updated:
            yield "is of a run with --ues-update, which may rewrite what it checks against"

    def inconsistencies(self) -> Iterator[str]:
        """The defects that no run leaves: the file was damaged or edited."""
        stated = self._numbers(self.modes["ues"])
        maximums = {"passed": LARGEST, "total": LARGEST, "passRate": 1.0}
        maximums |= {metric.mean_key: metric.maximum for metric in self.metrics}
        impossible = _out_of_range(stated, maximums)
        maximums = {metric.name: metric.maximum for metric in self.metrics}
        impossible += [
            f"{figure} in {outcome.id}"
            for outcome in self.outcomes
            if outcome.metrics
            for figure in _out_of_range(outcome.metrics, maximums)
        ]
        if impossible:
            yield f"has {counted(len(impossible), 'impossible figure')}, such as {impossible[0]}"
        else:
            yield from self._contradictions(stated)

    def _contradictions(self, stated: dict[str, Any]) -> Iterator[str]:
        passed, total, rate = (stated[key] for key in ("passed", "total", "passRate"))
        if None not in (passed, rate) and total and abs(passed / total - rate) > _ROUNDING:
            yield f"has a pass rate of {rate:g} for {passed:g} passed of {total:g}"
        if self.provenance is None:
            return
        for case_id, copies in Counter(outcome.id for outcome in self.outcomes).most_common(1):
            if copies > 1:
                yield f"has {case_id} {copies} times"
        if overall_source(outcome.source for outcome in self.outcomes) != self.provenance.source:
            yield f"claims to be {self.provenance.source}, and its cases say otherwise"
        if not self.is_sequential and any(DRAW_KEY in each.evidence for each in self.outcomes):
            yield "claims a fixed number of runs, and its cases say otherwise"
        gated = [outcome for outcome in self.outcomes if outcome.mode == "ues"]
        for key, actual in self._numbers(ModeFigures.of(gated)).items():
            if not _same(actual, stated[key]):
                yield f"says {key} is {stated[key]}, and its cases give {actual}"
                return

    def _numbers(self, figures: ModeFigures) -> dict[str, float | None]:
        means = {metric.mean_key: figures.stated_mean(metric) for metric in self.metrics}
        return {
            "passed": figures.passed,
            "total": figures.total,
            "passRate": figures.pass_rate,
        } | means


def _task_figures(outcomes: Sequence[Outcome]) -> dict[str, float]:
    passed = count(outcomes, "passed")
    return {"passed": passed, "total": len(outcomes), "passRate": passed / len(outcomes)}


def _out_of_range(figures: dict[str, float | None], maximums: dict[str, float]) -> list[str]:
    return [
        f"{key} = {value}"
        for key, value in figures.items()
        if value is not None and not 0 <= value <= maximums[key]
    ]


def _same(one: float | None, other: float | None) -> bool:
    return one == other if one is None or other is None else math.isclose(one, other, abs_tol=1e-9)


def _steps_to_figures(document: Document) -> tuple[str, ...]:
    for steps in (("summary", "modes", "ues"), ("modes", "ues")):
        value = document.data
        for step in steps:
            value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            return steps
    raise document.error("is not a summary: it has no modes.ues; write one with --ues-summary")
