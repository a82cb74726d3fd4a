"""One summary from several: the shards of a run, other suites, or more trials of the same tasks."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ues.documents import Document
from ues.errors import InputError, UesError, location, seen_from
from ues.evals.live.figures import live_figures
from ues.evals.original_results import is_result_file, read_result_file
from ues.evals.provenance import Provenance, overall_source, suite_digest
from ues.evals.results import CaseResult
from ues.evals.stored_summary import StoredSummary
from ues.evals.summary import FORMAT_VERSION, summarise
from ues.evals.triggers.figures import trigger_figures


@dataclass(frozen=True)
class _Part:
    file: Path
    provenance: Provenance
    results: Sequence[CaseResult]

    def conditions(self) -> Iterator[tuple[str, object]]:
        """What every part that says anything about it must agree on."""
        origin = self.provenance
        yield "UES version", origin["uesVersion"]
        yield "commit", origin["commit"]
        yield "profile", " without ".join([origin["profile"], *origin["without"]])
        yield "catalog", ", ".join(origin.get("options", {}).get("skills", ["the default"]))
        if origin["source"] != "deterministic":
            yield "source", origin["source"]
            yield "model", origin["model"]
        for result in self.results:
            yield f"definition of {result['task']}", result["digest"]
            if result["judge"]:
                # After a comma comes the model that graded prose, which only some tasks have.
                yield f"judge of {result['kind']} cases", result["judge"].partition(",")[0]
                yield f"judge of {result['task']}", result["judge"]


def merge(paths: Iterable[Path]) -> dict[str, Any]:
    """A folder stands for the JSON files directly in it."""
    files = [file for path in paths for file in _files(path)]
    parts = [_read(file) for file in files]
    _require_same_conditions(parts)
    results = list(_each_trial_once(parts))
    summary = summarise(results, _provenance(parts, results))
    return {"files": [seen_from(Path.cwd(), file).as_posix() for file in files], **summary}


def _files(path: Path) -> list[Path]:
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not files:
        raise UesError(f"{location(path)} holds no JSON file to merge")
    return files


def _read(file: Path) -> _Part:
    document = Document.load(file)
    document.refuse_newer("formatVersion", FORMAT_VERSION)  # a later one may have any key
    if is_result_file(document):
        return _Part(file, *read_result_file(document))
    summary = StoredSummary.of(document)
    if summary.provenance is None:
        raise InputError(file, "has means only, and means cannot be merged")
    # Merging works the means out afresh, which must not launder a summary that was edited.
    for fault in summary.faults():
        raise InputError(file, fault)
    try:
        # The schema lets evidence be any JSON, and these are what read it.
        figures = trigger_figures(summary.results), live_figures(summary.results)
        json.dumps([figures, [result["evidence"] for result in summary.results]], allow_nan=False)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(file, f"has evidence that no run writes: {error!r:.100}") from error
    return _Part(file, summary.provenance, summary.results)


def _require_same_conditions(parts: Sequence[_Part]) -> None:
    first: dict[str, tuple[_Part, object]] = {}
    for part in parts:
        for name, value in part.conditions():
            other, others_value = first.setdefault(name, (part, value))
            if other is not part and value != others_value:
                cause = f"the {name} is {value} here and {others_value} there"
                raise InputError(part.file, f"does not belong with {location(other.file)}: {cause}")


def _each_trial_once(parts: Sequence[_Part]) -> Iterator[CaseResult]:
    """New trials of a task add to it. The same measurement twice would feign certainty."""
    first: dict[str, _Part] = {}
    uses: Counter[str] = Counter()
    for part in parts:
        for result in map(_unnumbered, part.results):
            mark = _measurement(result)
            if mark and (other := first.setdefault(mark, part)) is not part:
                raise InputError(part.file, f"repeats {result['id']} of {location(other.file)}")
            uses[result["id"]] += 1
            number = uses[result["id"]]
            yield result if number == 1 else {**result, "id": f"{result['id']}+{number}"}


def _unnumbered(result: CaseResult) -> CaseResult:
    """A trial without the `+2` that an earlier merge gave it, so that a copy is still known."""
    if result["id"] == result["task"]:
        return result
    return {**result, "id": re.sub(r"\+\d+$", "", result["id"])}


def _measurement(result: CaseResult) -> str | None:
    """What tells one measurement from another; None for a trial that never started."""
    if result["id"] == result["task"]:
        return result["id"]
    receipt = result["evidence"].get("receipt")
    if result["status"] == "error" and not receipt:
        return None
    return json.dumps([result["id"], receipt, result["metrics"]], sort_keys=True)


def _provenance(parts: Sequence[_Part], results: Sequence[CaseResult]) -> Provenance:
    origins = [part.provenance for part in parts]
    tasks_by_suites: dict[str, dict[str, str]] = {}
    for part in parts:
        tasks = tasks_by_suites.setdefault(part.provenance["suiteDigest"], {})
        # A shard's runs without the skills are never gated, so they stand for no task.
        gated = (r for r in part.results if r["mode"] == "ues" or not part.provenance["filtered"])
        tasks.update((result["task"], result["digest"]) for result in gated)
    # Shards are whole once their tasks hash to the digest of the suites that they were cut from.
    filtered = any(suite_digest(tasks) != digest for digest, tasks in tasks_by_suites.items())
    if len(tasks_by_suites) == 1:
        digest = origins[0]["suiteDigest"]
    else:
        digest = suite_digest({result["task"]: result["digest"] for result in results})
    uncommitted = [origin["uncommittedChanges"] for origin in origins]
    return {
        **origins[0],
        "suites": sorted({suite for origin in origins for suite in origin["suites"]}),
        "suiteDigest": digest,
        "model": next(filter(None, (origin["model"] for origin in origins)), None),
        "judges": sorted({judge for origin in origins for judge in origin["judges"]}),
        "uncommittedChanges": None if None in uncommitted else any(uncommitted),
        "complete": all(origin["complete"] for origin in origins),
        "filtered": filtered,
        "updated": any(origin["updated"] for origin in origins),
        "source": overall_source(origin["source"] for origin in origins),
    }
