"""Recognises the files and blocks that UES installed.

Everything that install writes carries a digest of itself, so no list of files has to be kept or
trusted, and an edit shows in the edited file.
"""

import re
from typing import Literal

from ues.hashing import content_digest
from ues.ocskill import marks

MARK = "<!-- managed-by: opencode-agent-skill -->"
"""The Node tool's marker, kept so that each tool recognises the other's files."""
DIGEST_SLOT = "ues-digest:" + "0" * 16

Author = Literal["ours", "edited", "ocskill", "foreign"]

_DIGEST = re.compile(r"ues-digest:[0-9a-f]{16}")


class SkipFileError(Exception):
    """A file must stay as it is. The message says why."""


def signed(text: str, label: str) -> str:
    """Fill the `DIGEST_SLOT` of `text`. A copy under another `label` is the user's."""
    text = with_lf(text)
    unsigned = f"{label}\n{text}".encode(errors="surrogateescape")
    return text.replace(DIGEST_SLOT, f"ues-digest:{content_digest(unsigned)[:16]}", 1)


def author(text: str, label: str) -> Author:
    text = with_lf(text)
    if not _DIGEST.search(text):
        return "ocskill" if marks.MANAGED_BY.search(text) else "foreign"
    return "ours" if signed(_DIGEST.sub(DIGEST_SLOT, text, 1), label) == text else "edited"


def with_lf(text: str) -> str:
    """Git may change line ends on checkout, and that is no edit."""
    return text.replace("\r\n", "\n")
