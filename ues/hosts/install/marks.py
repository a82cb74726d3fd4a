"""How we know our own writing again.

All that we write carries a digest of itself. So no list of files has to be kept or trusted, and
an edit shows in the file that was edited.
"""

import re
from typing import Literal

from ues.hashing import content_digest

MARK = "<!-- managed-by: opencode-agent-skill -->"
"""The original's mark, kept so that each tool knows the other's files."""
DIGEST_SLOT = "ues-digest:" + "0" * 16

Author = Literal["ours", "edited", "original", "foreign"]

_DIGEST = re.compile(r"ues-digest:[0-9a-f]{16}")
_ORIGINAL = re.compile(r"managed-by: (?:@laivannha0202/)?opencode-agent-skill(?![\w-])")


class LeaveAlone(Exception):  # noqa: N818 - an outcome, not a fault
    """A file must stay as it is. The message says why."""


def signed(text: str, label: str) -> str:
    """Fill the `DIGEST_SLOT` of `text`. A copy under another `label` is the user's."""
    text = with_lf(text)
    unsigned = f"{label}\n{text}".encode(errors="surrogateescape")
    return text.replace(DIGEST_SLOT, f"ues-digest:{content_digest(unsigned)[:16]}", 1)


def author(text: str, label: str) -> Author:
    text = with_lf(text)
    if not _DIGEST.search(text):
        return "original" if _ORIGINAL.search(text) else "foreign"
    return "ours" if signed(_DIGEST.sub(DIGEST_SLOT, text, 1), label) == text else "edited"


def with_lf(text: str) -> str:
    """Git may change line ends on checkout, and that is no edit."""
    return text.replace("\r\n", "\n")
