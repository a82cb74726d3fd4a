"""Samples that version 1 wrote: the evidence store, a work item, a conversation and an episode."""

import re
import shutil
from pathlib import Path

import pytest

from ues import ContextEngine, Conversation, EvidenceStore
from ues.documents import Document
from ues.errors import InputError, NewerFormatError
from ues.evals.episodes import read_cases
from ues.evals.episodes.recorder import record_episodes
from ues.evals.options import RunOptions
from ues.settings import Project
from ues.workflow.items import checks, gates, leases, progress
from ues.workflow.items.item import WorkItem

PLACES = {
    "evidence-store": ".ues-cache/evidence-v1",
    "work-item": ".ues-work/notes",
    "conversation": ".",
    "episodes": ".",
}


@pytest.fixture
def root(tmp_path):
    for name, place in PLACES.items():
        sample = Path(__file__).with_name("samples") / name
        shutil.copytree(sample, tmp_path / place, dirs_exist_ok=True)
    return tmp_path


def restored(root):
    return Conversation.restore(ContextEngine(root), root / "conversation.json")


def episode(root):
    [case] = read_cases(Document.load(root / "episodes.yaml"), RunOptions(project=Project(root)))
    return case


def test_the_store_gives_its_text_and_its_bytes(root):
    store = EvidenceStore(root)
    status = store.status(verify=True)
    contents = {record.kind: store.get(record.ref).content for record in status.records}
    assert (contents, status.damaged) == ({"tool-output": "3 passed\n", "file": "iVBORwA="}, [])


def test_the_work_item_goes_on_where_it_stood(root):
    item = WorkItem.open(root, "notes")
    status = progress.status(item)
    assert (status["ready"], status["decisions"][0]["text"]) == (["b"], "Keep them short")
    assert status["tasks"]["b"]["lastFailure"]["reason"] == "No text yet"
    assert [(each["check"], each["passed"]) for each in item.state.receipts] == [
        ("test -s a.txt", True)
    ]
    gates.approve_plan(item, receipt=gates.GateReceipt.load(item.folder / "plan-receipt.json"))
    run = leases.start(item, "b")["runId"]
    (root / "b.txt").write_text("ok")
    checks.verify_command(item, "b", run)
    gates.complete(item, "b", run, "It passed")
    assert progress.status(item)["status"] == "integration-verification"


def test_the_count_of_a_work_items_events_is_read(root):
    folder = root / ".ues-work/notes"
    shutil.copy(Path(__file__).with_name("samples") / "work-item-count/EVENTS.count.json", folder)
    (folder / "STATE.json").unlink()
    journal = WorkItem.open(root, "notes").journal.file
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="lost its last lines"):
        WorkItem.open(root, "notes")


def test_the_conversation_goes_on_where_it_stood(root):
    conversation = restored(root)
    messages = conversation.request().messages
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "tool", "user"]
    assert "RATE = 16" in messages[3]["content"]
    assert len(conversation.telemetry.request_chars) == 2


def test_the_episode_replays(root):
    outcome = episode(root).run()
    assert (outcome.status, outcome.metrics["toolCalls"]) == ("passed", 2)


@pytest.mark.parametrize(
    ("files", "use"),
    [
        (".ues-cache/*/*/*.json", lambda root: EvidenceStore(root).put("3 passed\n")),
        (".ues-cache/*/*/*.json", lambda root: EvidenceStore(root).gc(max_entries=0)),
        (".ues-work/*/EVENTS.jsonl", lambda root: WorkItem.open(root, "notes")),
        (".ues-work/*/PLAN.json", lambda root: leases.start(WorkItem.open(root, "notes"), "b")),
        (
            ".ues-work/*/plan-receipt.json",
            lambda root: gates.GateReceipt.load(root / ".ues-work/notes/plan-receipt.json"),
        ),
        ("conversation.json", restored),
        ("episodes.yaml", episode),
        ("wrong-rate.json", lambda root: episode(root).run()),
        ("wrong-rate.json", lambda root: list(record_episodes(root / "episodes.yaml"))),
    ],
)
def test_a_newer_version_is_refused_and_left_as_it_is(root, files, use):
    for file in root.glob(files):
        text = file.read_text().replace('"goal": "Two', '"schemaVersion": 1, "goal": "Two')
        file.write_text(re.sub(r'(ersion"?: ?)1\b', r"\g<1>9", text))
    before = {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}
    with pytest.raises(NewerFormatError, match="format version 9"):
        use(root)
    assert {file: file.read_bytes() for file in before} == before
