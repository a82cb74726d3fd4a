"""What a run's result rows add up to: rates for the summary, and a digest for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ues.errors import counted, first_few

if TYPE_CHECKING:
    from ues.evals.outcome import Outcome

PROMPT_KINDS = ("trigger", "routing")

_COUNTS = ("includes", "hits", "excludes", "excludedFires", "unlabelledFires")


def trigger_figures(results: Sequence["Outcome"]) -> dict[str, Any] | None:
    """None if no prompt was among the cases. A rate with nothing to count is None."""
    rows = [row for row in results if row.kind in PROMPT_KINDS and row.mode == "ues"]
    if not rows:
        return None
    judged = [row for row in rows if row.status != "error"]
    counts = _count(judged)
    listed = {row.evidence["skill"] for row in results if row.evidence.get("routed")}
    names = sorted(listed.union(*counts.values()) - {"*"})
    skills = {name: _rates({key: counts[key][name] for key in _COUNTS}) for name in names}
    passed = sum(row.status == "passed" for row in judged)
    return {
        "judges": sorted({row.judge for row in judged if row.judge}),
        "cases": len(rows),
        "passed": passed,
        "failed": len(judged) - passed,
        "accepted": sum(row.accepted for row in judged),
        "errors": len(rows) - len(judged),
        **_recorded_counts(rows),
        **_rates({key: counts[key].total() for key in _COUNTS}),
        "skills": skills,
        "steals": _steals(judged),
        "skillsWithoutCases": [name for name in names if not skills[name]["includes"]],
        "skillsWithoutNegatives": [
            name for name in names if skills[name]["includes"] and not skills[name]["excludes"]
        ],
    }


def not_verified(results: Sequence["Outcome"]) -> list["Outcome"]:
    """The cases that lack a current verdict. They count among the errors."""
    return [row for row in results if "notVerified" in row.evidence]


def _recorded_counts(rows: list["Outcome"]) -> dict[str, int]:
    """Nothing if an offline router judged."""
    if not any("caseId" in row.evidence for row in rows):
        return {}
    return {
        key: sum(bool(row.evidence.get(key)) for row in rows)
        for key in ("notVerified", "flaky", "carried")
    }


def _count(rows: list["Outcome"]) -> dict[str, Counter[str]]:
    names: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        evidence = row.evidence
        include, misfired = evidence["include"], evidence["misfired"]
        names["includes"] += include
        names["excludes"] += evidence["exclude"]
        for name in evidence["fired"]:
            other = "excludedFires" if name in misfired else "unlabelledFires"
            names["hits" if name in include else other].append(name)
    return {key: Counter(names[key]) for key in _COUNTS}


def _rates(counts: dict[str, int]) -> dict[str, Any]:
    hits = counts["hits"]
    labelled_fires = hits + counts["excludedFires"]
    return {
        "precision": hits / labelled_fires if labelled_fires else None,
        "recall": hits / counts["includes"] if counts["includes"] else None,
        **counts,
    }


def _steals(rows: list["Outcome"]) -> list[dict[str, Any]]:
    """A prompt is stolen when its skill did not fire, by the first unwanted skill that did."""
    stolen: Counter[tuple[str, str]] = Counter()
    for row in rows:
        evidence = row.evidence
        if evidence["missed"]:
            unwanted = [name for name in evidence["fired"] if name not in evidence["include"]]
            unwanted += evidence.get("firedOutside", ())
            stolen.update((rival, owner) for rival in unwanted[:1] for owner in evidence["missed"])
    ranked = sorted(stolen.items(), key=lambda pair: (-pair[1], pair[0]))
    return [{"by": rival, "from": owner, "prompts": count} for (rival, owner), count in ranked]


def worst_first(skills: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The skills that have cases, those with the most misses and misfires first."""
    wrong = {
        name: skill["includes"] - skill["hits"] + skill["excludedFires"]
        for name, skill in skills.items()
        if skill["includes"] or skill["excludes"] or skill["excludedFires"]
    }
    return sorted(wrong, key=lambda name: -wrong[name])


def percent(rate: float | None) -> str:
    """Rounded down, so that only a perfect rate shows as 100%."""
    return "undefined" if rate is None else f"{int(rate * 1000) / 10:g}%"


def precision_text(figures: Mapping[str, Any]) -> str:
    """A range if some fires have no label, since any of those may be right or wrong."""
    if not (unlabelled := figures["unlabelledFires"]):
        return percent(figures["precision"])
    fires = figures["hits"] + figures["excludedFires"] + unlabelled
    lowest, highest = figures["hits"] / fires, (figures["hits"] + unlabelled) / fires
    return f"{percent(lowest)} to {percent(highest)}"


def fires_text(figures: Mapping[str, Any]) -> str:
    return (
        f"{counted(figures['hits'], 'fire')} wanted, {figures['excludedFires']:,} excluded, "
        f"{figures['unlabelledFires']:,} with no label"
    )


def digest(results: Sequence["Outcome"], *, update_command: str) -> list[str]:
    """A few lines, however many cases missed, that end with what to do next."""
    figures = trigger_figures(results)
    lint = [row for row in results if row.kind == "lint"]
    lines = _lint_lines(lint) if lint else []
    if figures:
        lines += _trigger_lines(figures)
    elif lint:
        lines.append("triggers: not tested, since no trigger case ran")
    if cut := sum(map(_passed_cut_short, results)):
        lines.append(
            f"  {cut:,} passed only up to the agent's first change; "
            "recording with --run-to-end also sees a later misfire"
        )
    ours = [row for row in results if row.kind in (*PROMPT_KINDS, "lint")]
    if fixed := sum("wasAccepted" in row.evidence for row in ours):
        lines.append(f"accepted misses that now pass: {fixed:,}; to hold them: {update_command}")
    if any(row.evidence.get("acceptable") and not row.accepted for row in ours):
        lines.append(f"to accept today's misses, and fail only on new ones: {update_command}")
    for command in dict.fromkeys(row.evidence["command"] for row in not_verified(results)):
        lines.append(f"to verify the cases that have no current verdict: {command}")
    return lines


def _passed_cut_short(row: "Outcome") -> bool:
    return row.status == "passed" and bool(row.evidence.get("cutShort") and row.evidence["exclude"])


def _lint_lines(rows: list["Outcome"]) -> list[str]:
    errors, warnings = (
        [finding["issue"] for row in rows for finding in row.evidence.get(key, ())]
        for key in ("errors", "warnings")
    )
    skills = sum("skill" in row.evidence for row in rows)
    line = (
        f"lint: {counted(skills, 'skill')}, {counted(len(errors), 'error')}, "
        f"{counted(len(warnings), 'warning')}"
    )
    issues = [f"{issue} {count:,}" for issue, count in Counter(errors + warnings).most_common()]
    return [line, f"  {first_few(issues)}; see them with: ues skills lint"] if issues else [line]


def _trigger_lines(figures: dict[str, Any]) -> list[str]:
    skills, hits = figures["skills"], figures["hits"]
    judges = f", judged by {', '.join(figures['judges'])}" if figures["judges"] else ""
    accepted = f" ({figures['accepted']:,} accepted)" if figures["accepted"] else ""
    unverified = figures.get("notVerified", 0)
    counts = [f"{figures['passed']:,} passed", f"{figures['failed']:,} missed{accepted}"]
    if figures.get("flaky"):
        counts.append(f"{figures['flaky']:,} of them flaky")
    if unverified:
        counts.append(f"{unverified:,} not verified")
    if errors := figures["errors"] - unverified:
        counts.append(counted(errors, "error"))
    headline = f"triggers{judges}: {', '.join(counts)}"
    if unverified:  # rates over a part of the cases would mislead
        return [headline]
    if figures.get("carried"):
        headline += f"; {figures['carried']:,} carried from before an edit"
    lines = [
        headline,
        f"  recall {percent(figures['recall'])} ({hits:,} of {figures['includes']:,}), "
        f"precision {precision_text(figures)} ({fires_text(figures)})",
    ]
    misses = {name: skill["includes"] - skill["hits"] for name, skill in skills.items()}
    misfires = {name: skill["excludedFires"] for name, skill in skills.items()}
    lists = {
        "missed most": [
            f"{name} {misses[name]:,} of {skills[name]['includes']:,}" for name in _worst(misses)
        ],
        "misfired most": [f"{name} {misfires[name]:,}" for name in _worst(misfires)],
        "taken by another skill": [
            f"{s['prompts']:,} by {s['by']} from {s['from']}" for s in figures["steals"]
        ],
        "no prompt that should fire": figures["skillsWithoutCases"],
        "no near miss": figures["skillsWithoutNegatives"],
    }
    lines += [f"  {title}: {first_few(items)}" for title, items in lists.items() if items]
    if figures["includes"] > 1 and not hits + sum(misfires.values()) + figures["unlabelledFires"]:
        lines.append("  no skill fired for any prompt, so check the set-up before the descriptions")
    return lines


def _worst(counts: dict[str, int]) -> list[str]:
    return sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
