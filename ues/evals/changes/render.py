"""The changes against a base as text, as annotations, and as a comment on a pull request."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ues.errors import counted
from ues.evals.changes.comparison import ChangedCase, Changes, EditedSkill, Tally
from ues.evals.triggers.figures import not_verified
from ues.evals.triggers.run import Run, is_blocking
from ues.evals.triggers.run_text import SYNTHETIC, quoted, verdict_line
from ues.github import Annotator

NOTHING_TO_REPORT = "<!-- nothing to report -->"
"""Tells a CI job that the comment is not worth posting."""
_CASES_SHOWN = 10
_OTHERS = "cases that involve no edited skill"
_EDITS = {
    "added": "new",
    "removed": "removed",
    "description": "description edited",
    "body": "body edited, which no trigger depends on",
}


def as_text(changes: Changes, *, show_all: bool) -> str:
    lines = [_heading(changes)]
    for title, tally in _sections(changes):
        lines.append(f"{title}{_counts(tally)}")
        rows = _rows(tally)
        for word, change in rows if show_all else rows[:_CASES_SHOWN]:
            lines += [f"  {word:<4} {quoted(change.prompt)}", f"       {_story(word, change)}"]
        if not show_all and len(rows) > _CASES_SHOWN:
            lines.append(f"  and {len(rows) - _CASES_SHOWN:,} more; --all shows them")
        if isinstance(tally, EditedSkill) and tally.lacks_cases:
            lines.append(f"  {_no_cases(tally)}")
    if any(skill.not_compared for skill in changes.skills):
        lines.append(f"to run the cases that lack a verdict on {changes.base}, add --agent")
    return "\n".join(lines)


def as_annotations(run: Run, changes: Changes | None, project_root: Path) -> Iterator[str]:
    """What an edit did is shown on its description, since that line is in the pull request."""
    annotate = Annotator(project_root)
    for skill in changes.skills if changes else ():
        if not skill.file:
            continue
        file = Path(skill.file).absolute()
        if rows := _rows(skill):
            lines = (f"{w} {quoted(c.prompt)}: {_story(w, c)}" for w, c in rows[:_CASES_SHOWN])
            level, title = "warning" if skill.lost else "notice", skill.skill + _counts(skill)
            yield annotate(level, file, skill.line, title, "\n".join(lines))
        if skill.lacks_cases:
            yield annotate("warning", file, skill.line, "No trigger cases", _no_cases(skill))
    # One for each command: every case of a catalog is unverified after one edit.
    commands: set[str] = set()
    for planned, row in run.judged:
        if is_blocking(row) and (command := row.evidence.get("command")) not in commands:
            commands |= {command} if command else set()
            title = "Not verified" if command else f"{row.status.capitalize()}: {planned.case.id}"
            yield annotate("error", planned.case.file, planned.case.line(), title, row.message)


def as_markdown(run: Run, changes: Changes | None) -> str:
    from ues.evals.report.markdown import MAX_CHARS

    lines = [f"## Skills: {verdict_line(run)}", ""]
    if run.is_synthetic:
        lines += [f"**{SYNTHETIC}.**", ""]
    for command in dict.fromkeys(row.evidence["command"] for row in not_verified(run.results)):
        lines += ["Run this, and commit the verdicts:", "", f"    {' '.join(command.split())}", ""]
    if changes:
        lines += [_escaped(_heading(changes)), ""]
        lines += [line for each in _sections(changes) for line in _markdown_section(*each)]
    if failures := [row for _, row in run.explained[:_CASES_SHOWN]]:
        lines += ["**Failures**", ""]
        for row in failures:
            headline = row.message.partition("\n")[0]
            lines.append(f"- {_escaped(row.id)}: {_escaped(headline)}")
    if run.holds and not (changes and _sections(changes)):
        lines.append(NOTHING_TO_REPORT)
    whole = "\n".join(lines).strip()
    if len(whole) > MAX_CHARS:
        return whole[:MAX_CHARS].rpartition("\n")[0] + "\n\nThe rest is in the job's log."
    return whole


def _markdown_section(title: str, tally: Tally) -> Iterator[str]:
    yield from (f"**{_escaped(title)}**{_counts(tally)}", "")
    if isinstance(tally, EditedSkill) and tally.lacks_cases:
        yield from (_escaped(_no_cases(tally)), "")
    if rows := _rows(tally):
        yield from ("| | Prompt | What happened |", "| --- | --- | --- |")
        for word, change in rows[:_CASES_SHOWN]:
            yield f"| {word} | {_escaped(change.prompt)} | {_escaped(_story(word, change))} |"
        yield ""
    if len(rows) > _CASES_SHOWN:
        yield from (f"And {len(rows) - _CASES_SHOWN:,} more.", "")


def _escaped(text: str) -> str:
    from ues.evals.report.markdown import escaped_line

    return escaped_line(text)


def _heading(changes: Changes) -> str:
    edited = counted(len(changes.skills), "skill") if changes.skills else "no skill"
    return f"Against {changes.base} ({changes.commit[:7]}): {edited} edited"


def _sections(changes: Changes) -> list[tuple[str, Tally]]:
    skills = sorted(changes.skills, key=lambda skill: (-len(skill.lost), -len(skill.won)))
    sections: list[tuple[str, Tally]] = [(f"{s.skill} ({_EDITS[s.edit]})", s) for s in skills]
    return [*sections, (_OTHERS, changes.others)] if _rows(changes.others) else sections


def _counts(tally: Tally) -> str:
    parts = []
    if tally.won or tally.lost or tally.unchanged:
        parts.append(f"won {len(tally.won)}, lost {len(tally.lost)}, {tally.unchanged:,} unchanged")
    if tally.not_verified:
        parts.append(f"{tally.not_verified:,} not verified")
    if tally.not_compared:
        parts.append(f"{tally.not_compared:,} with no earlier verdict to compare")
    return f": {', '.join(parts)}" if parts else ""


def _rows(tally: Tally) -> Sequence[tuple[str, ChangedCase]]:
    return [*(("lost", each) for each in tally.lost), *(("won", each) for each in tally.won)]


def _story(word: str, change: ChangedCase) -> str:
    """Who has the prompt now, and who had it."""
    is_lost = word == "lost"
    loaded = change.after if is_lost else change.before
    missed, rivals = (
        ", ".join(change.missed),
        ", ".join(n for n in loaded if n not in change.wanted),
    )
    if missed and is_lost:
        story = f"{rivals} took it from {missed}" if rivals else f"{missed} no longer fires"
    elif missed:
        story = f"{missed} took it from {rivals}" if rivals else f"{missed} now fires"
    else:
        verb = "now fires, and should not" if is_lost else "no longer fires, as wanted"
        story = f"{', '.join(change.misfired)} {verb}"
    if change.flaky:
        story += " (only in some runs)" if is_lost else " (it was flaky before)"
    return f"{story}, in {change.agent}" if change.agent else story


def _no_cases(skill: EditedSkill) -> str:
    return (
        f"No case should fire {skill.skill}, so this edit is not tested. "
        f"To draft some: ues skills draft {skill.skill} --agent NAME"
    )
