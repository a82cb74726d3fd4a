"""`ues browser inspect`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ues.browser.evidence import DEFAULT_LIMIT, DEFAULT_MAX_ELEMENTS, screenshot_file
from ues.browser.launch import chromium, require_playwright
from ues.browser.settings import MAX_TIMEOUT_MS, BrowserSettings
from ues.browser.site import Site
from ues.cli.browser import allow_origin_option
from ues.cli.browser.environment import environment_options
from ues.cli.output import FILE, emit, json_option, root_argument
from ues.files import CACHE_FOLDER
from ues.outputs import check_output, write_output
from ues.settings import Project
from ues.visual.environment import Environment
from ues.visual.outputs import ANY_IMAGE, IMAGE
from ues.visual.png import stamped
from ues.visual.spec import Viewport


@click.command("inspect", context_settings={"show_default": True})
@click.argument("url")
@root_argument
@click.option("--selector", help="List what this CSS selector matches.")
@click.option("--target", help="List only elements whose words contain this.")
@click.option("--layout", is_flag=True, help="List every visible box in full, for `ui layout`.")
@click.option("--with-text", is_flag=True, help="Also list blocks of running text.")
@click.option(
    "--screenshot",
    "chosen",
    type=FILE,
    help="A .png file inside DIR. By default one under .ues-cache/browser-v1/.",
)
@click.option(
    "--viewport-only",
    is_flag=True,
    help="Capture only the viewport, and not the page down to 20,000 px.",
)
@click.option(
    "--width",
    type=click.IntRange(240, 7680),
    default=1440,
    show_default=True,
    help="Of the viewport.",
)
@click.option(
    "--height",
    type=click.IntRange(240, 4320),
    default=900,
    show_default=True,
    help="Of the viewport.",
)
@click.option(
    "--max-elements",
    type=click.IntRange(1, 250),
    default=DEFAULT_MAX_ELEMENTS,
    show_default=True,
    help="How many to measure.",
)
@click.option(
    "--limit", type=click.IntRange(1, 100), default=DEFAULT_LIMIT, help="How many to show."
)
@click.option("--full", is_flag=True, help="Show all that were measured, with text and style.")
@click.option(
    "--timeout-ms",
    type=click.IntRange(1, MAX_TIMEOUT_MS),
    help="The limit on each wait for the page. Default: 30000.",
)
@click.option("--wait-ms", type=click.IntRange(0, 15_000), default=0, help="A pause after loading.")
@allow_origin_option
@json_option
@environment_options
def command(
    *,
    url: str,
    root: Path,
    chosen: Path | None,
    viewport_only: bool,
    width: int,
    height: int,
    limit: int,
    full: bool,
    timeout_ms: int | None,
    wait_ms: int,
    origins: list[str],
    environment: Environment,
    as_json: bool,
    **sought: Any,
) -> None:
    """Open URL, or an HTML file, and list its controls, links, images and headings."""
    require_playwright()
    from ues.browser.inspection import inspect_page, screenshot
    from ues.browser.session import open_page

    root, site = root.resolve(), Site.of(url)
    file = screenshot_file(root, url, chosen)
    kind = ANY_IMAGE if file.is_relative_to(root / CACHE_FOLDER) else IMAGE
    check_output(file, kind)
    settings = BrowserSettings.of(Project.find(root)).extended(origins, timeout_ms)
    settings = settings.overridden_by(environment)
    viewport = Viewport(width=width, height=height)
    with chromium(settings) as browser, open_page(browser, site, viewport, settings) as session:
        if wait_ms:
            session.settler.let_time_pass(wait_ms)
        inspection = inspect_page(session, **sought)
        write_output(file, stamped(screenshot(session, viewport_only=viewport_only)), kind)
    inspection = replace(inspection, screenshot=file.relative_to(root).as_posix())
    data = inspection.report(limit=limit, full=full or sought["layout"]).model_dump(mode="json")
    emit(data, lambda: inspection.for_prompt(limit=limit), as_json=as_json)
