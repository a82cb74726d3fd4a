import json

import pytest

from ues.agents.profile import load_profile
from ues.errors import UesError
from ues.settings import Project


@pytest.fixture
def load(tmp_path):
    def run(settings, name, model=None):
        (tmp_path / "ues.toml").write_text(settings)
        return load_profile(Project(tmp_path), name, model)

    return run


def test_a_stock_profile_needs_only_a_model(load):
    assert load("", "claude", "m").executable == "claude"
    with pytest.raises(UesError, match="no model is named"):
        load("", "claude")
    with pytest.raises(UesError, match="did you mean 'claude'"):
        load("", "claud", "m")
    with pytest.raises(UesError, match="not a model's name"):
        load("", "claude", "--yolo")


def test_paths_start_at_the_project(load, tmp_path):
    profile = load('[agents.own]\nexecutable = "./run"\nargs = ["{project}/a"]', "own")
    assert (profile.executable, profile.args) == (str(tmp_path / "run"), (f"{tmp_path}/a",))


def test_the_keys_of_the_builtin_agent_and_of_a_client_do_not_mix(load):
    assert load("[agents.builtin]\nmax_turns = 3", "builtin", "m").max_turns == 3
    with pytest.raises(UesError, match=r"max_turns is only for the client .*'builtin'"):
        load("[agents.claude]\nmax_turns = 3", "claude", "m")
    with pytest.raises(UesError, match="takes no executable"):
        load('[agents.builtin]\nexecutable = "x"', "builtin", "m")


def test_a_bound_model_cannot_be_swapped(load):
    with pytest.raises(UesError, match="binds the model a, not b"):
        load('[agents.codex]\nmodel = "a"', "codex", "b")


@pytest.mark.parametrize("client", ["opencode", "claude", "codex", "command"])
@pytest.mark.parametrize(
    "args",
    [
        ["--dangerously-skip-permissions"],
        ["--dangerously-bypass-approvals-and-sandbox"],
        ["--permission-mode", "bypassPermissions"],
        ["--sandbox=danger-full-access"],
        ["--auto"],
        ["-c", "agent --yolo"],
    ],
)
def test_a_bypass_flag_is_refused(load, client, args):
    settings = f'[agents.a]\nclient = "{client}"\nexecutable = "x"\nargs = {json.dumps(args)}'
    with pytest.raises(UesError, match=r"ues\.toml.*agents\.a: .* bypasses permissions"):
        load(settings, "a", "m")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('args = ["--settings", "x.json"]', "args may hold only"),
        ("timeout_second = 3", "did you mean"),
        ("timeout_seconds = 0", "greater than 0"),
        ('env = {MY_API_KEY = "sk-dummy"}', "name it in pass_env"),
        ('api_key_env = "sk-dummy"', "name of an environment variable"),
        ('base_url = "http://me:sk-dummy@localhost"', "no password"),
    ],
)
def test_bad_settings_are_named_and_no_key_is_echoed(load, line, message):
    with pytest.raises(UesError, match=message) as raised:
        load(f"[agents.claude]\n{line}", "claude", "m")
    assert "sk-dummy" not in str(raised.value)
