"""Each way to sign in, with stand-ins for the helpers, the cloud tools and the keychain."""

import hashlib
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from ues import LaunchContext, RunRequest, ScriptedModel
from ues.agents.client_agent import ClientAgent
from ues.agents.clients.claude_sign_in import users_sign_in
from ues.agents.credentials import aws_sign_in
from ues.agents.login import SharedLogin
from ues.agents.profile import Profile
from ues.files import write_atomically
from ues.process import LaunchError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")
KEY = "dummy-0123456789"
AWS_KEYS = {"Version": 1, "AccessKeyId": "DUMMYID", "SecretAccessKey": KEY, "SessionToken": "t"}


def program(file, script):
    write_atomically(file, f"#!/bin/sh\n{script}\n", mode=0o755)


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home, and an environment with nothing on PATH but the stand-ins."""
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("PATH", str(tmp_path / "user/bin"))
    monkeypatch.setenv("USER", "ada")
    return tmp_path / "user"


@pytest.fixture
def refusing_server(sealed):
    """Records each request's target and headers, and answers 400, which ends a client."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append((self.path, self.headers))
            self.send_error(400)

        def do_CONNECT(self):
            self.do_POST()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


def run_claude(installed_client, home, workspace, env, settings=None, **profile):
    env = {**env, "AWS_EC2_METADATA_DISABLED": "true"}
    write_atomically(home / ".claude/settings.json", json.dumps({"env": env, **(settings or {})}))
    table = {"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}, "model": "sonnet", **profile}
    agent = ClientAgent(installed_client("claude").profile(None, **table))
    return agent.run(RunRequest(prompt="Hi", workspace=workspace))


def test_claude_with_a_key_helper_in_the_home(installed_client, sealed, workspace):
    write_atomically(sealed / "vault", KEY)
    program(sealed / ".claude/key.sh", "cat ~/vault")
    with ScriptedModel([{"say": f"It is {KEY}"}]) as server:
        env = {"ANTHROPIC_BASE_URL": server.url.removesuffix("/v1")}
        run = run_claude(
            installed_client, sealed, workspace, env, {"apiKeyHelper": "~/.claude/key.sh"}
        )
    assert (run.text, server.requests[0].headers["x-api-key"]) == ("It is [redacted]", KEY)


def test_claude_on_bedrock_with_sso(installed_client, sealed, workspace, refusing_server):
    url, seen = refusing_server
    write_atomically(sealed / ".aws/config", "[profile work]\nsso_session = s\nregion = eu-west-1")
    program(Path(os.environ["PATH"], "aws"), f"[ \"$4\" = work ] && echo '{json.dumps(AWS_KEYS)}'")
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work", "AWS_REGION": "eu-west-1"}
    run_claude(installed_client, sealed, workspace, env | {"ANTHROPIC_BEDROCK_BASE_URL": url})
    signature = seen[0][1]["authorization"]
    assert ("Credential=DUMMYID/" in signature, "/eu-west-1/bedrock/" in signature) == (True, True)


def test_claude_on_vertex_gets_only_a_token(installed_client, sealed, workspace, refusing_server):
    url, seen = refusing_server
    lasting = json.dumps({"refresh_token": "lasting", "quota_project_id": "billed"})
    write_atomically(sealed / ".config/gcloud/application_default_credentials.json", lasting)
    program(Path(os.environ["PATH"], "gcloud"), f"echo {KEY}")
    env = {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}
    run_claude(installed_client, sealed, workspace, env | {"ANTHROPIC_VERTEX_BASE_URL": url})
    path, headers = seen[0]
    assert (headers["authorization"], headers["x-goog-user-project"]) == (f"Bearer {KEY}", "billed")
    assert "/projects/p/" in path


@pytest.mark.parametrize("network", ["open", "model"])
def test_claude_goes_through_the_users_proxy(
    installed_client, sealed, workspace, refusing_server, monkeypatch, network
):
    url, seen = refusing_server
    monkeypatch.setenv("HTTPS_PROXY", url)
    env = {"ANTHROPIC_BASE_URL": "https://model.test", "ANTHROPIC_API_KEY": KEY}
    run_claude(installed_client, sealed, workspace, env, network=network)
    assert "model.test:443" in {target for target, _ in seen}


@pytest.mark.parametrize("name", ["codex", "opencode1"])
def test_a_providers_key_comes_from_the_home(installed_client, sealed, workspace, name):
    write_atomically(sealed / "vault", f"{KEY}\n")
    with ScriptedModel([{"say": f"It is {KEY}"}]) as server:
        helper = f'auth = {{command = "cat", args = ["{sealed}/vault"]}}'
        provider = f'[model_providers.m]\nname = "m"\nbase_url = "{server.url}"\n{helper}'
        write_atomically(sealed / ".codex/config.toml", f'model_provider = "m"\n{provider}')
        options = {"baseURL": server.url, "apiKey": "{file:~/vault}"}
        mock = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
        settings = json.dumps({"provider": {"mock": mock}})
        write_atomically(sealed / ".config/opencode/opencode.json", settings)
        offline = {"npm_config_offline": "true", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        agent = ClientAgent(installed_client(name).profile(None, env=offline))
        run = agent.run(RunRequest(prompt="Hi", workspace=workspace))
    assert run.text == "It is [redacted]"
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    "settings",
    [
        f"aws_access_key_id = DUMMYID\naws_secret_access_key = {KEY}",
        f"credential_process = echo '{json.dumps(AWS_KEYS)}'",
    ],
)
def test_only_the_aws_profile_in_use_is_carried(user, tmp_path, settings):
    other = "[default]\naws_secret_access_key = OTHER"
    write_atomically(user / ".aws/credentials", f"{other}\n[work]\n{settings}")
    aws_sign_in({"AWS_PROFILE": "work"}, tmp_path / "home")
    carried = (tmp_path / "home/.aws/credentials").read_text()
    assert (KEY in carried, "OTHER" in carried, "process" in carried) == (True, False, False)


def test_a_helper_that_fails_or_is_missing_is_named(user, tmp_path):
    write_atomically(user / ".aws/config", "[default]\nsso_session = s")
    with pytest.raises(LaunchError, match="install the AWS CLI"):
        aws_sign_in({}, tmp_path / "home")
    write_atomically(user / ".claude/settings.json", '{"apiKeyHelper": "echo locked >&2; exit 1"}')
    with pytest.raises(LaunchError, match=r"apiKeyHelper gave no credential \(locked\)"):
        users_sign_in(tmp_path / "home", {})


@pytest.mark.parametrize("folder", ["", "/Users/ada/.claude-work"])
def test_on_macos_the_login_comes_from_the_keychain(user, tmp_path, monkeypatch, folder):
    def store(expiry):
        login = {"claudeAiOauth": {"accessToken": KEY, "refreshToken": "r", "expiresAt": expiry}}
        asked = f"find-generic-password -s Claude Code-credentials{suffix} -a ada -w"
        program(user / "bin/security", f"[ \"$*\" = '{asked}' ] && echo '{json.dumps(login)}'")

    suffix = folder and f"-{hashlib.sha256(folder.encode()).hexdigest()[:8]}"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", folder)
    monkeypatch.setattr(sys, "platform", "darwin")
    store(2**42)
    sign_in = users_sign_in(tmp_path / "home", {})
    assert (sign_in.env, sign_in.login_files) == ({"CLAUDE_CODE_OAUTH_TOKEN": KEY}, {})
    store(2**40)
    with pytest.raises(LaunchError, match="has expired"):
        users_sign_in(tmp_path / "home", {})


def test_on_windows_codex_gets_a_sandbox_and_the_helper_uses_cmd(user, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    request = RunRequest(prompt="", workspace=tmp_path)
    context = LaunchContext(executable="codex", home=tmp_path, workspace=tmp_path, request=request)
    Profile(client="codex", model="m").new_client().launch(context)
    assert '[windows]\nsandbox = "unelevated"' in (tmp_path / ".codex/config.toml").read_text()
    write_atomically(user / ".claude/settings.json", '{"apiKeyHelper": "key.bat"}')
    monkeypatch.setattr("ues.agents.clients.claude_sign_in.run_helper", lambda *_: KEY)
    assert users_sign_in(tmp_path, {}).settings == {"apiKeyHelper": "echo %UES_API_KEY%"}


def login(token, expiry):
    return {"own": {"access": f"a{token}", "refresh": f"r{token}", "expires": expiry * 1000}}


@pytest.fixture
def share(tmp_path):
    def shared(name):
        return SharedLogin(tmp_path / "auth.json", tmp_path / name, "own", 900, lambda: False)

    return shared


def test_parallel_runs_use_a_refresh_token_once(share, tmp_path):
    other = {"other": {"key": "kept"}}
    (tmp_path / "auth.json").write_text(json.dumps(login(0, 1) | other))
    used, all_running = [], threading.Barrier(4, timeout=60)

    def trial(number):
        copy = tmp_path / f"copy-{number}"
        with share(copy.name) as shared:
            [own] = json.loads(copy.read_text()).values()
            if own["expires"] / 1000 < time.time():
                time.sleep(0.1)
                used.append(own["refresh"])
                write_atomically(copy, json.dumps(login(1, 2**32)))
                shared.synchronise()
            all_running.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(trial, range(4)))
    assert used == ["r0"]
    assert json.loads((tmp_path / "auth.json").read_text()) == login(1, 2**32) | other


def test_the_users_own_renewal_reaches_a_run_and_never_follows_its_link(share, tmp_path):
    users, copy, victim = (tmp_path / name for name in ("auth.json", "copy", "victim"))
    users.write_text(json.dumps(login(0, 2**32)))
    victim.write_text(json.dumps(login("v", 2**32)))
    with share("copy") as shared:
        write_atomically(users, json.dumps(login(1, 2**32)))
        shared.synchronise()
        assert json.loads(copy.read_text()) == login(1, 2**32)
        copy.unlink()
        copy.symlink_to(victim)
        write_atomically(users, json.dumps(login(2, 2**32)))
        shared.synchronise()
    assert ("rv" in victim.read_text(), "r2" in users.read_text()) == (True, True)


@pytest.mark.parametrize(
    "written", ["junk", "{}", '{"own": {"refresh": "", "access": 1, "url": "x"}, "new": {}}']
)
def test_a_run_cannot_spoil_the_users_login(share, tmp_path, written):
    (tmp_path / "auth.json").write_text(before := json.dumps(login(0, 2**32)))
    with share("copy"):
        (tmp_path / "copy").write_text(written)
    assert (tmp_path / "auth.json").read_text() == before
