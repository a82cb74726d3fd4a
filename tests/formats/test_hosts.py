"""Files that an earlier UES wrote into an agent client still open."""

import json
import shutil
from pathlib import Path

import pytest

from ues.errors import NewerFormatError
from ues.hosts.install.operations import install, remove, status
from ues.hosts.install.target import Target
from ues.hosts.router_config import RouterConfig, config_file, read_config

SAMPLES = Path(__file__).with_name("samples")


def place(sample, file):
    file.parent.mkdir(parents=True)
    shutil.copy(SAMPLES / sample, file)


def made_newer(file):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"schemaVersion": 2}))
    return file.read_bytes()


def test_install_state(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(tmp_path / "config"))
    target = Target("opencode", tmp_path / "project")
    place("install-state/state.json", target.state_file)
    result = status(target)
    assert json.loads(result.found.text) == json.loads(target.state_file.read_bytes())
    assert result.wanted.skills == result.found.skills

    newer = made_newer(target.state_file)
    for operation in (install, remove):
        with pytest.raises(NewerFormatError):
            operation(target, force=True)
    assert [file.read_bytes() for file in target.folder.rglob("*") if file.is_file()] == [newer]


def test_router_config(tmp_path, monkeypatch, cli):
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(tmp_path))
    place("router-config/router.json", config_file())
    assert read_config() == RouterConfig(enabled=False, max_skills=2, short_tools=False)

    newer = made_newer(config_file())
    with pytest.raises(NewerFormatError):
        read_config()
    assert cli("router", "on", env={"OPENCODE_CONFIG_DIR": str(tmp_path)}).code == 2
    assert config_file().read_bytes() == newer
