"""Resolves key helpers and cloud credentials outside the sandbox. A run gets only the result."""

import configparser
import io
import json
import shutil
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ues.agents.clients.client import read_user_json
from ues.errors import InputError
from ues.files import read_bytes, read_text, write_atomically
from ues.process import LaunchError, run_process, shell_command

_HELPER_SECONDS = 120
_REUSE_SECONDS = 60
_AWS_KEYS = {
    "aws_access_key_id": "AccessKeyId",
    "aws_secret_access_key": "SecretAccessKey",
    "aws_session_token": "SessionToken",
}
_AWS_SETTINGS = ("region", "endpoint_url", "use_fips_endpoint", "use_dualstack_endpoint")
_AWS_NEEDS_CLI = ("role_arn", "sso_session", "sso_start_url", "login_session")
_AWS_TOKEN_FILES = ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")

_helper_lock = threading.Lock()
_helper_answers: dict[object, tuple[float, str]] = {}


@dataclass(frozen=True)
class CloudSignIn:
    env: dict[str, str]
    secrets: Mapping[str, object] = field(default_factory=dict)
    """What was written into the home, and must be masked."""
    region: str | None = None


def run_helper(command: str | Sequence[str], env: Mapping[str, str], name: str) -> str:
    """What a program of the user's prints when it runs as they would run it. A string is a shell
    line. One answer serves for a minute, since a helper may be slow or ask for a fingerprint."""
    words = tuple(shell_command(command) if isinstance(command, str) else command)
    key = (words, frozenset(env.items()))
    with _helper_lock:
        if key not in _helper_answers or _helper_answers[key][0] < time.monotonic():
            done = run_process(words, cwd=Path.cwd(), env=env, timeout=_HELPER_SECONDS)
            if done.exit_code != 0 or not done.stdout.text.strip():
                raise LaunchError(f"{name} gave no credential ({done.last_error_line})")
            _helper_answers[key] = (time.monotonic() + _REUSE_SECONDS, done.stdout.text.strip())
        return _helper_answers[key][1]


def aws_sign_in(offered: Mapping[str, str], home: Path, export: str | None = None) -> CloudSignIn:
    """Write the one AWS profile in use into `home`, with plain keys in place of SSO or a role.

    `offered` is the user's environment, and `export` a shell line that prints credentials.
    """
    env = {name: value for name, value in offered.items() if name.startswith("AWS_")}
    profile = env.get("AWS_PROFILE") or "default"
    heading = profile if profile == "default" else f"profile {profile}"
    settings = _ini_section(env.pop("AWS_CONFIG_FILE", "~/.aws/config"), heading)
    settings |= _ini_section(env.pop("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), profile)
    if export:
        keys = _exported_keys(export, offered, "the AWS credential export")
    elif "AWS_BEARER_TOKEN_BEDROCK" in env or ("AWS_ACCESS_KEY_ID" in env and profile == "default"):
        keys = {}
    elif not settings.keys().isdisjoint(_AWS_NEEDS_CLI):
        if not (aws := shutil.which("aws")):
            raise LaunchError(f"the AWS profile {profile} uses SSO or a role: install the AWS CLI")
        command = [aws, "configure", "export-credentials", "--profile", profile]
        keys = _exported_keys(command, offered, f"the AWS CLI, for the profile {profile},")
    elif process := settings.get("credential_process"):
        keys = _exported_keys(process, offered, f"the credential_process of AWS profile {profile}")
    else:
        keys = {key: settings[key] for key in _AWS_KEYS if key in settings}
    plain = {key: settings[key] for key in _AWS_SETTINGS if key in settings}
    env["AWS_CONFIG_FILE"] = _write_ini(home / ".aws/config", heading, plain)
    env["AWS_SHARED_CREDENTIALS_FILE"] = _write_ini(home / ".aws/credentials", profile, keys)
    for name in env.keys() & _AWS_TOKEN_FILES:
        env[name] = _copy_into(home / ".aws" / name.lower(), Path(env[name]))
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or settings.get("region")
    return CloudSignIn(env, keys, region)


def google_credentials_file(offered: Mapping[str, str]) -> Path | None:
    """The user's application default credentials. With none, a client asks the machine itself."""
    usual = Path(offered.get("APPDATA", "")) if sys.platform == "win32" else Path.home() / ".config"
    folder = Path(offered.get("CLOUDSDK_CONFIG") or usual / "gcloud")
    named = offered.get("GOOGLE_APPLICATION_CREDENTIALS")
    file = Path(named).expanduser() if named else folder / "application_default_credentials.json"
    return file if named or file.is_file() else None


def google_sign_in(offered: Mapping[str, str], home: Path) -> CloudSignIn:
    """Copy the application default credentials, and nothing else of gcloud's, into `home`."""
    if not (file := google_credentials_file(offered)):
        return CloudSignIn({})
    copy = _copy_into(home / ".config/gcloud/application_default_credentials.json", file)
    return CloudSignIn({"GOOGLE_APPLICATION_CREDENTIALS": copy}, read_user_json(file))


def keychain_item(service: str, account: str) -> str | None:
    """A password from the macOS keychain, which a client cannot open from inside a run."""
    if not (security := shutil.which("security")):
        return None
    command = [security, "find-generic-password", "-s", service, "-a", account, "-w"]
    done = run_process(command, cwd=Path.cwd(), timeout=_HELPER_SECONDS)
    return done.stdout.text.strip() if done.exit_code == 0 else None


def _exported_keys(command: str | list[str], env: Mapping[str, str], name: str) -> dict[str, str]:
    try:
        printed = json.loads(run_helper(command, env, name))
        found = printed.get("Credentials", printed)
        keys = {key: str(found[field]) for key, field in _AWS_KEYS.items() if found.get(field)}
    except (ValueError, AttributeError):
        keys = {}
    if "aws_secret_access_key" not in keys:
        raise LaunchError(f"{name} did not print AWS credentials as JSON")
    return keys


def _ini_section(path: str, heading: str) -> dict[str, str]:
    file, parser = Path(path).expanduser(), configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(read_text(file) if file.is_file() else "")
    except configparser.Error:
        # Its message would quote the line, which may hold a key.
        raise InputError(file, "is not a valid AWS settings file") from None
    return dict(parser[heading]) if heading in parser else {}


def _write_ini(file: Path, heading: str, values: Mapping[str, str]) -> str:
    parser, text = configparser.RawConfigParser(), io.StringIO()
    parser[heading] = values
    parser.write(text)
    write_atomically(file, text.getvalue(), mode=0o600)
    return str(file)


def _copy_into(copy: Path, file: Path) -> str:
    write_atomically(copy, read_bytes(file), mode=0o600)
    return str(copy)
