"""Carries the user's sign-in for Claude Code into a run, and nothing else of their settings."""

import getpass
import json
import os
import shutil
import sys
import time
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ues.agents.clients.client import read_user_json, user_folder, variables
from ues.agents.credentials import (
    aws_sign_in,
    google_credentials_file,
    google_sign_in,
    keychain_item,
    run_helper,
)
from ues.files import write_atomically
from ues.hashing import content_digest
from ues.process import LaunchError

LOGIN_SECTION = "claudeAiOauth"
# fmt: off
_VARIABLES = (
    "ANTHROPIC_*", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH",
    "CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_GIT_BASH_PATH", "*_PROXY", "NODE_EXTRA_CA_CERTS",
)
# fmt: on
_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "UES_API_KEY")
_API = "https://api.anthropic.com"
_TOKEN_RENEWAL = "https://platform.claude.com"


@dataclass
class SignIn:
    env: dict[str, str]
    settings: dict[str, object] = field(default_factory=dict)
    secrets: list[object] = field(default_factory=list)
    login_files: dict[Path, Path] = field(default_factory=dict)
    urls: tuple[str, ...] = ()


def users_settings() -> dict[str, Any]:
    return read_user_json(user_folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json")


def users_sign_in(home: Path, profile_env: Mapping[str, str]) -> SignIn:
    """The sign-in that the client would choose by itself: a cloud, a key, or the stored login."""
    settings = users_settings()
    from_settings = {name: str(value) for name, value in settings.get("env", {}).items()}
    offered = {**os.environ, **from_settings, **profile_env}
    sign_in = SignIn(variables(*_VARIABLES, source=offered))
    if _is_on(offered, "CLAUDE_CODE_USE_BEDROCK"):
        _add_bedrock(sign_in, offered, home, settings.get("awsCredentialExport"))
    elif _is_on(offered, "CLAUDE_CODE_USE_VERTEX"):
        _add_vertex(sign_in, offered, home)
    elif "ANTHROPIC_BASE_URL" not in offered:
        sign_in.urls = (_API,)
    if helper := settings.get("apiKeyHelper"):
        # Still a helper, since the client sends a helper's key in other headers than a plain one.
        sign_in.env["UES_API_KEY"] = run_helper(str(helper), offered, "Claude Code's apiKeyHelper")
        variable = "%UES_API_KEY%" if sys.platform == "win32" else '"$UES_API_KEY"'
        sign_in.settings["apiKeyHelper"] = f"echo {variable}"
    if not any(_is_on(offered, cloud) for cloud in _CLOUDS) and not any(
        map(sign_in.env.get, _KEYS)
    ):
        _add_stored_login(sign_in, home)
    return sign_in


def _is_on(env: Mapping[str, str], switch: str) -> bool:
    return env.get(switch, "").lower() in ("1", "true", "yes", "on")


def _add_bedrock(sign_in: SignIn, offered: dict[str, str], home: Path, export: str | None) -> None:
    aws = aws_sign_in(offered, home, export)
    sign_in.env |= aws.env
    sign_in.secrets.append(aws.secrets)
    domain = f"{aws.region or 'us-east-1'}.amazonaws.com"
    sign_in.urls = (f"https://bedrock-runtime.{domain}", f"https://bedrock.{domain}")


def _add_vertex(sign_in: SignIn, offered: dict[str, str], home: Path) -> None:
    names = ("GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_*")
    sign_in.env |= variables(*names, source=offered)
    regions = variables("CLOUD_ML_REGION", "VERTEX_REGION_*", source=offered).values()
    hosts = ("aiplatform", *(f"{region}-aiplatform" for region in (*regions, "us-east5")), "oauth2")
    sign_in.urls = tuple(f"https://{host}.googleapis.com" for host in hosts)
    if _is_on(offered, "CLAUDE_CODE_SKIP_VERTEX_AUTH"):
        return
    file, gcloud = google_credentials_file(offered), shutil.which("gcloud")
    if not (file and gcloud):
        google = google_sign_in(offered, home)
        sign_in.env |= google.env
        sign_in.secrets.append(google.secrets)
        return
    # An hour's token, so that the run never holds the user's lasting Google credentials.
    command = [gcloud, "auth", "application-default", "print-access-token"]
    token = run_helper(command, offered, "gcloud")
    headers = [offered.get("ANTHROPIC_CUSTOM_HEADERS"), f"Authorization: Bearer {token}"]
    if project := read_user_json(file).get("quota_project_id"):
        headers.append(f"x-goog-user-project: {project}")
    sign_in.env["CLAUDE_CODE_SKIP_VERTEX_AUTH"] = "1"
    sign_in.env["ANTHROPIC_CUSTOM_HEADERS"] = "\n".join(filter(None, headers))
    sign_in.secrets.append({"access_token": token})


def _add_stored_login(sign_in: SignIn, home: Path) -> None:
    state = read_user_json(user_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json")
    account = {key: state[key] for key in ("oauthAccount", "primaryApiKey") if key in state}
    write_atomically(home / ".claude/.claude.json", json.dumps(account), mode=0o600)
    sign_in.secrets.append(account)
    if sys.platform == "darwin" and (env := _keychain_login()):
        sign_in.env |= env
        return
    file = user_folder("CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json"
    sign_in.login_files = {home / ".claude/.credentials.json": file}
    sign_in.urls += (_TOKEN_RENEWAL,)


def _keychain_login() -> dict[str, str]:
    """Without the refresh token: a run cannot store its successor, and would sign the user out."""
    folder = unicodedata.normalize("NFC", os.environ.get("CLAUDE_CONFIG_DIR", ""))
    suffix = f"-{content_digest(folder)[:8]}" if folder else ""
    user = os.environ.get("USER") or getpass.getuser()
    try:
        login = json.loads(keychain_item(f"Claude Code-credentials{suffix}", user) or "")
        token, expiry = login[LOGIN_SECTION]["accessToken"], login[LOGIN_SECTION].get("expiresAt")
    except (ValueError, LookupError, TypeError):
        key = keychain_item(f"Claude Code{suffix}", user)
        return {"ANTHROPIC_API_KEY": key} if key else {}
    if expiry and expiry / 1000 < time.time():
        raise LaunchError(
            "Claude Code's login in the keychain has expired: run `claude -p hi` once to renew "
            "it, or export CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`"
        )
    return {"CLAUDE_CODE_OAUTH_TOKEN": token}
