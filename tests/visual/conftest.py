import json
import struct
import zlib

import pytest


@pytest.fixture(scope="session")
def make_png():
    """A PNG file from scanlines that are already filtered."""

    def make(width, height, scanlines, *, depth=8, colour=2, extra=None):
        chunks = {
            b"IHDR": struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0),
            **(extra or {}),
            b"IDAT": zlib.compress(scanlines, 1),
            b"IEND": b"",
        }
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
            for kind, body in chunks.items()
        )

    return make


@pytest.fixture
def write(tmp_path):
    """Write JSON, text or bytes into `tmp_path`."""

    def put(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return put
