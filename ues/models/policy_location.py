"""Where the model policy lies. Apart from it, so that looking for the file imports no pydantic."""

import os
from pathlib import Path


def config_folder() -> Path:
    return Path(os.environ.get("OPENCODE_CONFIG_DIR") or "~/.config/opencode").expanduser()


def policy_file() -> Path:
    return config_folder().absolute() / ".ues" / "model-policy.json"
