"""`ues receipt`."""

from pathlib import Path

import click

from ues.agents.receipt import Receipt
from ues.agents.recording import read_recording
from ues.agents.registry import stream_readers
from ues.cli.output import FILE, emit, json_option


@click.command()
@click.argument("stream", type=FILE)
@click.option(
    "--agent",
    type=click.Choice(list(stream_readers()), case_sensitive=False),
    required=True,
    help="The client that printed the stream.",
)
@json_option
def command(stream: Path, agent: str, as_json: bool) -> None:
    """Say what the run in STREAM did and spent; - reads standard input.

    Exits 1 unless the run completed.
    """
    receipt = read_recording(stream, agent)
    holds = receipt.status == "completed"
    emit(receipt.model_dump(mode="json"), lambda: _describe(receipt), as_json=as_json, holds=holds)


def _describe(receipt: Receipt) -> str:
    tokens = "unavailable"
    if usage := receipt.usage:
        cached = usage.cached_input_tokens
        tokens = f"{usage.input_tokens:,} in{'' if cached is None else f' ({cached:,} cached)'}"
        tokens += f" + {usage.output_tokens:,} out = {usage.total_tokens:,}"
        if receipt.usage_gaps:
            tokens += f"; partial: {'; '.join(receipt.usage_gaps)}"
    cause = f" ({receipt.failure_class}): {receipt.error}" if receipt.error else ""
    rows = {
        "status": receipt.status + cause,
        "source": f"{receipt.agent}, {receipt.source}",
        "tokens": tokens,
        "tools": ", ".join(f"{name} x{calls}" for name, calls in receipt.tools.items()) or "none",
        "skills": ", ".join(receipt.skills_loaded) or "none",
    }
    text = "\n".join(f"{label:<8}{value}" for label, value in rows.items())
    # The names and the error come from the stream, and must not steer the terminal.
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)
