"""`ues skills lint`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.evals.triggers.accepted import Accepted
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.hosts import HOSTS, HostName
from ues.skills.lint import render
from ues.skills.lint.report import Report
from ues.skills.lint.run import lint, project_of
from ues.skills.options import LintOptions


@click.command()
@click.argument("folders", metavar="[DIR]...", nargs=-1, type=FILE)
@click.option("--bundled", is_flag=True, help="Lint the skills that ship with UES.")
@click.option(
    "--host", "hosts", multiple=True, type=click.Choice(list(HOSTS)), help="Only for this host."
)
@click.option("--fix", is_flag=True, help="Apply the fixes that need no judgement, in place.")
@click.option("--all", "show_all", is_flag=True, help="In text, show every finding.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "sarif", "github"]),
    help="SARIF is for code scanning; github prints annotations for a workflow.",
)
@json_option
def command(
    folders: tuple[Path, ...],
    bundled: bool,
    hosts: tuple[HostName, ...],
    fix: bool,
    show_all: bool,
    form: str | None,
    as_json: bool,
) -> None:
    """Find what would keep a skill from loading or firing.

    DIR is a repository, a folder of skills or one skill; by default, the project.
    """
    if bundled and folders:
        raise click.UsageError("give either DIR or --bundled")
    if bundled and fix:
        raise click.UsageError("--fix does not change the bundled skills")
    project = project_of(folders[0]) if folders else Project.find()
    if [folder.resolve() for folder in folders] == [project.root]:
        folders = ()  # so that the settings' `paths` apply
    options = LintOptions.of(project)
    accepted = Accepted.load(project)

    def run_lint() -> Report:
        catalog = Catalog.bundled() if bundled else Catalog.find(project, *folders)
        return lint(catalog, project, options._replace(hosts=hosts or options.hosts), may_fork=True)

    if fix:
        from ues.skills.lint import fixes

        # A skill.md that was named may be renamed.
        folders = tuple(f.parent if f.name.lower() == "skill.md" else f for f in folders)
    report = (fixes.fix(run_lint) if fix else run_lint()).accepting(accepted.has_finding)

    form = form or ("json" if as_json else "text")
    data = render.as_sarif(report, project) if form == "sarif" else render.as_json(report)
    emit(
        data,
        lambda: (
            render.as_annotations(report, project)
            if form == "github"
            else render.as_text(report, show_all=show_all)
        ),
        as_json=form in ("json", "sarif"),
        holds=report.valid,
    )
