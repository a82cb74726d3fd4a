"""`ues visual verify`."""

from pathlib import Path

import click

from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.browser.site import Site
from ues.browser.spec_pixels import spec_owner
from ues.browser.visual import Visual
from ues.cli.browser import allow_origin_option
from ues.cli.browser.environment import environment_options, trace_option
from ues.cli.output import FILE, FOLDER, emit, json_option
from ues.settings import Project
from ues.visual.baselines import Baselines
from ues.visual.environment import Environment
from ues.visual.spec import Responsive, VisualSpec


@click.command("verify")
@click.argument("spec_file", type=FILE, metavar="SPEC")
@click.argument("page")
@click.option("--baseline", type=FILE, help="The expected PNG, in place of the kept baseline.")
@click.option("--reference", metavar="PAGE", help="A page whose pixels are the expected ones.")
@click.option("--no-pixels", is_flag=True, help="Leave the pixel layer out.")
@click.option("--responsive", is_flag=True, help="Also check the layout at four screen sizes.")
@click.option("--ues-update", "update", is_flag=True, help="Write the baselines.")
@click.option("--root", type=FOLDER, help="What an HTML file may read; by default its own folder.")
@allow_origin_option
@trace_option
@json_option
@environment_options
def command(
    *,
    spec_file: Path,
    page: str,
    baseline: Path | None,
    reference: str | None,
    no_pixels: bool,
    responsive: bool,
    update: bool,
    root: Path | None,
    origins: list[str],
    environment: Environment,
    as_json: bool,
) -> None:
    """Check PAGE, a URL or an HTML file, against SPEC."""
    spec = VisualSpec.load(spec_file)
    if no_pixels:
        spec = spec.model_copy(update={"pixels": None})
    if responsive and not spec.responsive:
        spec = spec.model_copy(update={"responsive": Responsive()})
    project, site = Project.find(), Site.of(page, root=root)
    expected = Site.of(reference, root=root) if reference else None
    baselines = Baselines(project, spec_owner(project, spec, site, environment), update)
    settings = BrowserSettings.of(project).extended(origins)
    with chromium(settings) as browser:
        visual = Visual(baselines, lambda: browser, settings)
        verification = visual.check(
            spec, site, reference=expected, baseline=baseline, **environment.given()
        )
    verification.write_images(baselines.failure_stem)
    data = verification.report().model_dump(mode="json")
    emit(data, verification.describe, as_json=as_json, holds=verification.passed)
