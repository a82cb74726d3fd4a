"""The flags that say under which conditions a page is opened."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ues.cli.output import FILE
from ues.documents import Document
from ues.visual.environment import Environment

_OPTIONS = (
    click.option("--storage-state", type=FILE, help="A login that Playwright saved."),
    click.option("--clock", metavar="TIME", help="Fix the date, as 2030-01-31T09:00:00Z."),
    click.option("--mocks", type=FILE, help="A JSON or YAML list of mocked requests."),
    click.option(
        "--color-scheme",
        type=click.Choice(["light", "dark"]),
        help="The scheme that the page is told to prefer.",
    ),
    click.option("--device", metavar="NAME", help="One of Playwright's, such as 'Pixel 7'."),
    click.option("--locale", metavar="TAG", help="Such as de-DE."),
    click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin."),
    click.option(
        "--background-request",
        "background_requests",
        multiple=True,
        metavar="PATTERN",
        help="Never wait for this address, such as '/api/poll*'. Repeatable.",
    ),
    click.option(
        "--serve", "server", metavar="COMMAND", help="Run this if the URL does not answer."
    ),
)
trace_option = click.option(
    "--trace", is_flag=True, default=None, help="Keep a Playwright trace of a failure."
)


def environment_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes them to the command as one `environment`."""

    @wraps(command)
    def with_environment(**arguments: Any) -> None:
        flags = {name: arguments.pop(name, None) for name in Environment.model_fields}
        given = {name: value for name, value in flags.items() if value not in (None, ())}
        if file := given.get("mocks"):
            listed = Document.load(file)
            data = listed.data if isinstance(listed.data, dict) else {"mocks": listed.data}
            given["mocks"] = Document(file, data).validate(Environment).resolved(file.parent).mocks
        command(environment=Document(Path("the flags"), given).validate(Environment), **arguments)

    for option in reversed(_OPTIONS):
        with_environment = option(with_environment)
    return with_environment
