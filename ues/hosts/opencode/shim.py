"""The JavaScript file that OpenCode loads as a plugin."""

import json
import sys
from pathlib import Path

from ues.files import read_text

FILE = "plugins/ues-router.js"
"""Under OpenCode's config folder, or a project's `.opencode/`. One file serves both versions."""

_TEMPLATE = Path(__file__).with_name("shim.js")
_COMMAND_SLOT = '["python3"]'
# -P keeps the user's project off the import path, where it could stand in for a library.
ARGUMENTS = ("-P", "-m", "ues.hosts.opencode.server")


def source(python: str | Path = sys.executable) -> str:
    """`python` is an interpreter that has UES; it is not resolved, as that would leave a venv."""
    command = json.dumps([str(python), *ARGUMENTS])
    return read_text(_TEMPLATE).replace(_COMMAND_SLOT, command, 1)
