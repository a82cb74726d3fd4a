"""A client from another package: one file, which imports only from `ues`."""

import sys
from types import SimpleNamespace

import pytest

from ues import Client, Launch, RunRequest, hookimpl, load_agent
from ues.errors import UesError
from ues.plugins import plugin_manager
from ues.settings import Project


class Parrot(Client):
    allowed_flags = ("--loud",)

    def launch(self, context):
        script = "import sys; print(sys.argv[1].upper(), repr(sys.stdin.read()))"
        return Launch(arguments=["-c", script, context.request.prompt], stdin="")


@pytest.fixture(autouse=True)
def parrot():
    plugin = SimpleNamespace(ues_agent_clients=hookimpl(lambda: {"parrot": Parrot}))
    plugin_manager().register(plugin, "parrot")
    yield
    plugin_manager().unregister(name="parrot")


def load(folder, settings):
    (folder / "ues.toml").write_text(f"[agents.parrot]\n{settings}")
    return load_agent(Project(folder), "parrot", "m")


def test_a_registered_client_runs_under_its_name(tmp_path, workspace):
    agent = load(tmp_path, f"executable = '{sys.executable}'")
    run = agent.run(RunRequest(prompt="hello", workspace=workspace))
    assert (run.text, run.receipt.agent, run.receipt.status) == ("HELLO ''", "parrot", "completed")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("args = ['--quiet']", "args may hold only --loud"),
        ("stream = 'claude'", "stream is only for the client 'command'"),
        ("client = 'parot'", "unknown client 'parot'.*did you mean 'parrot'"),
    ],
)
def test_its_profile_is_checked_like_any_other(tmp_path, settings, message):
    with pytest.raises(UesError, match=message):
        load(tmp_path, settings)
