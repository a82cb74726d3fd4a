import hashlib
import json
import time

import pytest

from ues.context.references import cited_by_work
from ues.errors import InputError, UesError
from ues.workflow.items import checks, gates, leases, progress
from ues.workflow.items.context_pack import context_pack
from ues.workflow.items.item import WorkItem
from ues.workflow.items.state import timestamp
from ues.workflow.locks import RefusedError


def started(item, task="a"):
    return leases.start(item, task)["runId"]


def finish(repo, item, task):
    run = started(item, task)
    repo.write(f"{task}.txt")
    checks.verify_command(item, task, run)
    gates.complete(item, task, run, "it passed")


def test_the_originals_commands_take_an_item_from_init_to_finalize(repo, cli):
    def work(*arguments, code=0):
        done = cli("work", *arguments, cwd=repo.root)
        assert done.code == code, done.err
        return done

    repo.plan(repo.task("a", risk="high"))
    assert work("init", "demo", "--goal", "A goal").json["status"] == "planning"
    planned = work("plan", "demo", "PLAN.json", ".").json
    compact = json.dumps(json.loads(repo.read("PLAN.json")), separators=(",", ":"))
    assert planned["planHash"] == hashlib.sha256(compact.encode()).hexdigest()
    assert "not approved" in work("start", "demo", "a", code=1).err
    assert "--verdict" in work("gate-receipt", "demo", "plan", "--evidence", "e", code=2).err
    gate = ("--verdict", "PASS", "--evidence", "read it")
    work("gate-receipt", "demo", "plan", *gate, "--out", "gate.json")
    assert work("approve-plan", "demo", "--receipt-file", "gate.json").json["status"] == "ready"

    start = work("start", "demo", "a", "--lease-ms", "5").json
    assert start["record"]["leaseExpiresAt"] > timestamp(20_000)
    assert start["contextPack"]["contextSchemaVersion"] == 6
    own = ("demo", "a", "--run-id", start["record"]["runId"])
    assert work("attach-session", *own, "--session-id", "s").json["owner"]["sessionID"] == "s"
    assert work("checkpoint", *own).json["nextAction"]["type"] == "continue-task"
    work("verify-command", *own, "--", "grep", "-q", "ok", "a.txt", code=2)
    repo.write("a.txt")
    assert work("verify-command", *own, ".", "--", "grep", "-q", "ok", "a.txt").json["receipt"][
        "passed"
    ]
    assert work("complete", *own, "--evidence", "e").json["evidenceStrength"] == "receipt-backed"

    work("gate-receipt", "demo", "integration", *gate, "--out", "gate.json")
    work("verify-integration", "demo", *gate, "--receipt-file", "gate.json")
    assert work("finalize", "demo", "--evidence", "e").json["status"] == "completed"
    assert work("events", "demo", "--limit", "1").json[0]["type"] == "work.finalized"
    assert json.loads(repo.read(".ues-work/demo/STATE.json"))["status"] == "completed"
    entries = json.loads(repo.read(".ues-work/demo/EVIDENCE.json"))["entries"]
    assert [e["task"] for e in entries] == ["a", "__integration_verification__", "__integration__"]


@pytest.mark.parametrize(
    ("verification", "argv"),
    [
        (["grep -q ok a.txt"], ["true"]),
        (["echo && false"], ["echo", "&&", "false"]),
        (["true", "false"], ["true"]),
    ],
)
def test_only_all_of_the_plans_own_checks_complete_a_task(repo, verification, argv):
    item = repo.item(repo.task("a", verification=verification))
    run = started(item)
    checks.verify_command(item, "a", run, argv)
    with pytest.raises(RefusedError, match="has not passed"):
        gates.complete(item, "a", run, "trust me")


@pytest.mark.parametrize("path", ["a.txt", "new.txt", "untracked.txt", "kept.log", "inner/file"])
def test_any_edit_after_the_check_voids_its_receipt(repo, path):
    repo.write(".gitignore", "*.log\n")
    repo.write("kept.log")
    repo.write("a.txt")
    repo.git("add", "-f", ".")
    repo.git("update-index", "--assume-unchanged", "a.txt")
    repo.git("init", "-q", "inner")
    repo.write("inner/file")
    repo.write("untracked.txt")
    item = repo.item("a")
    run = started(item)
    checks.verify_command(item, "a", run)
    repo.write(path, "no\n")
    with pytest.raises(RefusedError, match="has not passed"):
        gates.complete(item, "a", run, "it passed")


def test_by_products_of_checks_and_a_commit_leave_a_receipt_good(repo):
    item = repo.item(repo.task("a", verification=["echo $$ >one.xml", "echo $$ >two.xml"]))
    run = started(item)
    checks.verify_command(item, "a", run)
    repo.commit()
    assert gates.complete(item, "a", run, "e")["status"] == "completed"


def test_a_check_proves_nothing_of_a_source_that_changed_while_it_ran(repo):
    repo.write("a.txt")
    item = repo.item(repo.task("a", verification=["test -s a.txt && echo $$ >a.txt"]))
    run = started(item)
    assert checks.verify_command(item, "a", run)[0].receipt["disturbed"] == ["a.txt"]
    with pytest.raises(RefusedError):
        gates.complete(item, "a", run, "e")


def test_a_later_failure_or_another_run_voids_a_pass(repo, tmp_path):
    (flag := tmp_path / "flag").touch()
    item = repo.item(repo.task("a", verification=[f"rm {flag}"]))
    run = started(item)
    assert [checks.verify_command(item, "a", run)[0].is_valid for _ in range(2)] == [True, False]
    with pytest.raises(RefusedError):
        gates.complete(item, "a", run, "e")
    flag.touch()
    checks.verify_command(item, "a", run)
    leases.recover(item, force=True)
    with pytest.raises(RefusedError, match="has not passed"):
        gates.complete(item, "a", started(item), "e")


def test_a_plan_edited_after_approval_needs_approval_again(repo):
    item = repo.item("a")
    run = started(item)
    item.plan_file.write_text(item.plan_file.read_text().replace("grep -q ok a.txt", "true"))
    assert progress.status(item)["status"] == "awaiting-plan-approval"
    with pytest.raises(RefusedError, match="edited after its approval"):
        checks.verify_command(item, "a", run)
    with pytest.raises(RefusedError, match="while tasks are running"):
        gates.approve_plan(item, "the executor approves")


def test_a_new_plan_keeps_only_the_tasks_that_are_unchanged(repo):
    item = repo.item("a", "b", "gone")
    for task in "ab":
        finish(repo, item, task)
    item = repo.item("a", repo.task("b", acceptance=["More"]), "c", approve=True)
    statuses = {name: record["status"] for name, record in item.state.tasks.items()}
    assert statuses == {"a": "completed", "b": "pending", "c": "pending"}


def test_editing_the_state_or_the_journal_gains_nothing(repo):
    item = repo.item("a")
    started(item)
    for file in (item.folder / "STATE.json", item.journal.file):
        file.write_text(file.read_text().replace('"running"', '"completed"'))
    with pytest.raises(InputError, match="lost its last lines"):
        WorkItem.open(repo.root, "demo")
    for file in item.folder.glob("EVENTS.*"):
        file.unlink()
    with pytest.raises(InputError, match="only a view"):
        WorkItem.open(repo.root, "demo")


@pytest.mark.parametrize("also_lost", [None, "STATE.json", "EVENTS.count.json"])
def test_a_verdict_lost_from_the_journals_end_does_not_revive_a_pass(repo, cli, also_lost):
    item = repo.item("a")
    finish(repo, item, "a")
    gates.verify_integration(item, "PASS", "fine")
    passed = item.journal.file.read_bytes()
    time.sleep(0.002)  # the view has the time of the last event, in milliseconds
    gates.verify_integration(item, "FAIL", "it corrupts data")
    item.journal.file.write_bytes(passed)
    if also_lost:
        (item.folder / also_lost).unlink()
    with pytest.raises(InputError, match="lost its last lines"):
        gates.finalize(item, "done")
    assert "--accept-lost-events" in cli("work", "status", "demo", cwd=repo.root).err
    recovered = cli("work", "recover", "demo", "--accept-lost-events", cwd=repo.root).json
    assert (recovered["status"], recovered["counts"]["completed"]) == ("awaiting-plan-approval", 1)
    gates.approve_plan(item, "again")
    with pytest.raises(RefusedError, match="integration has not passed"):
        gates.finalize(item, "done")


def test_a_line_cut_short_anywhere_is_a_step_that_never_happened(repo):
    item = repo.item("a")
    count = item.folder / "EVENTS.count.json"
    before, counted = item.journal.file.read_bytes(), count.read_bytes()
    started(item)
    whole = item.journal.file.read_bytes()
    for end in (len(before) + 1, len(whole) - 30, len(whole) - 1):
        item.journal.file.write_bytes(whole[:end])
        count.write_bytes(counted)  # the writer died before it could count the line
        run = started(WorkItem.open(repo.root, "demo"))
        record = WorkItem.open(repo.root, "demo").state.tasks["a"]
        assert (record["runId"], record["attempts"]) == (run, 1)


def test_start_respects_dependencies_shared_files_and_blockers(repo):
    item = repo.item("a", repo.task("b", dependsOn=["a"]), repo.task("c", files=["./A.txt"]), "d")
    started(item)
    for task, cause in {"a": "already running", "b": "waits for a", "c": "shares files"}.items():
        with pytest.raises(RefusedError, match=cause):
            started(item, task)
    progress.add_note(item, "blockers", "no key")
    with pytest.raises(RefusedError, match="blocked: no key"):
        started(item, "d")
    progress.unblock(item, "no key")
    assert started(item, "d")


def test_an_expired_lease_passes_on_and_its_holder_can_write_no_more(repo, monkeypatch):
    item = repo.item("a")
    repo.write("a.txt")
    old = started(item)
    checks.verify_command(item, "a", old)
    with pytest.raises(RefusedError, match="leased until"):
        leases.recover_task(item, "a")
    monkeypatch.setattr(leases, "timestamp", lambda later=0: timestamp(later + 400_000))
    leases.heartbeat(item, "a", old)
    monkeypatch.setattr(leases, "timestamp", lambda later=0: timestamp(later + 800_000))
    assert progress.resume(item)["recovered"] == []
    monkeypatch.setattr(leases, "timestamp", lambda later=0: timestamp(later + 1_100_000))
    assert progress.resume(item)["recovered"] == ["a"]
    started(item)
    writes = [
        lambda: leases.heartbeat(item, "a", old),
        lambda: leases.attach_session(item, "a", old, "s"),
        lambda: leases.fail(item, "a", old, "why"),
        lambda: checks.verify_command(item, "a", old),
        lambda: gates.complete(item, "a", old, "e"),
        lambda: progress.checkpoint(item, "a", old),
        lambda: progress.checkpoint_resumed(item, "a", old),
    ]
    for write in writes:
        with pytest.raises(leases.LeaseError):
            write()


def test_a_retry_sees_its_failure_and_gc_spares_what_it_cites(repo):
    item = repo.item("a")
    leases.fail(item, "a", started(item), "the cause " + "x" * 10_000)
    started(item)
    pack = context_pack(item, "a")
    failure = pack["workingState"]["lastFailure"]
    assert failure["reason"].startswith("the cause")
    assert (pack["attempt"], pack["evidenceBudget"]["stage"]) == (2, "diagnose")
    item.store.gc(cited_by_work(repo.root), max_entries=0)
    assert len(item.store.read(failure["evidenceRef"])) == 10_010


def test_gate_receipts_are_bound_to_their_subject(repo):
    item = repo.item("a", "b")
    with pytest.raises(RefusedError, match="strict"):
        gates.approve_plan(item, "fine")
    failed = gates.gate_receipt(item, "plan", verdict="FAIL", evidence="no")
    with pytest.raises(RefusedError, match="verdict is FAIL"):
        gates.approve_plan(item, "fine", failed)
    other = gates.gate_receipt(item, "integration", verdict="PASS", evidence="yes")
    with pytest.raises(RefusedError, match="integration-verification"):
        gates.approve_plan(item, "fine", other)
    stale = gates.gate_receipt(item, "plan", verdict="PASS", evidence="yes")
    with pytest.raises(RefusedError, match="plan has changed"):
        gates.approve_plan(repo.item("a", "c", approve=True), "fine", stale)


def test_integration_runs_the_checks_whatever_the_verifier_says(repo):
    item = repo.item("a")
    with pytest.raises(RefusedError, match="not every task"):
        gates.verify_integration(item, "PASS", "fine")
    finish(repo, item, "a")
    repo.write("a.txt", "spoilt")
    assert gates.verify_integration(item, "PASS", "fine")["verdict"] == "FAIL"
    with pytest.raises(RefusedError):
        gates.finalize(item, "done")
    repo.write("a.txt")
    assert gates.verify_integration(item, "PASS", "fine")["verdict"] == "PASS"
    repo.write("later.txt")
    with pytest.raises(RefusedError, match="as it is now"):
        gates.finalize(item, "done")


def test_an_item_of_the_original_tool_is_taken_over(repo):
    plan = {"goal": "Old", "tasks": [repo.task("a"), repo.task("b")]}
    digest = hashlib.sha256(json.dumps(plan, separators=(",", ":")).encode()).hexdigest()
    state = {
        "schemaVersion": 4,
        "slug": "old",
        "status": "executing",
        "planHash": digest,
        "planApproval": {"status": "passed", "planHash": digest},
        "decisions": ["keep it small"],
        "tasks": {
            "a": {"status": "completed", "attempts": 1},
            "b": {"status": "failed", "attempts": 1, "lastFailure": {"reason": "it broke"}},
        },
    }
    repo.write(".ues-work/old/PLAN.json", json.dumps(plan, indent=2))
    repo.write(".ues-work/old/STATE.json", json.dumps(state | {"schemaVersion": 5}))
    repo.write(".ues-work/old/EVENTS.jsonl", '{"schemaVersion":1,"type":"work.init"}\n')
    with pytest.raises(InputError, match="format version 5"):
        WorkItem.open(repo.root, "old")
    repo.write(".ues-work/old/STATE.json", json.dumps(state))
    item = WorkItem.open(repo.root, "old")
    assert progress.status(item)["ready"] == ["b"]
    assert context_pack(item, "b")["workingState"]["lastFailure"]["reason"] == "it broke"
    assert [event["type"] for event in item.journal.latest(9)] == ["work.init", "work.adopted"]


@pytest.mark.parametrize(("slug", "message"), [("../x", "not a slug"), ("dem", "mean 'demo'")])
def test_a_wrong_slug_is_told(repo, slug, message):
    repo.item("a")
    with pytest.raises(UesError, match=message):
        WorkItem.open(repo.root, slug)
