"""Whether a file may be read into a prompt."""

import os
from pathlib import Path

from ues.errors import InputError
from ues.files import MEGABYTE, read_text
from ues.paths import resolve_for_model
from ues.redaction import holds_secret

MAX_FILE_BYTES = 2 * MEGABYTE


def read_for_prompt(root: Path, path: str | Path) -> str:
    """The text of a file under `root`, or an `InputError` that says why it may not be shown."""
    file, real = root / path, resolve_for_model(root, path, "repository")
    if not os.path.isfile(real):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        raise InputError(file, "is not a file")
    text = read_text(real, limit=MAX_FILE_BYTES)
    if "\0" in text:
        raise InputError(file, "is binary")
    if holds_secret(text):
        raise InputError(file, "holds a private key or a token")
    return text
