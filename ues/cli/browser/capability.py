"""`ues browser capability`."""

from pathlib import Path
from typing import Any

import click

from ues.browser.capability import capability
from ues.cli.output import emit, json_option, root_argument


@click.command("capability")
@root_argument
@json_option
def command(root: Path, as_json: bool) -> None:
    """Start a browser to see that it works, and look at the project's own tooling."""
    found = capability(root)
    emit(found, lambda: _describe(found), as_json=as_json)


def _describe(found: dict[str, Any]) -> str:
    browser = found["browser"]
    lines = [f"browser: {browser['reason'] or 'Chromium ' + browser['version']}"]
    for tool in ("playwright", "storybook"):
        signs = ", ".join(sign for sign, present in found[tool].items() if present)
        lines.append(f"{tool} in the project: {signs or 'none'}")
    return "\n".join(lines)
