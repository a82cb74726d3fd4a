"""`ues visual spec`."""

import json
from pathlib import Path

import click

from ues.cli.browser import allow_origin_option
from ues.cli.browser.environment import environment_options
from ues.cli.output import FILE, emit, json_option, print_to_stderr
from ues.documents import Document
from ues.errors import InputError, counted, seen_from
from ues.outputs import check_output, is_stream, json_kind, write_output
from ues.settings import Project
from ues.visual.environment import Environment
from ues.visual.spec import Viewport, VisualSpec, spec_errors

# A draft is there to be edited, so it is the user's as soon as it is written.
_DRAFT = json_kind("draft", lambda _: False)


@click.command("spec")
@click.argument("file", type=FILE, required=False)
@click.option("--from", "page", metavar="PAGE", help="Draft a spec from a URL or an HTML file.")
@click.option(
    "--width", type=click.IntRange(240, 7680), default=1440, help="Of a draft's viewport."
)
@click.option(
    "--height", type=click.IntRange(240, 4320), default=900, help="Of a draft's viewport."
)
@allow_origin_option
@json_option
@environment_options
def command(
    *,
    file: Path | None,
    page: str | None,
    origins: list[str],
    environment: Environment,
    as_json: bool,
    width: int,
    height: int,
) -> None:
    """Validate FILE and print it with its defaults. A draft goes into a new FILE, or is printed."""
    if page:
        if file:
            if file.is_file() and file.stat().st_size:
                raise InputError(file, "exists already, and a draft never replaces a spec")
            check_output(file, _DRAFT)
        folder = file.parent if file and not is_stream(file) else Path()
        draft = _draft(page, Viewport(width=width, height=height), origins, environment, folder)
        if not file:
            click.echo(draft)
            return
        write_output(file, f"{draft}\n", _DRAFT)
        if is_stream(file):
            return
    if not file:
        raise click.UsageError("give a FILE to validate, or --from PAGE to draft one")
    document = Document.load(file)
    errors = spec_errors(document)
    spec = None if errors else VisualSpec.of(document)
    data = spec and {"pixels": False} | spec.normalized().model_dump(mode="json", exclude_none=True)
    emit(
        {"valid": not errors, "errors": errors, "spec": data},
        lambda: f"valid: {counted(len(spec.elements), 'element')}" if spec else "\n".join(errors),
        as_json=as_json,
        holds=not errors,
    )


def _draft(
    page: str, viewport: Viewport, origins: list[str], environment: Environment, folder: Path
) -> str:
    """It keeps the flags' conditions, with their paths taken from `folder`."""
    from ues.browser.launch import chromium
    from ues.browser.settings import BrowserSettings
    from ues.browser.site import Site

    site = Site.of(page)
    settings = BrowserSettings.of(Project.find()).extended(origins).overridden_by(environment)
    with chromium(settings) as browser:
        from ues.browser.drafting import MAX_DRAFTED, draft_elements
        from ues.browser.session import open_page

        with open_page(browser, site, viewport, settings) as session:
            draft = draft_elements(session)
    if draft.left_out:
        left_out = counted(draft.left_out, "element")
        print_to_stderr("note", f"a draft takes {MAX_DRAFTED} elements, and left out {left_out}")
    screen = {"viewport": {"width": viewport.width, "height": viewport.height}}
    conditions = environment.resolved(Path.cwd()).model_dump(exclude_defaults=True)
    spec = ({"device": settings.device} if settings.device else screen) | conditions

    def as_json(value: object) -> str:
        return (
            seen_from(folder.resolve(), value).as_posix() if isinstance(value, Path) else str(value)
        )

    data = spec | {"elements": draft.elements}
    return json.dumps(data, indent=2, ensure_ascii=False, default=as_json)
