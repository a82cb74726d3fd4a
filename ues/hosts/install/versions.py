"""Which agent clients are on the PATH."""

import os
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

from ues.agents.clients.client import isolated_environment
from ues.errors import UesError
from ues.process import LaunchError, run_process

_TIMEOUT_SECONDS = 20


def client_version(client: str) -> str | None:
    """None if it is not there, or does not say."""
    executable = shutil.which(client)
    return _ask_version(executable) if executable else None


def opencode_major() -> int | None:
    if given := os.environ.get("UES_OPENCODE_MAJOR", "").strip():
        if not re.fullmatch("[1-9]", given):
            raise UesError(f"UES_OPENCODE_MAJOR should be 1 or 2, not {given!r:.40}")
        return int(given)
    version = client_version("opencode")
    return max(int(version.partition(".")[0]), 1) if version else None


@cache
def _ask_version(executable: str) -> str | None:
    # Even for --version, a client makes folders in its home.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home = Path(scratch, "home")
        home.mkdir()
        env = isolated_environment(home, {"OPENCODE_DISABLE_MODELS_FETCH": "1"})
        try:
            command = [executable, "--version"]
            done = run_process(command, cwd=home, env=env, timeout=_TIMEOUT_SECONDS)
        except LaunchError:
            return None
    found = re.search(r"\d+\.\d+\.\d+", done.stdout.text)
    return found[0] if found and done.exit_code == 0 else None
