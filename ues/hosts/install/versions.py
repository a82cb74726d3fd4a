"""Which agent clients are on the PATH."""

import os
import re
import shutil

from ues.errors import UesError


def client_version(client: str) -> str | None:
    """None if it is not there, or does not say."""
    if not (executable := shutil.which(client)):
        return None
    from ues.agents.clients.client import program_version

    return program_version(executable)


def opencode_major() -> int | None:
    if given := os.environ.get("UES_OPENCODE_MAJOR", "").strip():
        if not re.fullmatch("[1-9]", given):
            raise UesError(f"UES_OPENCODE_MAJOR should be 1 or 2, not {given!r:.40}")
        return int(given)
    version = client_version("opencode")
    return max(int(version.partition(".")[0]), 1) if version else None
