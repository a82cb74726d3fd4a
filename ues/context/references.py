"""How a stored record is named, and how such names are found in text and in open work."""

import re
from pathlib import Path

from ues.errors import UesError
from ues.files import WORK_FOLDER, read_bytes
from ues.walking import walk

PREFIX = "evidence:sha256:"

_REFERENCE = re.compile(r"(?:(?:evidence:)?sha256:)?([0-9a-f]{64})", re.IGNORECASE)


def digest_of(ref: str) -> str:
    """The lower-case hash in `evidence:sha256:HEX`, `sha256:HEX` or bare hex."""
    match = _REFERENCE.fullmatch(ref.strip())
    if not match:
        raise UesError(f"{ref!r:.100} is not an evidence reference: write {PREFIX}<64 hex digits>")
    return match[1].lower()


def references_in(text: str) -> list[str]:
    """Every reference in `text`, in any of its spellings, once and in order."""
    return list(dict.fromkeys(PREFIX + digest.lower() for digest in _REFERENCE.findall(text)))


def cited_by_work(root: Path) -> set[str]:
    """The references in the files of the project's work items, less drafts, which come and go."""
    folder = root / WORK_FOLDER
    # Unlike a glob, a walk fails on a folder that it cannot read, whose records `gc` would delete.
    files = (folder / name for name, _ in walk(folder, skip=())) if folder.is_dir() else ()
    return {
        ref
        for file in files
        if file.is_file() and not file.match(".*.tmp")
        for ref in references_in(read_bytes(file).decode("latin-1"))
    }
