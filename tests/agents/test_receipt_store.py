import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest

from ues.agents.agent import RunRequest
from ues.agents.receipt_store import ReceiptStore, UnfinishedRequestError
from ues.errors import UesError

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
        ({"schemaVersion": 2}, "newer version"),
        ({"usage": None}, "is not a receipt"),
        ({"error": "x" * 2**20}, "limit of 1 MB"),
    ],
)
def test_a_changed_receipt_is_refused(store, job, stored, change, message):
    stored.write_text(json.dumps(json.loads(stored.read_text()) | change))
    with pytest.raises(UesError, match=message):
        store.get(job.id)
