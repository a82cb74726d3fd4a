"""Hermes as an agent: one query, in a home of its own, with its approvals left on."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ues.agents.agent import AgentRun, RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.clients.client import share_sign_in, user_folder, variables
from ues.agents.events import OnEvent
from ues.agents.profile import Profile
from ues.documents import Document
from ues.files import read_text
from ues.workflow.settings import HermesSettings

MAX_PROMPT_BYTES = 100_000
"""Hermes takes its prompt as one argument, and Linux allows an argument 128 KB."""

RULES = (
    "You are a sidecar of UES, which owns the plan, its state and its verification. Stay in the "
    "scope of what follows, and do not delegate. Do not merge, push, publish or deploy, run no "
    "destructive git command, and change nothing under .ues-work/. Run the checks before you "
    "answer: UES runs them again, and only that counts."
)
# No delegation, scheduling, messaging, memory or browser.
_TOOLSETS = "file,terminal"
_DENIED = ("*git push*", "*git merge *", "*git reset --hard*", "*git clean*", "* publish*")
_MODEL_KEYS = ("model", "providers", "custom_providers")
_SIGN_IN = ("*_API_KEY", "*_BASE_URL")
_DOTENV_LINE = re.compile(
    r"^(?:export )?(\w+_(?:API_KEY|BASE_URL))=['\"]?([^'\"\s]+)", re.MULTILINE
)


def bounded(prompt: str) -> str:
    """Under the rules, and cut in the middle if it must be: the task and the failure come first."""
    data = f"{RULES}\n\n{prompt}".replace("\0", "").encode(errors="replace")
    if len(data) > MAX_PROMPT_BYTES:
        gap, tail = b"\n[cut to fit; PLAN.json has the rest]\n", MAX_PROMPT_BYTES // 4
        data = data[: MAX_PROMPT_BYTES - tail - len(gap)] + gap + data[-tail:]
    return data.decode(errors="ignore")


class HermesAgent:
    def __init__(self, executable: str, settings: HermesSettings) -> None:
        self._settings = settings
        self.profile = Profile(
            client="command",
            executable=executable,
            model=settings.model,
            base_url=settings.base_url,
            api_key_env=settings.api_key_env,
            timeout_seconds=settings.timeout_seconds,
            synthetic=settings.synthetic,
        )

    def run(
        self,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> AgentRun:
        settings = self._settings
        # Not `hermes -z`, which switches approvals off by itself.
        arguments = ["chat", "-q", bounded(request.prompt), "-Q", "--toolsets", _TOOLSETS]
        arguments += ["--max-turns", str(settings.max_turns)]
        arguments += ["--model", settings.model] if settings.model else []
        with tempfile.TemporaryDirectory(prefix="ues-", ignore_cleanup_errors=True) as home:
            env = self._furnish(Path(home)) | {"HERMES_HOME": home}
            agent = ClientAgent(self.profile.model_copy(update={"args": (*arguments,), "env": env}))
            bare = replace(request, prompt="", skills={})
            run = agent.run(bare, on_event=on_event, cancelled=cancelled)
        return replace(run, receipt=run.receipt.model_copy(update={"agent": "hermes"}))

    def _furnish(self, home: Path) -> dict[str, str]:
        """Of the user's own set-up only the model and its sign-in; gives the variables for that."""
        users, settings = user_folder("HERMES_HOME", ".hermes"), self._settings
        env: dict[str, str] = {}
        if settings.base_url:
            address = {"base_url": settings.base_url, "api_key": "${UES_API_KEY}"}
            config: dict[str, Any] = {
                "model": {"provider": "custom", "default": settings.model, **address}
            }
        else:
            file = users / "config.yaml"
            theirs = Document.load(file).data if file.is_file() and file.stat().st_size else {}
            config = {key: theirs[key] for key in _MODEL_KEYS if key in (theirs or {})}
            share_sign_in(users / "auth.json", home / "auth.json")
            dotenv = read_text(users / ".env") if (users / ".env").is_file() else ""
            env = variables(*_SIGN_IN) | dict(_DOTENV_LINE.findall(dotenv))
        # With a path named, Hermes uses the scanner that is installed, and downloads none.
        scanner = shutil.which("tirith") or str(users / "bin" / "tirith")
        config |= {
            # No one is there to approve, so a command that needs it is denied.
            "approvals": {"mode": "manual", "timeout": 1, "deny": _DENIED},
            "security": {"allow_lazy_installs": False, "tirith_path": scanner},
            "model_catalog": {"enabled": False},
        }
        (home / "config.yaml").write_text(json.dumps(config, default=str), encoding="utf-8")
        return env
