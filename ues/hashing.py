"""SHA-256 digests, as hexadecimal text.

There are two policies for line ends. Evidence is hashed byte for byte. A file that people keep in
git is hashed with `line_ends=False`, since a checkout on Windows may change them.
"""

import json
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hashlib import _Hash

_CHUNK_BYTES = 1 << 20


def hasher(start: bytes = b"") -> "_Hash":
    """A hash to feed piece by piece."""
    import hashlib  # loads OpenSSL, which a lint can do without

    return hashlib.sha256(start)


def content_digest(content: bytes | str, *, line_ends: bool = True) -> str:
    """The digest of bytes, or of a text as UTF-8."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hasher(data if line_ends else without_crlf(data)).hexdigest()


def json_digest(data: object) -> str:
    """The digest of JSON data, whatever the order of its keys."""
    return content_digest(json.dumps(data, sort_keys=True))


def file_digest(file: str | os.PathLike[str], *, line_ends: bool = True) -> str:
    """What `content_digest` gives for a file's content, without holding the file in memory."""
    exact, normalised = hasher(), None if line_ends else hasher()
    with open(file, "rb", buffering=0) as stream:  # noqa: PTH123 - pathlib is most of the cost
        held = b""
        while chunk := stream.read(_CHUNK_BYTES):
            exact.update(chunk)
            if b"\0" in chunk:
                normalised = None
            if normalised:
                # A CR at the end of a chunk may be half of a CRLF.
                normalised.update((held + chunk).removesuffix(b"\r").replace(b"\r\n", b"\n"))
                held = b"\r" if chunk.endswith(b"\r") else b""
    if normalised:
        normalised.update(held)
    return (normalised or exact).hexdigest()


def without_crlf(content: bytes) -> bytes:
    """Undoes what git does to a text file on Windows. Like git, it takes a NUL for binary."""
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")
