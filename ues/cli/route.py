"""`ues route`."""

from pathlib import Path

import click

from ues.cli.output import FOLDER, emit, json_option, text_or_stdin
from ues.errors import UesError, counted
from ues.json_data import json_data
from ues.routing.route import Explanation, Route
from ues.routing.router import KINDS, MAX_SKILLS, Router
from ues.settings import Project
from ues.skills.catalog import Catalog


@click.command("route")
@click.argument("prompt")
@click.option(
    "--skills",
    "folders",
    type=FOLDER,
    multiple=True,
    help="A folder of skills. Default: the project's skills, else the bundled ones.",
)
@click.option(
    "--router", "kind", type=click.Choice(KINDS), help="The router to use. Default: lexical."
)
@click.option(
    "--model",
    help="The embedding model for --router semantic, or the chat model for --router model.",
)
@click.option(
    "--max-skills",
    type=click.IntRange(min=1),
    default=MAX_SKILLS,
    show_default=True,
    help="The most that fire.",
)
@click.option(
    "--explain", is_flag=True, help="Say why each of the ten best skills fired or did not."
)
@click.option(
    "--why", "asked", metavar="SKILL", multiple=True, help="Explain this skill, whatever its rank."
)
@json_option
def command(
    prompt: str,
    folders: tuple[Path, ...],
    kind: str | None,
    model: str | None,
    max_skills: int,
    explain: bool,
    asked: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show which skills PROMPT fires. With - as PROMPT, read it from standard input."""
    prompt = text_or_stdin(prompt)
    if not prompt.strip():
        raise UesError("the prompt is empty")
    project = Project.find()
    catalog = Catalog.find(project, *folders)
    if folders and not catalog.skills:
        raise UesError(f"no skill to route in {', '.join(map(str, folders))}: {catalog.describe()}")
    is_bundled = not catalog.all_skills
    router = Router.for_project(Catalog.bundled() if is_bundled else catalog, project, kind, model)
    names = [router.resolve(name) for name in asked]
    route = router.route(prompt, max_skills)
    if explain:
        names += [*route.skills, *(entry.name for entry in route.ranked)]
    explanations = [route.explain(name) for name in dict.fromkeys(names)]
    data = {
        "skills": route.skills,
        "ranked": json_data(route.ranked),
        "router": router.label,
        "synthetic": router.synthetic,
        "catalog": "bundled" if is_bundled else "project",
    }
    if explain or asked:
        data["explanations"] = json_data(explanations)
    emit(data, lambda: _describe(router, route, explanations, is_bundled), as_json=as_json)


def _describe(
    router: Router, route: Route, explanations: list[Explanation], is_bundled: bool
) -> str:
    judge = f"{router.label} (synthetic)" if router.synthetic else router.label
    among = counted(len(router.names), "bundled skill" if is_bundled else "skill")
    lines = [f"fires: {', '.join(route.skills) or 'nothing'}", f"judged by {judge}, among {among}"]
    if explanations:
        return "\n".join([*lines, "", *map(str, explanations)])
    table = [
        f"{'*' if entry.fired else ' '} {entry.score:5.2f}  {entry.name}"
        + ("  (close call)" if route.explain(entry.name).close else "")
        for entry in route.ranked
        if entry.score is not None
    ]
    return "\n".join([*lines, "", *table] if table else lines)
