"""Saved trials: what they keep, `ues show`, and `ues regrade`."""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest

from ues import EvidenceStore, Summary
from ues.errors import NewerFormatError, UesError
from ues.evals.live import saved_files
from ues.evals.live.atif import to_atif
from ues.evals.live.saved_files import SavedFile, SavedFiles
from ues.evals.live.saved_trial import MAX_STEP_CHARS, SavedTrial
from ues.evals.live.workspace import Tree, fresh_workspace
from ues.files import write_atomically
from ues.redaction import Redactor

SAMPLE = Path(__file__).parents[2] / "formats/samples/saved-trial/trial.json"
AGENT = """
    emit(type="assistant", message={"content": [
        {"type": "text", "text": "Looking first.\\x1b[2J"},
        {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "cat m.txt"}}]})
    emit(type="user", message={"content": [
        {"type": "tool_result", "tool_use_id": "c1",
         "content": "old " + os.environ.get("SHOP_TOKEN", "")}]})
    Path("m.txt").write_text("new\\n"); result("Edited.")
"""


def saved_by(lab, outcome):
    return SavedTrial.load(EvidenceStore(lab.root), outcome.evidence["savedTrial"])


@pytest.fixture
def run(lab, cli, monkeypatch):
    """A finished run of one task, and a way to call `ues` in its project."""
    lab.write("evals/fixture/m.txt", "old\n")
    lab.write("evals/grade.sh", "grep -q new m.txt")
    lab.tasks({"fixture": "fixture", "grader": "grade.sh", "checks": []}, skills=[])
    lab.agent(AGENT)
    assert lab.pytest("--ues-runs=2").statuses == ["passed", "passed"]
    monkeypatch.chdir(lab.root)
    return lambda verb, *words: cli(verb, lab.shared / "s.json", *words, cwd=lab.root)


def test_show_prints_the_transcript_the_diff_and_the_grading(run, lab):
    assert len(run("show").json["trials"]) == 2
    shown = run("show", "t[ues-2]", "--text").out
    for line in ("Looking first.\\x1b[2J", "cat m.txt", "result:\n  old", "-old\n+new", "passed  "):
        assert line in shown
    assert run("show", "ues-1").json["files"]["changed"] == ["m.txt"]
    [user, looking, *_] = run("show", "ues-1", "--atif").json["steps"]
    assert (user["source"], looking["tool_calls"][0]["function_name"]) == ("user", "Bash")
    assert looking["observation"]["results"][0]["source_call_id"] == "c1"
    assert [run("show", name).code for name in ("t[", "nothing")] == [2, 2]
    shutil.rmtree(lab.root / ".ues-cache")
    assert run("show", "ues-1").code == run("regrade", "--out", "again.json").code == 2


def test_regrade_uses_todays_graders_and_runs_no_agent(run, lab):
    def regraded():
        done = run("regrade", "--out", "again.json")
        summary = Summary.load("again.json")
        assert (list(summary.inconsistencies()), len(lab.calls)) == ([], 2)
        return done.code, summary

    first = Summary.load(lab.shared / "s.json")
    code, same = regraded()
    assert (code, same.provenance.regraded) == (0, True)
    assert same.provenance.suite_digest == first.provenance.suite_digest
    assert not same.provenance.filtered

    lab.write("evals/grade.sh", "grep -q newer m.txt")
    code, stricter = regraded()
    assert (code, stricter.pass_rate) == (1, 0)
    assert stricter.outcomes[0].digest != first.outcomes[0].digest
    assert saved_by(lab, stricter.outcomes[0]).status == "failed"

    lab.write("evals/grade.sh", "true")
    assert "proves nothing" in regraded()[1].outcomes[0].message
    lab.write("evals/fixture/m.txt", "other\n")
    assert "fixture or set-up has changed" in regraded()[1].outcomes[0].message

    for foreign in ("evals/tasks.json", lab.shared / "s.json"):
        assert run("regrade", "--out", foreign).code == 2
        assert Path(foreign).exists()


def test_a_secret_is_not_saved_and_its_absence_passes_nothing(lab, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-credential")
    leak = 'Path("out.txt").write_text(os.environ["SHOP_TOKEN"])\n    '
    lab.agent(f"\n    {leak}{AGENT.lstrip()}", pass_env=["SHOP_TOKEN"])
    lab.tasks({"checks": [{"file": "out.txt", "contains": "made-up", "expect": False}]})
    outcome = lab.outcome()
    saved = saved_by(lab, outcome)
    assert (outcome.status, saved.files.missing) == ("failed", ["out.txt"])
    assert "made-up-credential" not in saved.model_dump_json()
    with pytest.raises(UesError, match=r"held a secret: out\.txt"):
        lab.trials()[0].regrade(outcome, saved)


def test_a_key_that_only_the_client_knows_is_not_saved(lab, monkeypatch):
    monkeypatch.setenv("GATEWAY", key := "plainwordswithnoshape")
    lab.write("evals/grade.sh", "cat out.txt; false")
    lab.tasks({"grader": "grade.sh"})
    script = "Path('out.txt').write_text(os.environ['UES_API_KEY']); result()"
    lab.agent(script, base_url="http://model.invalid/v1", api_key_env="GATEWAY")
    outcome = lab.outcome()
    assert outcome.evidence["changedFiles"] == ["out.txt"]
    assert key not in f"{outcome} {lab.store.read(outcome.evidence['savedTrial'])}"


def test_a_transcript_is_bounded(lab):
    lab.tasks()
    lab.agent("solve(); [tool('Bash', command='x ' * 100_000) for _ in range(100)]; result()")
    saved = saved_by(lab, lab.outcome())
    assert sum(step.kind == "call" for step in saved.transcript) == 100
    assert max(len(step.text) for step in saved.transcript) < 2 * MAX_STEP_CHARS
    assert len(saved.model_dump_json()) < 6_000_000


def state(folder):
    def of(path):
        if path.is_symlink():
            return path.readlink()
        return path.is_file() and (path.read_bytes(), path.stat().st_mode & 0o100)

    return {path.relative_to(folder): of(path) for path in folder.rglob("*")}


def test_a_workspace_is_built_again_exactly(tmp_path):
    for name in ("same", "edited", "gone/deep/a", "run.sh", "to-folder", "to-link/a", ".git/HEAD"):
        write_atomically(tmp_path / name, "old")
    fixture = Tree.of_folder(tmp_path)
    with fresh_workspace(fixture) as work, fresh_workspace(fixture) as again:
        (work / "to-folder").unlink()
        for name in ("edited", "to-folder/a", ".git/HEAD", ".git/objects/1", "node_modules/a/b.js"):
            write_atomically(work / name, "new\r\n")
        (work / "binary").write_bytes(b"\xff\0")
        (work / "run.sh").chmod(0o755)
        (work / "empty").mkdir()
        for name in ("gone", "to-link"):
            shutil.rmtree(work / name)
        (work / "to-link").symlink_to("to-folder")
        files = SavedFiles.of(fixture, work, fixture.changes_in(work), Redactor())
        files.apply_to(again)
        assert state(again) == state(work)
    assert "node_modules" not in files.diff


def test_the_agents_own_files_have_the_first_claim_on_the_room(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_files, "MAX_BYTES", 15)
    names = ["node_modules/a.js", "src.js"]
    for name in names:
        write_atomically(tmp_path / name, "x" * 10)
    assert SavedFiles.of(Tree(), tmp_path, names, Redactor()).missing == names[:1]


@pytest.mark.parametrize("path", ["../outside", "/outside", "."])
def test_a_saved_trial_writes_only_its_workspace(tmp_path, path):
    files = SavedFiles(changed=[], diff="", entries=[SavedFile(path=path, kind="text")])
    with pytest.raises(UesError, match="outside its workspace"):
        files.apply_to(tmp_path)


def test_the_stored_format_opens_and_a_newer_one_is_refused(tmp_path):
    store, data = EvidenceStore(tmp_path), json.loads(SAMPLE.read_bytes())
    saved = SavedTrial.load(store, store.put(data).ref)
    assert saved.model_dump(mode="json", exclude_unset=True) == data
    assert [step["step_id"] for step in to_atif(saved, "t")["steps"]] == [1, 2]
    with pytest.raises(NewerFormatError):
        SavedTrial.load(store, store.put(data | {"formatVersion": 2}).ref)


@pytest.mark.parametrize(
    ("ending", "seconds", "limit", "stands"),
    [
        ("timeout", 20, 20, True),
        ("timeout", 20, 50, False),
        ("exited", 20, 50, True),
        ("exited", 50, 20, False),
    ],
)
def test_regrading_does_not_pass_a_trial_off_as_one_of_another_time_limit(
    lab, ending, seconds, limit, stands
):
    lab.tasks()
    outcome = lab.outcome()
    saved = saved_by(lab, outcome)
    receipt = saved.receipt.model_copy(update={"ending": ending, "duration_ms": seconds * 1000})
    lab.tasks({"timeoutSeconds": limit})
    with nullcontext() if stands else pytest.raises(UesError, match=f"limit is now {limit} s"):
        assert lab.trials()[0].regrade(outcome, saved.model_copy(update={"receipt": receipt}))


def test_a_new_check_on_tools_does_not_pass_what_a_hidden_subagent_did(lab):
    script = """
    solve()
    call = {"id": "1", "type": "collab_tool_call", "tool": "spawn_agent", "status": "completed"}
    emit(type="item.completed", item=call)
    emit(type="turn.completed", usage={"input_tokens": 1, "output_tokens": 1})
    """
    lab.agent(script, stream="codex")
    lab.tasks()
    outcome = lab.outcome()
    assert lab.regraded(outcome).status == "passed"
    lab.tasks({"checks": [{"file": "out.txt"}, {"tool": "bash", "expect": False}]})
    with pytest.raises(UesError, match="cannot see what the agent's subagent did"):
        lab.regraded(outcome)
