import gzip
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from statistics import mean

import pytest

from ues.bundled import FIXTURES, ROOT, SUITES
from ues.context import shortening
from ues.context.features import FEATURES
from ues.documents import Document
from ues.errors import InputError
from ues.evals.episodes import read_cases
from ues.evals.options import RunOptions
from ues.settings import Project

FILES = sorted((SUITES / "v11" / "episodes").glob("*.yaml"))
LOG = [f"entry {chr(97 + n % 26) * (n // 26 + 1)} ready\n" for n in range(1000)]


def cases(*files, **options):
    options = RunOptions(project=Project(ROOT), **options)
    return [case for file in files for case in read_cases(Document.load(file), options)]


def record(file):
    command = [sys.executable, "-m", "ues", "record-episodes", file]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def outcomes():
    return {p: [case.judge() for case in cases(*FILES, profile=p)] for p in ("v10", "v11")}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """An episode whose one fact lies in the middle of a long output."""
    folder = tmp_path_factory.mktemp("episode")
    (folder / "repo").mkdir()
    (folder / "repo" / "log.gz").write_bytes(gzip.compress("".join(LOG).encode()))
    (folder / "repo" / "make.sh").write_text("gzip -dc log.gz\n")
    attempt = {
        "steps": [{"bash": {"command": "sh make.sh"}}],
        "answer": {"say": "Done.", "needs": [LOG[500]]},
        "check": "true",
    }
    episode = {"id": "log", "task": "Build it", "repository": "repo", "recording": "log.json"}
    (folder / "cases.json").write_text(
        json.dumps({"episodes": [episode | {"attempts": [attempt]}]})
    )
    assert record(folder / "cases.json").returncode == 0
    return folder


@pytest.fixture
def own(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "own") / "cases.json"


def change(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_every_episode_passes_under_both_profiles(outcomes):
    assert {(o.status, o.token_basis) for run in outcomes.values() for o in run} == {
        ("passed", "estimated")
    }


def test_v11_takes_half_the_input_of_v10(outcomes):
    v10, v11 = (sum(o.metrics["inputTokens"] for o in outcomes[p]) for p in ("v10", "v11"))
    assert v11 <= v10 / 2
    assert mean(o.metrics["cacheableRatio"] for o in outcomes["v11"]) >= 0.70
    assert mean(o.metrics["repeatedStableRatio"] for o in outcomes["v11"]) <= 0.20


def test_the_sections_account_for_the_input(outcomes):
    for outcome in outcomes["v11"]:
        by_section = sum(outcome.evidence["inputTokensBySection"].values())
        assert by_section == pytest.approx(outcome.metrics["inputTokens"], abs=25)


@pytest.mark.parametrize("feature", FEATURES)
def test_the_longest_episodes_pass_without_any_one_feature(feature):
    chosen = ("refund-counted-twice", "overflow-on-phones")
    found = [case for case in cases(*FILES, without=(feature,)) if case.id in chosen]
    assert [case.judge().message for case in found] == ["", ""]


def test_every_episode_passes_for_a_small_model_through_compaction():
    small = [
        replace(c, episode=c.episode.model_copy(update={"tier": "small"})) for c in cases(*FILES)
    ]
    judged = [case.judge() for case in small]
    assert {outcome.message for outcome in judged} == {""}
    assert any(outcome.evidence["compactions"] for outcome in judged)


def test_figures_do_not_depend_on_folder_or_hash_seed(cli, outcomes, tmp_path):
    for name, source in [("suites/v11/episodes", FILES[0].parent), ("fixtures", FIXTURES)]:
        shutil.copytree(source, tmp_path / name)
    script = f"""if True:
        import json, pathlib, runpy
        cases = runpy.run_path({__file__!r})["cases"]
        files = sorted(pathlib.Path("suites/v11/episodes").glob("*.yaml"))
        print(json.dumps([(case.digest(), case.judge().metrics) for case in cases(*files)]))
    """
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("*.log\n*.md\n")
    env = {"PYTHONHASHSEED": "7", "TMPDIR": str(tmp_path)}
    there = cli("-c", script, script="python", env=env).json
    here = zip(cases(*FILES), outcomes["v11"], strict=True)
    assert there == [[case.digest(), outcome.metrics] for case, outcome in here]


def test_bundled_episodes_have_6_to_20_calls_and_no_machine_paths():
    for case in cases(*FILES):
        assert 6 <= sum(len(attempt.steps) for attempt in case.episode.attempts) <= 20
        recording = (case.file.parent / case.episode.recording).read_text()
        assert not re.search(r"/(home|root|tmp|usr|work|Users)/", recording)


@pytest.mark.parametrize("profile", ["v10", "v11"])
def test_a_fact_that_was_cut_costs_a_whole_further_request(own, profile):
    outcome = cases(own, profile=profile)[0].judge()
    assert outcome.evidence["extraCalls"] >= 1
    assert outcome.metrics["toolCalls"] == 1 + outcome.evidence["extraCalls"]
    change(own, json.dumps(LOG[500]), json.dumps(LOG[-1]))
    free = cases(own, profile=profile)[0].judge()
    assert free.evidence["extraCalls"] == 0
    extra = outcome.metrics["inputTokens"] - free.metrics["inputTokens"]
    assert extra > free.metrics["inputTokens"] - free.metrics["initialInputTokens"]


def test_a_fact_with_no_way_back_fails_and_reports_no_saving(own, monkeypatch):
    monkeypatch.setattr(shortening, "reference_mark", lambda ref: "")
    outcome = cases(own)[0].judge()
    assert (outcome.status, outcome.metrics) == ("failed", {})
    assert LOG[500].strip() in outcome.message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (json.dumps(LOG[500]), '"never printed"', "no earlier step gave"),
        ("sh make.sh", "bash make.sh", "record it again"),
        ('"repo"', '"gone"', "missing or empty"),
        ("log.json", "gone.json", "cannot be read"),
    ],
)
def test_an_episode_that_cannot_be_judged_is_an_error(own, old, new, cause):
    change(own, old, new)
    outcome = cases(own)[0].judge()
    assert outcome.status == "error"
    assert cause in outcome.message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (json.dumps(LOG[500]), "", "could never fail"),
        ('"bash"', '"bsah"', "did you mean 'bash'"),
        ('"bash": {"command": "sh make.sh"}', '"say": "Hm."', "exactly one of"),
    ],
)
def test_a_bad_case_file_names_the_cause(own, old, new, cause):
    change(own, old, new)
    with pytest.raises(InputError, match=cause):
        cases(own)


@pytest.mark.parametrize("name", ["log.json", "repo/make.sh"])
def test_the_digest_covers_recording_and_repository(own, name):
    before = cases(own)[0].digest()
    (own.parent / name).write_text("changed")
    assert cases(own)[0].digest() != before


def test_an_edit_cannot_leave_the_repository(own):
    setup = [{"path": "../../cases.json", "old": "a", "new": "b"}]
    change(own, '"id": "log"', f'"id": "log", "setup": {json.dumps(setup)}')
    assert "outside the episode's repository" in record(own).stderr


def test_work_that_fails_its_check_is_not_recorded(own):
    change(own, '"check": "true"', '"check": "false"')
    assert "the last check, and no other, must pass" in record(own).stderr


def test_a_search_is_recorded_from_the_repository(own, require):
    require(shutil.which("rg"), "ripgrep is not installed")
    change(own, '"steps": [', '"steps": [{"grep": {"pattern": "gzip"}}, ')
    assert record(own).returncode == 0
    [attempt] = json.loads(own.with_name("log.json").read_text())["attempts"]
    assert attempt["outputs"][0] == "make.sh:1:gzip -dc log.gz\n"


def test_a_recording_holds_no_secret_that_a_command_printed(own):
    password = "kT9vX2mQ7wLp4Zr8"
    (own.parent / "repo" / "url.txt").write_text(f"postgres://app:{password}@db.internal/shop\n")
    change(own, '"steps": [', '"steps": [{"bash": {"command": "cat url.txt"}}, ')
    assert record(own).returncode == 0
    [attempt] = json.loads(own.with_name("log.json").read_text())["attempts"]
    assert attempt["outputs"][0] == "postgres://[redacted]@db.internal/shop\n"


def test_a_recording_of_other_files_is_an_error(own):
    change(own.parent / "repo" / "make.sh", "-dc", "-t")
    outcome = cases(own)[0].judge()
    assert outcome.status == "error"
    assert "of other files" in outcome.message


def test_a_windows_checkout_is_the_same_episode(own):
    before = cases(own)[0].definition(), cases(own)[0].judge().metrics
    for file in (own.parent / "repo" / "make.sh", own.parent / "log.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert (cases(own)[0].definition(), cases(own)[0].judge().metrics) == before
