"""Hermes: one query with its approvals left on. It prints no events, only its answer."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from ues.agents.clients.client import Client, Launch, LaunchContext, user_folder, variables
from ues.agents.profile import Profile
from ues.documents import Document
from ues.files import read_text, write_atomically
from ues.text import encodable

# No delegation, scheduling, messaging, memory or browser.
_TOOLSETS = {"edit": "file", "shell": "terminal"}
_DENIED = ("*git push*", "*git merge *", "*git reset --hard*", "*git clean*", "* publish*")
_MODEL_KEYS = ("model", "providers", "custom_providers")
_DOTENV_LINE = re.compile(
    r"^(?:export )?(\w+_(?:API_KEY|BASE_URL))=['\"]?([^'\"\s]+)", re.MULTILINE
)


class Hermes(Client):
    allowed_flags = ()
    own_settings = ("max_turns",)
    needs_model = False

    @classmethod
    def check_profile(cls, profile: Profile) -> None:
        if profile.base_url and not profile.model:
            raise ValueError("base_url needs a model")
        if _TOOLSETS.keys().isdisjoint(profile.capabilities):
            raise ValueError("Hermes needs the capability edit or shell")

    def launch(self, context: LaunchContext) -> Launch:
        profile, home = self.profile, context.home / ".hermes"
        users = user_folder("HERMES_HOME", ".hermes")
        login_files = {}
        if profile.base_url:
            address = {"base_url": profile.base_url, "api_key": "${UES_API_KEY}"}
            config: dict[str, Any] = {
                "model": {"provider": "custom", "default": profile.model, **address}
            }
            env = {"UES_API_KEY": self.key_for_base_url()}
        else:
            config, env = _user_model(users)
            login_files = {home / "auth.json": users / "auth.json"}
        # With a path named, Hermes uses the scanner that is installed, and downloads none.
        scanner = shutil.which("tirith") or str(users / "bin" / "tirith")
        config |= {
            # No one is there to approve, so a command that needs it is denied.
            "approvals": {"mode": "manual", "timeout": 1, "deny": _DENIED},
            "security": {"allow_lazy_installs": False, "tirith_path": scanner},
            "model_catalog": {"enabled": False},
            # Hermes reads no prompt from stdin, and any user can see a command's arguments.
            "prefill_messages_file": "prompt.json",
        }
        messages = [{"role": "user", "content": encodable(context.request.prompt)}]
        write_atomically(home / "prompt.json", json.dumps(messages))
        write_atomically(home / "config.yaml", json.dumps(config, default=str))
        toolsets = [name for use, name in _TOOLSETS.items() if use in profile.capabilities]
        # Not `hermes -z`, which switches approvals off by itself.
        arguments = ["chat", "-q", "Do what the message above asks.", "-Q"]
        arguments += ["--toolsets", ",".join(toolsets), "--max-turns", str(profile.max_turns)]
        if profile.model:
            arguments += ["--model", profile.model]
        return Launch(
            arguments=[*arguments, *profile.args],
            env=env | {"HERMES_HOME": str(home)},
            stdin="",
            base_url=profile.base_url,
            programs=(Path(scanner),),
            login_files=login_files,
            sign_in=[config],
        )


def _user_model(folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings and variables that give the user's own model. Nothing else is carried over."""
    file = folder / "config.yaml"
    settings = (Document.load(file).data if file.is_file() and file.stat().st_size else None) or {}
    dotenv = read_text(folder / ".env") if (folder / ".env").is_file() else ""
    env = variables("*_API_KEY", "*_BASE_URL") | dict(_DOTENV_LINE.findall(dotenv))
    return {key: settings[key] for key in _MODEL_KEYS if key in settings}, env
