import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from ues.agents.agent import RunRequest
from ues.agents.receipt import Receipt
from ues.agents.receipt_store import ReceiptStore, UnfinishedRequestError
from ues.errors import UesError
from ues.settings import Project

COUNTING = """
    open("runs", "a").write("x")
    tool("Bash")
    result("private answer", usage={"input_tokens": 9, "output_tokens": 0})
"""


@pytest.fixture
def store(tmp_path):
    return ReceiptStore(tmp_path / "receipts")


@pytest.fixture
def job(workspace):
    return RunRequest(id="task/1", prompt="private prompt", workspace=workspace)


@pytest.fixture
def stored(store, job, fake_agent):
    store.execute(fake_agent(COUNTING), job)
    [file] = store.folder.glob("*.json")
    return file


def test_a_replay_never_reruns(store, job, fake_agent):
    first = store.execute(fake_agent(COUNTING), job)
    again = ReceiptStore(store.folder).execute(fake_agent(COUNTING), job)
    assert (again.receipt, again.run) == (first.receipt, None)
    assert again.receipt.usage.output_tokens == 0
    assert (job.workspace / "runs").read_text() == "x"


def test_of_many_at_once_one_runs(store, job, fake_agent):
    def attempt(_):
        with suppress(UnfinishedRequestError):
            store.execute(fake_agent(COUNTING), job)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(attempt, range(6)))
    assert (job.workspace / "runs").read_text() == "x"


def test_an_interrupted_request_is_not_run_again(store, job, fake_agent):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.execute(fake_agent(COUNTING), job, on_event=interrupt)
    with pytest.raises(UnfinishedRequestError):
        store.execute(fake_agent(COUNTING), job)


def test_a_receipt_is_bound_to_request_skills_and_profile(store, job, fake_agent, write_skill):
    skill = write_skill(job.workspace.with_name("minutes"), "one")
    job = replace(job, skills={"minutes": skill})
    store.execute(fake_agent(COUNTING), job)
    with pytest.raises(UesError, match="another request or profile"):
        store.execute(fake_agent(COUNTING), replace(job, prompt="other"))
    with pytest.raises(UesError, match="another request or profile"):
        store.execute(fake_agent(COUNTING, model="other"), job)
    write_skill(skill, "two")
    with pytest.raises(UesError, match="another request or profile"):
        store.execute(fake_agent(COUNTING), job)


def test_receipts_are_private_and_never_replaced(store, job, stored):
    assert (store.folder.stat().st_mode & 0o777, stored.stat().st_mode & 0o777) == (0o700, 0o600)
    assert "private" not in stored.read_text()
    with pytest.raises(UesError, match="never replaced"):
        store.put(job.id, store.get(job.id))
    store.folder.chmod(0o755)
    with pytest.raises(UesError, match="chmod 700"):
        store.get(job.id)


def test_the_store_lies_outside_the_workspace(job, fake_agent):
    with pytest.raises(UesError, match="outside the agent's workspace"):
        ReceiptStore(job.workspace / "receipts").execute(fake_agent(COUNTING), job)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_links_are_refused(store, job, stored, tmp_path, link):
    link(stored.rename(tmp_path / "moved"), stored)
    with pytest.raises(UesError, match="is a link"):
        store.get(job.id)


def test_a_linked_folder_is_refused(store, job, stored, tmp_path):
    (tmp_path / "alias").symlink_to(store.folder)
    with pytest.raises(UesError, match="is a link"):
        ReceiptStore(tmp_path / "alias").get(job.id)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"usageCoverage": "PARTIAL"}, "does not match its digest"),
        ({"schemaVersion": 99}, "newer version"),
        ({"status": None}, "is not a receipt"),
        ({"error": "x" * 2**20}, "limit of 1 MB"),
    ],
)
def test_a_changed_receipt_is_refused(store, job, stored, change, message):
    stored.write_text(json.dumps(json.loads(stored.read_text()) | change))
    with pytest.raises(UesError, match=message):
        store.get(job.id)


def test_another_requests_receipt_is_not_replayed(store, job, stored, fake_agent):
    other = replace(job, id="task/2")
    store.execute(fake_agent("result(is_error=True)"), other)
    [file] = set(store.folder.glob("*.json")) - {stored}
    assert store.get(other.id).usage is None
    file.write_bytes(stored.read_bytes())
    with pytest.raises(UesError, match="another request or profile"):
        store.execute(fake_agent(COUNTING), other)


def test_the_order_of_keys_is_no_change(store, job, stored):
    written = (
        store.get(job.id).model_copy(update={"tools": {"b": 1, "a": 1}}).model_dump(mode="json")
    )
    assert Receipt.verified(json.loads(json.dumps(written, sort_keys=True))).tool_calls == 2


def test_nothing_runs_that_could_not_be_stored(store, job, fake_agent, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o750)
    for folder, cause in (("file/below", "cannot be written"), ("open", "chmod 700")):
        with pytest.raises(UesError, match=cause):
            ReceiptStore(tmp_path / folder).execute(fake_agent(COUNTING), job)
    with pytest.raises(UesError, match="needs an id"):
        store.execute(fake_agent(COUNTING), replace(job, id=""))
    assert not (job.workspace / "runs").exists()


def test_a_receipt_that_could_not_be_read_back_is_not_stored(store, job, stored):
    with pytest.raises(UesError, match="would be larger"):
        store.put("large", store.get(job.id).model_copy(update={"error": "x" * 2**20}))


def test_another_users_folder_is_refused(store, job, stored, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: stored.stat().st_uid + 1)
    with pytest.raises(UesError, match="yours alone"):
        store.get(job.id)


def test_a_receipt_that_is_swapped_after_its_check_is_refused(store, job, stored, monkeypatch):
    (copy := stored.with_name("copy")).write_bytes(stored.read_bytes())
    monkeypatch.setattr(stat, "S_ISREG", lambda _: copy.replace(stored))
    with pytest.raises(UesError, match="was replaced"):
        store.get(job.id)


def test_the_whole_receipt_is_synced_and_then_its_folder(store, job, stored, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda handle: synced.append(os.fstat(handle)))
    store.put("again", store.get(job.id))
    file, folder = synced
    assert (file.st_size, folder.st_ino) == (stored.stat().st_size, store.folder.stat().st_ino)


@pytest.mark.parametrize(("state", "under"), [("", "home/.local/state"), ("state", "state")])
def test_a_projects_store_is_in_the_state_folder(
    job, fake_agent, tmp_path, monkeypatch, state, under
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", state and str(tmp_path / state))
    ReceiptStore.of(Project(tmp_path)).execute(fake_agent(COUNTING), job)
    assert len(list((tmp_path / under).glob("ues/receipts/*/*.json"))) == 1
