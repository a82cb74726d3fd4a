"""Locates the model policy. A separate module, so that finding the file imports no pydantic."""

import os
from pathlib import Path

from ues.errors import UesError


def config_folder() -> Path:
    """OpenCode's configuration folder, which also holds the user's UES settings."""
    usual = folder_from("XDG_CONFIG_HOME", "~/.config") / "opencode"
    return folder_from("OPENCODE_CONFIG_DIR", usual)


def folder_from(variable: str, default: str | Path) -> Path:
    folder = Path(os.environ.get(variable) or default)
    try:
        return folder.expanduser().absolute()
    except RuntimeError as error:
        raise UesError(f"{variable}: no home folder is known for {folder.parts[0]}") from error


def policy_file() -> Path:
    return config_folder() / ".ues" / "model-policy.json"
