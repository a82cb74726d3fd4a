"""`ues skills improve`."""

from dataclasses import dataclass
from pathlib import Path

import click

from ues.cli.output import emit, json_option
from ues.cli.skills.shared import (
    TerminalProgress,
    agent_options,
    author_options,
    limit_options,
    skills_option,
    yes_option,
)
from ues.errors import location
from ues.evals.authoring.assistant import Assistant
from ues.evals.authoring.descriptions import description_diff, write_description
from ues.evals.authoring.improving import Comparison, Improvement, improve
from ues.evals.authoring.subject import Subject
from ues.evals.triggers.run_text import SYNTHETIC, printable, quoted
from ues.evals.verdicts.options import Limits
from ues.evals.verdicts.session import Spent
from ues.json_data import json_data

DEFAULT_MAX_TRIALS = 400
_PROMPTS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class ImproveReport:
    schema_version: int = 1
    skill: str
    judged_by: str
    synthetic: bool
    result: Improvement
    diff: str | None
    written: bool
    spent: Spent


@click.command()
@click.argument("name", metavar="SKILL")
@agent_options
@click.option("--write", is_flag=True, help="Apply the description, if it is proved better.")
@skills_option
@limit_options(max_trials=DEFAULT_MAX_TRIALS)
@yes_option
@json_option
def command(
    *,
    name: str,
    agent: str,
    model: str | None,
    fresh: bool,
    write: bool,
    folders: tuple[Path, ...],
    limits: Limits,
    yes: bool,
    as_json: bool,
) -> None:
    """Propose a better description, and prove it in the real client.

    The best proposal is judged on held-out cases and on the neighbouring skills' cases. A diff is
    shown only if its gain is beyond noise.
    """
    options = author_options(agent, model, folders)
    subject = Subject.find(name, options)
    assistant = Assistant(options, agent, limits, fresh=fresh)
    result = improve(subject, assistant, TerminalProgress(confirm=not yes))
    skill, diff = subject.skill, None
    if result.description:
        diff = description_diff(skill, result.description, Path(location(skill.file)).as_posix())
        if write:
            write_description(skill, result.description)
    report = ImproveReport(
        skill=subject.label,
        judged_by=assistant.label,
        synthetic=assistant.is_synthetic,
        result=result,
        diff=diff,
        written=write and diff is not None,
        spent=assistant.session.spent,
    )
    emit(
        json_data(report),
        lambda: printable(_text(report, agent)),
        as_json=as_json,
        holds=result.status != "stopped",
    )


def _text(report: ImproveReport, agent: str) -> str:
    result = report.result
    lines = [report.diff.replace("\r", "")] if report.diff else []
    if report.diff and result.diagnosis:
        lines.append(f"the model's diagnosis: {result.diagnosis}")
    for title, comparison in (("held out", result.held_out), ("neighbours", result.neighbours)):
        lines += _comparison(title, comparison) if comparison else []
    lines.append(f"judged by {report.judged_by}; spent: {report.spent}")
    if report.synthetic:
        lines.append(SYNTHETIC)
    lines.append(f"{result.status.replace('-', ' ').upper()}: {result.reason}")
    if report.written:
        lines.append(f"applied; now record the verdicts: ues skills test --agent {agent}")
    elif report.diff:
        lines.append("nothing was written; run it again with --write, which costs nothing more")
    elif result.status == "stopped":
        lines.append("finished trials are kept, and the same command continues from there")
    return "\n".join(lines)


def _comparison(title: str, comparison: Comparison) -> list[str]:
    if not comparison.cases:
        return [f"{title}: no cases, so not checked"]
    passed = f"{comparison.passed_before} -> {comparison.passed_after}"
    line = f"{title}: {passed} of {comparison.cases} pass"
    if comparison.model_written:
        line += f" ({comparison.model_written} of the cases were drafted by the model just now)"
    changes = (("won ", comparison.won), ("lost", comparison.lost))
    return [
        line,
        *(f"  {word} {quoted(p)}" for word, all_ in changes for p in all_[:_PROMPTS_SHOWN]),
    ]
