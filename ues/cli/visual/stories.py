"""`ues visual stories`."""

from pathlib import Path
from typing import Any

import click

from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.browser.storybook import Story, stories_of
from ues.browser.visual import Visual
from ues.cli.browser import allow_origin_option
from ues.cli.browser.environment import environment_options, trace_option
from ues.cli.output import FOLDER, emit, json_option
from ues.errors import UesError, counted
from ues.settings import Project
from ues.visual.baselines import Baselines
from ues.visual.environment import Environment


@click.command("stories", context_settings={"show_default": True})
@click.argument("build", type=FOLDER)
@click.option("--include", multiple=True, metavar="PATTERN", help="Only these ids or tags.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Not these ids or tags.")
@click.option("--mask", "masks", multiple=True, metavar="CSS", help="Leave this out of the pixels.")
@click.option(
    "--width",
    type=click.IntRange(240, 7680),
    default=1280,
    show_default=True,
    help="Of the viewport.",
)
@click.option(
    "--height",
    type=click.IntRange(240, 4320),
    default=720,
    show_default=True,
    help="Of the viewport.",
)
@click.option("--ues-update", "update", is_flag=True, help="Write the baselines.")
@allow_origin_option
@trace_option
@json_option
@environment_options
def command(
    *,
    build: Path,
    include: list[str],
    exclude: list[str],
    masks: list[str],
    width: int,
    height: int,
    update: bool,
    origins: list[str],
    environment: Environment,
    as_json: bool,
) -> None:
    """Check that each story in BUILD, made by `storybook build`, renders and looks as accepted."""
    stories, project = stories_of(build, include, exclude), Project.find()
    settings = BrowserSettings.of(project).extended(origins)
    options = {"viewport": (width, height), "masks": masks, **environment.given()}
    lines: list[str] = []

    def check(story: Story) -> dict[str, Any]:
        baselines = Baselines(project, story.owner(project, (width, height), environment), update)
        try:
            verification = Visual(baselines, lambda: browser, settings).check_story(
                story, **options
            )
        except UesError as error:
            lines.append(f"{story.id}: ERROR: {error}")
            return {"id": story.id, "verdict": "ERROR", "error": str(error)}
        verification.write_images(baselines.failure_stem)
        if not verification.passed or baselines.written or verification.notes:
            lines.append(f"{story.id}: {verification.describe()}")
        return {"id": story.id, **verification.report().model_dump(mode="json")}

    with chromium(settings) as browser:
        results = [check(story) for story in stories]
    passed = sum(result["verdict"] == "PASS" for result in results)
    verdict = "PASS" if passed == len(results) else "FAIL"
    lines.append(f"{verdict}: {passed} of {counted(len(results), 'story', 'stories')} passed")
    data = {"schemaVersion": 1, "kind": "visual-stories", "verdict": verdict, "stories": results}
    emit(data, lambda: "\n".join(lines), as_json=as_json, holds=verdict == "PASS")
