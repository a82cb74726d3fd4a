"""What `ues skills test` prints for a person."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ues.errors import counted, location
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.figures import digest, not_verified, percent, precision_text, worst_first
from ues.evals.triggers.run import SHOWN_OF_MANY, Run, is_blocking
from ues.evals.verdicts.options import VERDICT_FILE
from ues.text import cut_end

SKILLS_SHOWN = 10
SYNTHETIC = "SYNTHETIC: a scripted model answered, so this measures no real model"


def run_text(run: Run, command: str, *, changes: str = "", recording: Sequence[str] = ()) -> str:
    """`command` repeats this run. What needs the author's action comes first."""
    closing = digest(run.results, update_command=f"{command} --update") + run.updates
    failures = sum(map(is_blocking, run.results)) - len(not_verified(run.results))
    if failures > len(run.explained):
        closing.append(f"to see every failure: {command} --all (and --only SKILL for one skill)")
    closing += recording
    if run.is_synthetic:
        closing.append(SYNTHETIC)
    blocks = [
        _not_verified(run),
        _hints(run),
        "\n".join(run.notes),
        *_failures(run),
        _table(run),
        changes,
        "\n".join([*closing, verdict_line(run)]),
    ]
    return printable("\n\n".join(filter(None, blocks)))


def verdict_line(run: Run) -> str:
    unverified = len(not_verified(run.results))
    failures = sum(map(is_blocking, run.results)) - unverified
    cases = counted(len(run.results), "case")
    if all(row.kind == "lint" for row in run.results):
        cases += ", of lint alone"
    elif run.is_synthetic:
        cases += " (synthetic)"
    if failures:
        others = f", and {unverified:,} not verified" if unverified else ""
        return f"FAILED: {failures:,} of {cases}{others}"
    if unverified:
        return f"NOT VERIFIED: {unverified:,} of {cases}"
    if any(row.accepted for row in run.results):
        return f"OK: nothing new fails in {cases}"
    return f"OK: passed {cases}"


def printable(text: str) -> str:
    """A control character in a user's file must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def quoted(prompt: str, limit: int = 100) -> str:
    from ues.redaction import redact

    return json.dumps(cut_end(redact(prompt), limit), ensure_ascii=False)


def _not_verified(run: Run) -> str:
    if not (rows := [row for row in not_verified(run.results) if row.kind != "recall"]):
        return ""
    reasons = Counter(row.evidence["notVerified"] for row in rows).most_common(SHOWN_OF_MANY)
    lines = [f"NOT VERIFIED: {counted(len(rows), 'trigger case')}. Only a real client can judge."]
    lines += [f"  {count:,}: {reason}" for reason, count in reasons]
    lines += [f"Run: {command}" for command in dict.fromkeys(r.evidence["command"] for r in rows)]
    lines.append(
        "It uses your own sign-in, and runs only what is needed. Then commit "
        f"{VERDICT_FILE.as_posix()}, which CI replays with no key."
    )
    return "\n".join(lines)


def _hints(run: Run) -> str:
    cases = {
        (case.file, case.entry.id): case
        for planned, row in run.judged
        if row.evidence.get("hint") and isinstance(case := planned.case, TriggerCase)
    }
    if not cases:
        return ""
    shown = list(cases.values())[: None if run.explain_all else SHOWN_OF_MANY]
    lines = ["Offline hints, from word matching. They are not verdicts, and most are false alarms:"]
    for case in shown:
        lines.append(f"  {location(case.file, case.line())} {quoted(case.prompt)}")
        lines += [f"    {line}" for line in case.hint().splitlines()]
    if len(cases) > len(shown):
        lines.append(f"  {len(cases) - len(shown):,} more; --all shows them")
    return "\n".join(lines)


def _failures(run: Run) -> Iterator[str]:
    for planned, row in run.explained:
        case = planned.case
        status = "FLAKY" if row.evidence.get("flaky") else row.status.upper()
        title = f"{status} {location(case.file, case.line())}, case {case.id}"
        yield f"{title}\n{row.message}".replace("\n", "\n  ")


def _table(run: Run) -> str:
    """A row for each skill that has cases, the worst first."""
    figures = run.figures
    if not figures or figures.get("notVerified"):
        return ""
    skills = figures["skills"]
    names = worst_first(skills)
    shown = names if run.explain_all else names[:SKILLS_SHOWN]
    if not shown:
        return ""
    from tabulate import tabulate

    top_rival: dict[str, str] = {}
    for steal in figures["steals"]:
        top_rival.setdefault(steal["from"], f"{steal['by']} ({steal['prompts']})")
    rows = [
        (
            name,
            f"{skills[name]['hits']}/{skills[name]['includes']}",
            percent(skills[name]["recall"]),
            skills[name]["excludedFires"],
            precision_text(skills[name]),
            top_rival.get(name, ""),
        )
        for name in shown
    ]
    headers = ("skill", "fired", "recall", "misfired", "precision", "loses most to")
    aligned = ("left", "right", "right", "right", "right", "left")
    table = tabulate(rows, headers, colalign=aligned, disable_numparse=True)
    more = len(names) - len(shown)
    return f"{table}\n{counted(more, 'more skill')}; --all shows them" if more else table
