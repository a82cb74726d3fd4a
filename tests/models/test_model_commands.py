import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from ues.errors import UesError
from ues.models.policy import load_policy, update_policy


@pytest.fixture
def file(tmp_path):
    (tmp_path / ".ues").mkdir()
    return tmp_path / ".ues" / "model-policy.json"


@pytest.fixture
def ues(cli, tmp_path):
    return partial(cli, env={"OPENCODE_CONFIG_DIR": str(tmp_path)})


def turn_on(policy):
    return policy.switched(enabled=True)


def test_status_starts_disabled_and_writes_nothing(ues, file):
    shown = ues("models", "status").json
    assert (shown["enabled"], shown["file"]) == (False, str(file))
    assert shown["tiers"] == {"light": None, "standard": None, "heavy": None}
    assert not file.exists()


def test_the_documented_example_makes_the_model_eligible(ues):
    ask = ("model-policy", "executor", "--text", "Match the screenshot in a browser")
    ues("models", "set", "standard", "provider/model")
    blocked = ues(*ask)
    assert (blocked.code, blocked.json["model"]) == (1, None)
    assert blocked.json["missingCapabilities"] == ["vision", "browser"]

    flags = ["--vision", "on", "--browser", "on", "--reasoning", "on", "--quality", "0.9"]
    ues("models", "capability", "provider/model", *flags)
    profile = ues("models", "capability", "provider/model", "--cost", "low").json["capabilities"]
    assert profile["provider/model"]["quality"] == 0.9
    picked = ues(*ask, "--attempt", "1").json
    assert (picked["model"], picked["recoveryStage"]) == ("provider/model", "initial")
    assert picked["capabilityBlocked"] is False


def test_role_and_switch(ues):
    ues("models", "set", "light", "a/s")
    ues("models", "role", "executor", "light")
    wanted = {"role": "executor", "attempt": 1, "tier": "light", "model": "a/s"}
    assert ues("model-policy", "executor").json == wanted
    assert ues("models", "off").json["enabled"] is False


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("set light nomodel", "provider/model"), ("capability a/b --quality nan", "finite")],
)
def test_bad_arguments_get_one_line(ues, file, arguments, cause):
    finished = ues("models", *arguments.split())
    assert (finished.code, finished.err.count("\n")) == (2, 1)
    assert cause in finished.err
    assert not file.exists()


def test_an_unreadable_policy_is_reported_and_never_used(ues, file):
    file.write_text('{"enabled": tru')
    status = ues("models", "status")
    assert (status.code, status.json["invalid"]) == (1, True)
    assert ues("model-policy", "executor").code == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"enabled": tru', "not valid JSON"),
        ("[]", "should be an object"),
        ('{"schemaVersion": 3, "pools": []}', "newer"),
        ('{"tier": {}}', "did you mean 'tiers'"),
        ('{"tiers": {"heavy": "two words"}}', "tiers.heavy: 'two words' is not a model id"),
    ],
)
def test_an_unreadable_policy_is_never_overwritten(file, content, cause):
    file.write_text(content)
    with pytest.raises(UesError, match=f"{cause}.*nothing was changed"):
        update_policy(turn_on, file)
    assert file.read_text() == content


def test_an_older_file_saved_on_windows_is_read(file):
    older = {"schemaVersion": 1, "enabled": True, "tiers": {"heavy": "a/l#high"}}
    file.write_text(json.dumps(older, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert load_policy(file).tiers == {"light": None, "standard": None, "heavy": "a/l#high"}


def test_changes_at_the_same_time_are_all_kept(file):
    def declare(number):
        update_policy(lambda policy: policy.with_profile(f"a/{number}", vision=True), file)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(declare, range(8)))
    assert len(load_policy(file).capabilities) == 8


def test_a_linked_file_stays_a_link(file, tmp_path):
    kept = tmp_path / "dotfile.json"
    kept.write_text("{}")
    file.symlink_to(kept)
    update_policy(turn_on, file)
    assert file.is_symlink()
    assert load_policy(kept).enabled
