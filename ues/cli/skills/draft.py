"""`ues skills draft`."""

from dataclasses import dataclass
from pathlib import Path

import click

from ues.cli.output import emit, json_option
from ues.cli.skills.shared import agent_options, author_options, limit_options, skills_option
from ues.errors import counted, location
from ues.evals.authoring.assistant import Assistant
from ues.evals.authoring.drafting import DraftedCase, as_case_file, draft_cases, save_draft
from ues.evals.authoring.subject import Subject
from ues.evals.triggers.run_text import SYNTHETIC, printable
from ues.evals.verdicts.options import Limits
from ues.evals.verdicts.session import Spent
from ues.json_data import json_data


@dataclass(frozen=True, kw_only=True)
class DraftReport:
    schema_version: int = 1
    skill: str
    written_by: str
    synthetic: bool
    cases: list[DraftedCase]
    dropped: list[str]
    file: str | None
    spent: Spent


@click.command()
@click.argument("name", metavar="SKILL")
@agent_options
@click.option(
    "--count",
    metavar="N",
    type=click.IntRange(2, 100),
    default=20,
    help="How many cases; two in five are near misses. Default: 20.",
)
@click.option("--write", is_flag=True, help="Save the cases as a new file in evals/.")
@skills_option
@limit_options(runs_trials=False)
@json_option
def command(
    *,
    name: str,
    agent: str,
    model: str | None,
    fresh: bool,
    count: int,
    write: bool,
    folders: tuple[Path, ...],
    limits: Limits,
    as_json: bool,
) -> None:
    """Draft trigger cases for a skill: prompts that should fire it, and near misses.

    It asks the agent's model one question, through your own sign-in, and prints the cases.
    """
    options = author_options(agent, model, folders)
    subject = Subject.find(name, options)
    assistant = Assistant(options, agent, limits, fresh=fresh)
    near_misses = round(count * 0.4)
    existing = [case.prompt for case in subject.own_cases]
    draft = draft_cases(assistant, subject, existing, count - near_misses, near_misses)
    writer = assistant.label + (", synthetic" if assistant.is_synthetic else "")
    text = as_case_file(draft, subject, writer)
    file = save_draft(text, subject, options.project.root) if write and draft.cases else None
    spent = assistant.session.spent

    notes = [f"drafted {counted(len(draft.cases), 'case')}; spent: {spent}"]
    if draft.dropped:
        dropped = counted(len(draft.dropped), "prompt")
        notes.append(f"dropped {dropped} that only repeated a description or another prompt")
    if assistant.is_synthetic:
        notes.append(SYNTHETIC)
    if file:
        notes.append(f"wrote {location(file)}; read it, then run: ues skills test --agent {agent}")
    else:
        notes.append("nothing was written; run it again with --write to save these same cases")
    report = DraftReport(
        skill=subject.label,
        written_by=assistant.label,
        synthetic=assistant.is_synthetic,
        cases=draft.cases,
        dropped=draft.dropped,
        file=location(file) if file else None,
        spent=spent,
    )
    emit(
        json_data(report),
        lambda: printable(text + "".join(f"\n# {note}" for note in notes)),
        as_json=as_json,
        holds=bool(draft.cases),
    )
