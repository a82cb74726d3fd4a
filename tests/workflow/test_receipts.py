"""What a receipt proves, and what it does not."""

import os

import pytest

from tests.workflow.test_work_items import finish, started
from ues.errors import InputError, UesError
from ues.workflow.items import checks, gates, leases, progress
from ues.workflow.items.item import WorkItem
from ues.workflow.locks import RefusedError
from ues.workflow.workspace.worktree import Worktree


def finished(repo, **fields):
    item = repo.item(repo.task("a", **fields))
    finish(repo, item, "a")
    return item


def word(item, out, **given):
    gates.gate_receipt(item, "integration", verdict="PASS", evidence="read it", out=out, **given)
    return out


def test_a_failure_before_a_semicolon_counts(repo):
    item = repo.item(repo.task("a", verification=["false; true"]))
    [result] = checks.verify_command(item, "a", started(item))
    assert result.failure == "`false; true` failed with exit code 1"


def test_deleting_what_a_failed_check_left_does_not_revive_a_pass(repo, tmp_path):
    (flag := tmp_path / "flag").touch()
    item = repo.item(repo.task("a", verification=[f"rm {flag} || {{ touch core; false; }}"]))
    run = started(item)
    assert [checks.verify_command(item, "a", run)[0].is_valid for _ in range(2)] == [True, False]
    (repo.root / "core").unlink()
    with pytest.raises(RefusedError, match="has not passed"):
        gates.complete(item, "a", run, "e")


def test_a_check_run_by_itself_cannot_spoil_what_another_passed_on(repo):
    repo.write("a.txt")
    lines = ["grep -q ok a.txt", "echo no >a.txt"]
    item = repo.item(repo.task("a", verification=lines, deterministic=True))
    run = started(item)
    for line in lines:
        checks.verify_command(item, "a", run, [line])
    with pytest.raises(RefusedError, match="has not passed"):
        gates.complete(item, "a", run, "e")
    assert [each.is_valid for each in checks.verify_command(item, "a", run)] == [False]


@pytest.mark.parametrize("edit", ["drop", "spoil", "swap", "repeat"])
def test_a_failure_cannot_be_edited_out_of_the_journal(repo, tmp_path, edit):
    (flag := tmp_path / "flag").touch()
    item = repo.item(repo.task("a", verification=[f"rm {flag}"]))
    run = started(item)
    for _ in range(2):
        checks.verify_command(item, "a", run)
    leases.heartbeat(item, "a", run)
    *rest, passed, failed, last = item.journal.file.read_bytes().splitlines(keepends=True)
    lines = {
        "drop": [passed, last],
        "spoil": [passed, failed.replace(b"false", b"true"), last],
        "swap": [failed, passed, last],
        "repeat": [passed, failed, last, passed],
    }[edit]
    item.journal.file.write_bytes(b"".join([*rest, *lines]))
    with pytest.raises(InputError, match=r"EVENTS.jsonl:\d+: does not follow"):
        WorkItem.open(repo.root, "demo")


def test_a_verifiers_word_does_not_outlast_a_later_verdict(repo, tmp_path):
    item = finished(repo, risk="high")
    file = word(item, tmp_path / "word.json")
    for _ in range(2):
        assert gates.verify_integration(item, "PASS", "", receipt_file=file)["verdict"] == "PASS"
    gates.verify_integration(item, "PARTIAL", "a case is missing")
    with pytest.raises(RefusedError, match="older than the last verdict, PARTIAL"):
        gates.verify_integration(item, "PASS", "", receipt_file=file)
    result = gates.verify_integration(item, "PASS", "", receipt_file=word(item, file))
    assert (result["verdict"], result["evidence"]) == ("PASS", "read it")


def test_a_verifiers_word_does_not_outlast_the_plan(repo, tmp_path):
    item = finished(repo)
    file = word(item, tmp_path / "word.json")
    item.plan_file.write_text(item.plan_file.read_text().replace("Demo", "Much more"))
    gates.approve_plan(item, "fine")
    with pytest.raises(RefusedError, match="plan has changed"):
        gates.verify_integration(item, "PASS", "", receipt_file=file)


def test_a_verifiers_word_goes_with_its_own_report(repo, tmp_path):
    item = finished(repo)
    file = word(item, tmp_path / "word.json", report="All good")
    with pytest.raises(RefusedError, match="report is not the one"):
        gates.verify_integration(item, "PASS", "", report="Better still", receipt_file=file)
    for report in (None, "All good"):
        gates.verify_integration(item, "PASS", "", report=report, receipt_file=file)
    assert repo.read(f".ues-work/demo/reports/{gates.INTEGRATION}.md") == "All good"


def test_a_receipt_of_another_item_approves_nothing(repo):
    item = repo.item("a")
    own = gates.gate_receipt(item, "plan", verdict="PASS", evidence="Read it", verifier="me")
    with pytest.raises(RefusedError, match="of 'other'"):
        gates.approve_plan(item, receipt=own.model_copy(update={"slug": "other"}))
    gates.approve_plan(item, receipt=own)
    approval = item.state.header["planApproval"]
    assert (approval["evidence"], approval["receiptID"]) == ("Read it", own.id)
    assert (own.verifier, own.workspace_fingerprint) == ("me", None)
    assert [event["type"] for event in item.journal.latest(2)] == ["plan.approved"] * 2


def test_no_gate_opens_without_evidence(repo):
    item = finished(repo)
    for step in (
        lambda: gates.approve_plan(item),
        lambda: gates.verify_integration(item, "PASS", ""),
        lambda: gates.finalize(item, " "),
    ):
        with pytest.raises(UesError, match="--evidence is needed"):
            step()


@pytest.mark.parametrize("saved", ["by --out", "by the shell", "afterwards"])
def test_a_receipt_in_the_project_holds_for_all_but_itself(repo, saved):
    item, file = finished(repo), repo.root / "word.json"
    if saved != "afterwards":
        file.touch()
    given = {"verdict": "PASS", "evidence": "read it", "out": file if saved == "by --out" else None}
    receipt = gates.gate_receipt(item, "integration", **given)
    file.write_text(receipt.model_dump_json())
    passed = gates.verify_integration(item, "PASS", "", report="More", receipt_file=file)
    assert (passed["verdict"], receipt.plan_hash) == ("PASS", None)
    repo.write("later.txt")
    with pytest.raises(RefusedError, match="workspace has changed"):
        gates.verify_integration(item, "PASS", "", receipt_file=file)


def test_the_evidence_says_what_backs_each_step(repo):
    item = repo.item(repo.task("a", verification=["grep -q ok a.txt", "true"]))
    repo.write("a.txt")
    run = started(item)
    checks.verify_command(item, "a", run)
    assert repo.read(gates.complete(item, "a", run, "e", "At length")["report"]) == "At length"
    repo.write("a.txt", "spoilt")
    gates.verify_integration(item, "FAIL", "On my word")
    gates.verify_integration(item, "PASS", "Fine")
    lines = ["grep -q ok a.txt", "true"]
    assert [(each["evidenceStrength"], each["verification"]) for each in item.state.entries] == [
        ("receipt-backed", lines),
        ("narrative", []),
        ("receipt-backed", lines),
    ]


def test_only_an_approved_item_with_no_blocker_closes(repo):
    item = finished(repo)
    gates.verify_integration(item, "PASS", "fine")
    progress.add_note(item, "blockers", "no key")
    with pytest.raises(RefusedError, match="blocked: no key"):
        gates.finalize(item, "done")
    progress.unblock(item)
    plan = item.plan_file.read_text()
    item.plan_file.write_text(plan.replace("Demo", "More"))
    with pytest.raises(RefusedError, match="edited after its approval"):
        gates.finalize(item, "done")
    item.plan_file.write_text(plan)
    gates.finalize(item, "done")
    assert progress.status(item)["status"] == "completed"


def test_integration_counts_only_for_a_whole_plan_that_is_done(repo):
    item = repo.item("a")
    with pytest.raises(RefusedError, match="not every task"):
        gates.verify_integration(item, "PASS", "fine")
    with pytest.raises(RefusedError, match="not every task"):
        gates.record_integration(item, "FAIL", "no", [], [])
    assert not item.state.receipts
    finish(repo, item, "a")
    with pytest.raises(RefusedError, match="plan changed while"):
        gates.record_integration(item, "PASS", "fine", [], [])


@pytest.mark.parametrize(
    ("argv", "is_own"),
    [
        (["test", "1", "=", "1"], True),
        (["test 1 = 1"], True),
        (["/bin/sh", "-c", "test 1 = 1"], True),
        (["sh", "-c", "true"], False),
        (["echo", "-c", "test 1 = 1"], False),
    ],
)
def test_a_command_is_the_plans_own_only_in_these_spellings(repo, argv, is_own):
    item = repo.item(repo.task("a", verification=["test 1 = 1"]))
    [result] = checks.verify_command(item, "a", started(item), argv)
    receipt = result.receipt
    assert (bool(receipt["check"]), [receipt["command"], *receipt["args"]]) == (is_own, argv)


@pytest.mark.parametrize(
    ("check", "command", "failure"),
    [
        ("echo $$ >a.txt", "echo", "passed, but these changed while it ran: a.txt"),
        ("echo '# pass 0'", "echo", "ran no tests"),
        ("sleep 9", "sleep", "did not finish (timeout)"),
        ("false # it's", "false # it's", "failed with exit code 1"),
    ],
)
def test_a_check_that_does_not_hold_says_why(repo, check, command, failure):
    repo.write("ues.toml", "[workflow]\ncheck_timeout_seconds = 1\n")
    item = repo.item(repo.task("a", verification=[check]))
    results = checks.verify_command(item, "a", started(item))
    assert failure in checks.first_failure(results)
    assert results[0].receipt["command"] == command


@pytest.mark.parametrize(
    ("lines", "deterministic", "argv", "runs"),
    [
        (["true", "echo ok >a.txt"], False, [], 4),
        (["echo ok >a.txt"], False, [], 2),
        (["true", "echo $$ >a.txt"], True, [], 4),
        (["echo $$ >a.txt", "true"], True, [], 2),
        (["echo $$ >a.txt"], True, ["echo $$ >a.txt"], 1),
    ],
)
def test_checks_that_saw_an_older_source_run_once_more(repo, lines, deterministic, argv, runs):
    item = repo.item(repo.task("a", verification=lines, deterministic=deterministic))
    run = started(item)
    checks.verify_command(item, "a", run, argv)
    assert len(item.state.receipts) == runs
    assert gates.complete(item, "a", run, "e")["status"] == "completed"


def test_only_the_owner_runs_a_check_and_keeps_its_receipt(repo):
    item = repo.item(repo.task("a", verification=["touch ran"]))
    run = started(item)
    with pytest.raises(UesError, match="command is empty"):
        checks.verify_command(item, "a", run, [""])
    checker = checks.Checker(item, item.snapshots.project, "a", run)
    leases.recover(item, force=True)
    with pytest.raises(leases.LeaseError):
        checks.verify_command(item, "a", run)
    assert not (repo.root / "ran").exists()
    with pytest.raises(leases.LeaseError):
        checker.run_all([item.task("a")])
    assert not item.state.receipts


def test_a_pass_in_a_worktree_proves_nothing_of_the_project(repo, tmp_path):
    item = repo.item(repo.task("a", verification=["true"]))
    run, tree = started(item), item.snapshots.project.snapshot()
    (worktree := Worktree(item.snapshots, tmp_path / "home")).open(tree, tree)
    assert checks.Checker(item, worktree.folder, "a", run).run_all([item.task("a")])[0].is_valid
    with pytest.raises(RefusedError, match="has not passed"):
        gates.complete(item, "a", run, "e")


@pytest.mark.parametrize(
    ("files", "first"),
    [([], None), (["pyproject.toml"], "."), (["pyproject.toml", "src/a.py"], "src")],
)
def test_a_worktrees_python_code_comes_before_the_installed(
    repo, tmp_path, monkeypatch, files, first
):
    monkeypatch.setenv("PYTHONPATH", "theirs")
    for file in files:
        repo.write(file, "")
    item = repo.item(repo.task("a", verification=['printf %s "$PYTHONPATH"']))
    run, tree = started(item), item.snapshots.project.snapshot()
    (worktree := Worktree(item.snapshots, tmp_path / "home")).open(tree, tree)
    [there] = checks.Checker(item, worktree.folder, "a", run).run_all([item.task("a")])
    assert there.output == (f"{worktree.path / first}{os.pathsep}theirs" if first else "theirs")
    assert checks.verify_command(item, "a", run)[0].output == "theirs"


@pytest.mark.parametrize(("first", "then", "proven"), [("ok", "no", True), ("no", "ok", False)])
def test_a_receipt_speaks_only_of_the_workspace_that_it_ended_on(repo, first, then, proven):
    item = repo.item("a")
    run = started(item)
    for text in (first, then):
        repo.write("a.txt", text)
        checks.verify_command(item, "a", run)
    repo.write("a.txt", first)
    tree = item.snapshots.project.snapshot()
    assert all(checks.proof(item, item.task("a"), run, tree).values()) == proven


def test_a_pass_does_not_hold_for_a_tracked_file_that_it_rewrote_and_that_is_restored(repo):
    repo.write("lib.txt")
    repo.commit()
    item = repo.item(repo.task("a", verification=["echo done; echo new >lib.txt"]))
    run = started(item)
    [result] = checks.verify_command(item, "a", run, item.task("a").checks)
    assert result.receipt["disturbed"] == ["lib.txt"]
    assert item.store.read(result.receipt["evidenceRef"]) == b"done\n"
    repo.write("lib.txt")
    with pytest.raises(RefusedError, match="has not passed"):
        gates.complete(item, "a", run, "e")


def test_a_run_of_many_checks_ends_at_the_first_failure(repo):
    item = repo.item(repo.task("a", verification=["test -s 'a b'", "true"]))
    [result] = checks.verify_command(item, "a", started(item))
    assert (result.receipt["args"], result.receipt["evidenceRef"]) == (["-s", "a b"], None)
