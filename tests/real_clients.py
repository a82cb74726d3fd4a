"""Fixtures that drive the real agent clients, cut off from the network and from the user.

A test that takes `sealed`, or `real_client`, runs in a network namespace that has only loopback,
with an emptied environment and a throw-away home. All that the test starts shares that namespace:
a `ScriptedModel`, the clients, the `cli` fixture, a pytest subprocess and its xdist workers. Start
them within the test, since a server of a wider scope lies outside.

    def test_it(real_client, tmp_path):          # runs once for each of the four clients
        with ScriptedModel([{"say": "hi"}]) as server:
            agent = ClientAgent(real_client.profile(server.url))

`installed_client("claude")` gives one client, and `client.settings(url)` a table for `ues.toml`.
Only the copies that `.ci/install-clients` installed are ever used.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parent.parent / ".ci" / "tools"
CLIENTS = {
    "opencode1": ("opencode", "opencode-linux-*64/bin/opencode"),
    "opencode2": ("opencode", "@opencode/cli-linux-*64/bin/opencode"),
    "claude": ("claude", "@anthropic-ai/claude-code-linux-*64/claude"),
    "codex": ("codex", "@openai/codex-linux-*64/vendor/*/bin/codex"),
}
# What the clients and the scripted steps need. PATH has nothing else, and so no other client.
PROGRAMS = (
    *("bash", "bwrap", "cat", "chmod", "cp", "dirname", "env", "git", "grep", "head", "ln", "ls"),
    *("mkdir", "mv", "node", "rg", "rm", "sed", "sh", "sleep", "touch", "true", "uname", "which"),
)
CLONE_NEWNET = 0x40000000


@dataclass(frozen=True)
class RealClient:
    name: str
    client: str
    executable: Path

    def table(self, base_url, **overrides):
        """With no key named, the client gets a dummy one."""
        return {
            "client": self.client,
            "executable": str(self.executable),
            "model": "mock/scripted" if self.client == "opencode" else "scripted",
            "base_url": base_url,
            "timeout_seconds": 120,
            **overrides,
        }

    def profile(self, base_url, **overrides):
        from ues.agents.profile import Profile

        return Profile.model_validate(self.table(base_url, **overrides))

    def settings(self, base_url, **overrides):
        """The profile as TOML, under this client's name."""
        table = self.table(base_url, **overrides)
        rows = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        return "\n".join([f"[agents.{self.name}]", *rows, ""])


@pytest.fixture
def sealed(require, monkeypatch, tmp_path_factory):
    """Does for this test what `unshare -n env -i` does for a command. Gives the made-up home."""
    require(sys.platform == "linux", "the real clients run only in a Linux network namespace")
    ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    require(ip and shutil.which("rg"), "the real clients need ip and rg")
    home, programs = tmp_path_factory.mktemp("user-home"), tmp_path_factory.mktemp("bin")
    for name in PROGRAMS:
        if found := shutil.which(name):
            (programs / name).symlink_to(found)
    with _only_loopback(require, ip):
        for name in os.environ.keys() - {"PYTEST_CURRENT_TEST", "CI"}:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("PATH", str(programs))
        yield home


@contextmanager
def _only_loopback(require, ip):
    """An ordinary user cannot make the namespace, so root starts their pytest inside one."""

    def interfaces():
        listing = subprocess.check_output([ip, "-brief", "link", "show", "up"], text=True)
        return [line.split()[0] for line in listing.splitlines()]

    if os.geteuid() != 0 and interfaces() == ["lo"]:
        yield
        return
    libc = ctypes.CDLL(None, use_errno=True)
    # A namespace belongs to a thread, and passes to the threads and processes that it starts.
    with Path("/proc/thread-self/ns/net").open() as outside:
        require(libc.unshare(CLONE_NEWNET) == 0, "making a network namespace needs root")
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            assert interfaces() == ["lo"]
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


@pytest.fixture
def installed_client(require, request):
    """Finds a client by its name in `CLIENTS`, and seals the test."""
    found = {
        name: next((TOOLS / name / "node_modules").glob(pattern), None)
        for name, (_, pattern) in CLIENTS.items()
    }
    require(all(found.values()), "the agent clients are not installed: run .ci/install-clients")
    request.getfixturevalue("sealed")
    return lambda name: RealClient(name, CLIENTS[name][0], found[name])


@pytest.fixture(params=list(CLIENTS))
def real_client(request, installed_client):
    return installed_client(request.param)
