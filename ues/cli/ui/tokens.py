"""`ues ui tokens`."""

from pathlib import Path
from typing import Any

import click

from ues.cli.output import FILE, emit, json_option
from ues.json_data import json_data
from ues.visual.tokens import DesignTokens


@click.command("tokens")
@click.argument("stylesheet", type=FILE)
@json_option
def command(stylesheet: Path, as_json: bool) -> None:
    """Extract variables, colours, spacing, radii, font sizes and shadows from STYLESHEET."""
    report = DesignTokens.load(stylesheet).report()
    emit(json_data(report), lambda: _describe(report.evidence["summary"]), as_json=as_json)


def _describe(summary: dict[str, Any]) -> str:
    lines = [f"{name}: {value}" for name, value in summary["variables"]]
    lists = {kind: values for kind, values in summary.items() if kind != "variables"}
    lines += [f"{kind}: {'; '.join(map(str, values)) or 'none'}" for kind, values in lists.items()]
    return "\n".join(lines)
