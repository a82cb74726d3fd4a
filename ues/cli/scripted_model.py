"""`ues scripted-model`."""

import json
import time
from pathlib import Path

import click

from ues.agents.scripted.request import ModelRequest
from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.cli.output import FILE, json_option
from ues.outputs import OutputKind, append_output, check_output

_REQUEST_LOG = OutputKind(
    "request log", ("", ".jsonl", ".json", ".log"), lambda _, log: log.startswith(b'{"protocol": ')
)


@click.command()
@click.argument("script", type=FILE)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
@click.option(
    "--record",
    type=FILE,
    help="Append each request's body to this file, as a line of JSON.",
)
@json_option
def command(script: Path, port: int, record: Path | None, as_json: bool) -> None:
    """Serve SCRIPT (JSON or YAML) as a model on loopback, until Ctrl-C.

    It speaks the APIs of OpenAI, Anthropic and Gemini.
    Every result that comes from it is marked synthetic.
    """

    def write(request: ModelRequest) -> None:
        line = json.dumps({"protocol": request.protocol, "body": request.body})
        if record:
            append_output(record, f"{line}\n".encode())

    if record and str(record) == "-":
        record = Path("/dev/stdout")
    if record:
        check_output(record, _REQUEST_LOG)
        append_output(record, b"")
    with ScriptedModel(Script.load(script), port=port, on_request=write) as model:
        # One line, so that a program that started us can read it while we run.
        address = json.dumps({"baseUrl": model.url, "synthetic": True})
        click.echo(address if as_json else f"Serving {script} at {model.url} (Ctrl-C ends it)")
        while True:
            time.sleep(3600)
