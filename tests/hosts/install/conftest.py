"""Every test here has a throw-away home, and no agent client on its PATH."""

import json
import os
import stat
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from ues.cli.main import ues
from ues.hosts.install.target import Target

OWN_VARIABLES = (
    *("OPENCODE_CONFIG_DIR", "XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
    "UES_OPENCODE_MAJOR",
)


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch):
    if "installed_client" in request.fixturenames:
        request.getfixturevalue("installed_client")
        return request.getfixturevalue("sealed")
    for name in OWN_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, folder in (("HOME", "home"), ("PATH", "bin")):
        (tmp_path / folder).mkdir()
        monkeypatch.setenv(name, str(tmp_path / folder))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def project(home, tmp_path, monkeypatch):
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    return root


@pytest.fixture(params=["opencode", "claude", "codex"])
def client(request):
    return request.param


@pytest.fixture(params=["user", "project"])
def target(request, client, project):
    return Target(client, project if request.param == "project" else None)


@pytest.fixture
def snapshot(tmp_path):
    """All that lies in the test's folder: content, mode, and where a link leads."""

    def entry(path):
        if path.is_symlink():
            return str(path.readlink())
        return stat.S_IMODE(path.stat().st_mode), path.is_file() and path.read_bytes()

    return lambda: {os.path.relpath(path, tmp_path): entry(path) for path in tmp_path.rglob("*")}


@dataclass
class Ran:
    code: int
    out: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run_ues():
    """A command in this process, which is quicker than `cli`. Bad input raises."""

    def run(*arguments):
        result = CliRunner().invoke(ues, arguments, catch_exceptions=False)
        return Ran(result.exit_code, result.output)

    return run
