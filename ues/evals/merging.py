"""One summary from several: the shards of a run, other suites, or more trials of the same tasks."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ues.documents import Document
from ues.errors import InputError, UesError, location, seen_from
from ues.evals.live.figures import live_figures
from ues.evals.outcome import Outcome, overall_source
from ues.evals.provenance import Against, Design, GivenOptions, Provenance, suite_digest
from ues.evals.summary import FORMAT_VERSION, Summary
from ues.evals.triggers.figures import trigger_figures
from ues.hashing import json_digest
from ues.ocskill.eval_results import ResultFile, Trial, is_result_file

_LIVE_CONDITIONS = ("skills_digest", "agent_digest", "client_version", "sandbox")


@dataclass(frozen=True)
class _Part:
    file: Path
    provenance: Provenance
    results: Sequence[Outcome]

    def conditions(self) -> Iterator[tuple[str, object]]:
        """What every part that says anything about it must agree on."""
        origin = self.provenance
        yield "UES version", origin.ues_version
        yield "commit", origin.commit
        yield "profile", origin.profile_label
        yield "catalog", ", ".join(origin.options.skills) or "the default"
        if origin.source != "deterministic":
            yield "source", origin.source
            yield "model", origin.model
        yield from (("reference", each.commit or each.ref) for each in [origin.against] if each)
        yield from ((f"plugin {name}", version) for name, version in origin.plugins.items())
        for name in _LIVE_CONDITIONS:
            # Two suites may test different skills, so these are compared one by one where known.
            if name == "skills_digest" and origin.skill_digests:
                for skill, digest in origin.skill_digests.items():
                    yield f"digest of the skill {skill}", digest
            elif value := getattr(origin, name):
                yield name.replace("_", " "), value
        for result in self.results:
            if result.judge:
                yield f"judge of {result.task}", result.judge
            if result.judge and result.is_trial:
                # Its judge may also name the model that graded prose, which only some tasks have.
                yield "agent", ", ".join(origin.options.agent) or result.judge
            elif result.judge:
                yield f"judge of {result.kind} cases", result.judge


def merge(paths: Iterable[Path]) -> Summary:
    """Merge summary files. A folder stands for the JSON files directly in it."""
    files = [file for path in paths for file in _files(path)]
    parts = [_read(file) for file in files]
    _require_same_conditions(parts)
    results = list(_each_trial_once(parts))
    summary = Summary.of(results, _provenance(parts, results))
    return summary.model_copy(
        update={"files": [seen_from(Path.cwd(), file).as_posix() for file in files]}
    )


def _files(path: Path) -> list[Path]:
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not files:
        raise UesError(f"{location(path)} holds no JSON file to merge")
    return files


def _read(file: Path) -> _Part:
    document = Document.load(file)
    document.refuse_newer("formatVersion", FORMAT_VERSION)  # a later one may have any key
    if is_result_file(document):
        return _ocskill_part(document)
    summary = Summary.from_document(document)
    if summary.provenance is None:
        raise InputError(file, "has means only, and means cannot be merged")
    # Merging works the means out afresh, which must not hide that a summary was edited.
    for fault in summary.inconsistencies():
        raise InputError(file, fault)
    try:
        # The schema lets evidence be any JSON, and these are what read it.
        figures = trigger_figures(summary.outcomes), live_figures(summary.outcomes)
        json.dumps([figures, [result.evidence for result in summary.outcomes]], allow_nan=False)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(file, f"has evidence that no run writes: {error!r:.100}") from error
    return _Part(file, summary.provenance, summary.outcomes)


def _require_same_conditions(parts: Sequence[_Part]) -> None:
    first: dict[str, tuple[_Part, object]] = {}
    definitions: dict[str, tuple[_Part, Outcome]] = {}
    for part in parts:
        for result in part.results:
            other, first_result = definitions.setdefault(result.task, (part, result))
            if other is not part and not result.has_same_definition(first_result):
                name = f"definition of {result.task}"
                raise _mismatch(name, part, result.digest, other, first_result.digest)
        for name, value in part.conditions():
            other, others_value = first.setdefault(name, (part, value))
            if other is not part and value != others_value:
                raise _mismatch(name, part, value, other, others_value)


def _mismatch(name: str, part: _Part, here: object, other: _Part, there: object) -> InputError:
    cause = f"the {name} is {here} here and {there} there"
    return InputError(part.file, f"does not belong with {location(other.file)}: {cause}")


def _each_trial_once(parts: Sequence[_Part]) -> Iterator[Outcome]:
    """New trials of a task add to it. The same measurement twice would overstate certainty."""
    first: dict[str, _Part] = {}
    ids: dict[tuple[str, ...], str] = {}
    uses: Counter[str] = Counter()
    for part in parts:
        for result in part.results:
            # An earlier merge may have added `+2` to the id, and left these fields as they were.
            trial = (result.task, result.case, result.mode, str(result.evidence.get("trial")))
            base = ids.setdefault(trial, result.id)
            mark = _measurement(base, result)
            if mark and (other := first.setdefault(mark, part)) is not part:
                raise InputError(part.file, f"repeats {base} of {location(other.file)}")
            uses[base] += 1
            new_id = base if uses[base] == 1 else f"{base}+{uses[base]}"
            yield result if new_id == result.id else replace(result, id=new_id)


def _measurement(trial_id: str, result: Outcome) -> str | None:
    """What tells one measurement from another; None for a trial that never started."""
    if not result.is_trial:
        return result.id
    receipt = result.evidence.get("receipt")
    if result.status == "error" and not receipt:
        return None
    return json.dumps([trial_id, result.session or [receipt, result.metrics]], sort_keys=True)


def _provenance(parts: Sequence[_Part], results: Sequence[Outcome]) -> Provenance:
    origins = [part.provenance for part in parts]
    tasks_by_suites: dict[str, dict[str, str]] = {}
    for part in parts:
        tasks = tasks_by_suites.setdefault(part.provenance.suite_digest, {})
        # A shard's runs without the skills are never gated, so they stand for no task.
        gated = (r for r in part.results if r.mode == "ues" or not part.provenance.filtered)
        tasks.update((result.task, result.digest) for result in gated)
    # Shards are whole once their tasks hash to the digest of the suites that they were cut from.
    filtered = any(suite_digest(tasks) != digest for digest, tasks in tasks_by_suites.items())
    if len(tasks_by_suites) == 1:
        digest = origins[0].suite_digest
    else:
        digest = suite_digest({result.task: result.digest for result in results})
    whole = {suite for origin in origins for suite in origin.suites if suite not in origin.parts}
    uncommitted = [origin.uncommitted_changes for origin in origins]
    given = {name: values for origin in origins for name, values in origin.options if values}
    live = {
        name: value
        for origin in origins
        for name, value in origin
        if value and name in _LIVE_CONDITIONS
    }
    if skills := dict(sorted(pair for origin in origins for pair in origin.skill_digests.items())):
        live |= {"skills_digest": json_digest(skills), "skill_digests": skills}
    return Provenance(
        ues_version=origins[0].ues_version,
        suites=sorted({suite for origin in origins for suite in origin.suites}),
        suite_digest=digest,
        profile=origins[0].profile,
        without=origins[0].without,
        model=next(filter(None, (origin.model for origin in origins)), None),
        judges=sorted({judge for origin in origins for judge in origin.judges}),
        commit=origins[0].commit,
        uncommitted_changes=None if None in uncommitted else any(uncommitted),
        complete=all(origin.complete for origin in origins),
        filtered=filtered,
        plugins=dict(sorted(pair for origin in origins for pair in origin.plugins.items())),
        regraded=any(origin.regraded for origin in origins),
        updated=any(origin.updated for origin in origins),
        source=overall_source(origin.source for origin in origins),
        parts={
            suite: sorted({name for origin in origins for name in origin.parts.get(suite, [])})
            for suite in sorted({suite for origin in origins for suite in origin.parts} - whole)
        },
        untracked=sorted({name for origin in origins for name in origin.untracked}),
        options=GivenOptions(**given),
        design=_design(parts),
        against=_against([origin.against for origin in origins if origin.against]),
        **live,
    )


def _ocskill_part(document: Document) -> _Part:
    run = document.validate(ResultFile)
    results = [_ocskill_outcome(run, row, document.file) for row in run.results]
    provenance = Provenance(
        ues_version="ocskill",
        suites=[run.suite],
        suite_digest=suite_digest({result.task: result.digest for result in results}),
        profile="ocskill",
        without=[],
        model="#".join(filter(None, [run.model, run.variant])) or None,
        judges=["opencode"],
        commit=None,
        uncommitted_changes=None,
        complete=not any(row.aborted for row in run.results),
        filtered=False,
        updated=False,
        source="live",
    )
    return _Part(document.file, provenance, results)


def _ocskill_outcome(run: ResultFile, row: Trial, file: Path) -> Outcome:
    metrics = row.metrics
    return Outcome(
        id=f"{row.task}[{row.mode}-{row.trial}]",
        case=row.task,
        task=row.task,
        mode=row.mode,
        must_pass=False,
        file=file.name,
        suite=run.suite,
        kind="live",
        digest=f"{run.suite} version {run.suite_version}",
        status=row.status,
        accepted=False,
        source="live",
        judge="opencode",
        message="",
        token_basis=None if metrics["totalTokens"] is None else "measured",
        metrics=metrics,
        evidence={"trial": row.trial},
    )


def _design(parts: Sequence[_Part]) -> Design | None:
    """Whoever adds trials to a task may have seen its earlier ones, so that is sequential too."""
    uses = Counter(
        trial
        for part in parts
        for trial in {(result.task, result.mode) for result in part.results if result.is_trial}
    )
    designs = {part.provenance.design for part in parts}
    if "sequential" in designs or max(uses.values(), default=0) > 1:
        return "sequential"
    return "fixed" if "fixed" in designs else None


def _against(arms: Sequence[Against]) -> Against | None:
    skills = dict(sorted(pair for arm in arms for pair in arm.skill_digests.items()))
    strictest = min(arms, key=lambda arm: arm.tolerance, default=None)
    return strictest and strictest.model_copy(update={"skill_digests": skills})
