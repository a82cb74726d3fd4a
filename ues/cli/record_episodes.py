"""`ues record-episodes`."""

from pathlib import Path

import click

from ues.cli.output import FILE, emit, json_option
from ues.evals.episodes.recorder import record_episodes


@click.command()
@click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)
@json_option
def command(files: tuple[Path, ...], as_json: bool) -> None:
    """Run the tool calls of context episodes, and write what they print as their recordings.

    It runs the commands in each FILE, so give it only files that you trust.
    """
    recorded = [
        {
            "id": episode.id,
            "recording": str(file.parent / episode.recording),
            "toolCalls": sum(len(attempt.outputs) for attempt in recording.attempts),
        }
        for file in files
        for episode, recording in record_episodes(file)
    ]
    lines = (f"{row['id']}: wrote {row['recording']}" for row in recorded)
    emit({"recorded": recorded}, lambda: "\n".join(lines), as_json=as_json)
