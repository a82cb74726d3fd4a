"""GitHub's workflow commands, which show a message on a line of a pull request."""

import re
from pathlib import Path

from ues.git import repository_root
from ues.paths import Shortener


class Annotator:
    def __init__(self, project_root: Path) -> None:
        self.path = Shortener(repository_root(project_root)).always
        """Code hosts want paths from the repository's root, which may lie above the project's."""

    def __call__(self, level: str, file: Path, line: int | None, title: str, message: str) -> str:
        """`level` is `error`, `warning` or `notice`."""
        place = f"file={_property(self.path(file))},line={line or 1}"
        return f"::{level} {place},title={_property(title)}::{_data(message)}"


def as_plain_log(text: str) -> str:
    """Users' text for a job's log, where no line of it may be taken for a workflow command."""
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", text).replace("##[", "## [")


def _data(text: str) -> str:
    """A line break in a user's text would start a workflow command of its own."""
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
