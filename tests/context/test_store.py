import hashlib
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.context.references import cited_by_work
from ues.context.store import DamagedEvidenceError, EvidenceStore, MissingEvidenceError
from ues.errors import InputError, UesError
from ues.json_data import json_data


@pytest.fixture
def store(tmp_path):
    return EvidenceStore(tmp_path)


def file_of(store, record, suffix):
    return store.folder / record.sha256[:2] / f"{record.sha256}.{suffix}"


def rewrite(store, record, **changes):
    file_of(store, record, "json").write_text(json.dumps(json_data(record) | changes))


def age(store, record, days):
    rewrite(store, record, lastSeenAt=(datetime.now(UTC) - timedelta(days=days)).isoformat())


def test_every_spelling_of_a_reference_reads_the_same_bytes(store):
    digest = hashlib.sha256(b"3 passed").hexdigest()
    assert store.put(b"3 passed").ref == f"evidence:sha256:{digest}"
    for ref in (f"evidence:sha256:{digest}", f"sha256:{digest.upper()}", digest):
        assert store.read(ref) == b"3 passed"


@pytest.mark.parametrize("ref", ["", "../../x", "sha256:abc", "g" * 64, "a" * 65])
def test_other_text_is_no_reference(store, ref):
    with pytest.raises(UesError, match="not an evidence reference"):
        store.read(ref)


def test_looking_writes_nothing(store, tmp_path):
    with pytest.raises(MissingEvidenceError):
        store.read("a" * 64)
    assert store.status().records == store.gc().removed == []
    assert list(tmp_path.iterdir()) == []


def test_a_repeat_keeps_its_creation_and_summary(store):
    first = store.put("x", summary="an x")
    rewrite(store, first, createdAt="2020-01-01T00:00:00.000Z", lastSeenAt="2020-01-01T00:00:00Z")
    again = store.put("x")
    assert (again.created_at.year, again.summary) == (2020, "an x")
    assert again.last_seen_at >= first.last_seen_at


def test_structured_values_do_not_depend_on_key_order(store):
    record = store.put({"b": 1, "a": "é"})
    assert (record.ref, record.media_type) == (
        store.put({"a": "é", "b": 1}).ref,
        "application/json",
    )
    assert store.read(record.ref).decode() == '{\n  "a": "é",\n  "b": 1\n}'


def test_binary_stays_binary(store):
    piece = store.get(store.put(b"\x89PNG\0").ref)
    shown = json_data(piece.record) | json_data(piece)
    assert (shown["encoding"], shown["preview"], shown["content"]) == ("binary", None, "iVBORwA=")


@given(text=st.text(st.sampled_from("aé€😀\n"), max_size=60), size=st.integers(4, 9))
def test_slices_are_bounded_whole_characters_and_lose_nothing(tmp_path_factory, text, size):
    store = EvidenceStore(tmp_path_factory.getbasetemp())
    pages = [store.get(store.put(text).ref, max_bytes=size)]
    while pages[-1].truncated:
        pages.append(store.get(pages[0].record.ref, start=pages[-1].end, max_bytes=size))
    assert "".join(page.content for page in pages) == text
    assert max(len(page.data) for page in pages) <= size


def test_a_slice_starts_at_a_whole_character_and_must_hold_one(store):
    ref = store.put("€uro").ref
    assert (store.get(ref, start=1).start, store.get(ref, start=1).content) == (3, "uro")
    assert store.get(ref, start=99).content == ""
    with pytest.raises(UesError, match="longer than 2 bytes"):
        store.get(ref, max_bytes=2)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [("blob", "3 fai"), ("blob", "3 passed"), ("blob", None)]
    + [("json", text) for text in ("{", "[]", '{"schemaVersion": 1}', None)],
)
def test_damage_is_reported_and_healed_by_the_next_put(store, suffix, content):
    record, sound = store.put("3 failed"), store.put("another")
    file = file_of(store, record, suffix)
    file.unlink() if content is None else file.write_text(content)
    with pytest.raises(DamagedEvidenceError):
        store.get(record.ref)
    status = store.status(verify=True)
    assert (status.damaged, [each.ref for each in status.records]) == ([record.ref], [sound.ref])
    store.put("3 failed")
    assert store.get(record.ref).content == "3 failed"


def test_nothing_is_written_through_a_linked_shard(store, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    store.folder.mkdir(parents=True)
    (store.folder / hashlib.sha256(b"x").hexdigest()[:2]).symlink_to(elsewhere)
    with pytest.raises(InputError, match="is a link"):
        store.put("x")
    assert not any(elsewhere.iterdir())


def test_a_newer_format_is_refused_and_kept(store):
    record = store.put("x")
    rewrite(store, record, schemaVersion=2)
    with pytest.raises(InputError, match="newer version"):
        store.gc(max_entries=0)
    assert store.read(record.ref) == b"x"


def test_gc_removes_the_oldest_and_spares_the_cited(store):
    records = [store.put(str(days)) for days in range(5)]
    for record, days in zip(records, (0, 1, 2, 40, 50), strict=True):
        age(store, record, days)
    assert store.gc(max_age_days=0).removed == []
    report = store.gc([records[4].sha256], max_entries=2)
    assert (report.removed, report.spared) == ([records[2].ref, records[3].ref], [records[4].ref])
    assert report.status == store.status()
    assert store.read(records[4].ref) == b"4"


def test_gc_clears_damage_and_drafts(store):
    record = store.put("x")
    file_of(store, record, "json").write_text("{")
    (store.folder / record.sha256[:2] / ".left.tmp").write_text("half")
    assert store.gc().removed == [record.ref]
    assert list(store.folder.glob("??/*")) == []


def test_many_processes_put_and_collect_at_once(store, tmp_path):
    script = """if True:
        import sys
        from ues.context.store import EvidenceStore
        store = EvidenceStore(".")
        for number in range(40):
            text = str(number) * 5000
            assert store.get(store.put(text).ref).content == text
            assert not number % 10 == 0 or not store.gc().removed
    """
    workers = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) for _ in range(4)]
    assert [worker.wait() for worker in workers] == [0] * 4
    status = store.status(verify=True)
    assert (len(status.records), status.damaged) == (40, [])


def test_the_commands_give_the_original_shapes(cli, tmp_path):
    (tmp_path / "report.txt").write_bytes(b"\xef\xbb\xbf3 passed\r\n")
    record = cli("store", "put", "report.txt", ".", "--kind", "tool-output").json
    assert (record["bytes"], record["kind"], record["encoding"]) == (13, "tool-output", "utf8")
    piece = cli("store", "get", record["ref"], ".", "--max", 3, "--start", 3).json
    assert (piece["content"], piece["returnedBytes"], piece["truncated"]) == ("3 p", 3, True)
    assert cli("store", "status").json["entries"] == 1
    missing = cli("store", "get", "b" * 64)
    assert (missing.code, missing.err.count("\n")) == (2, 1)


def test_the_gc_command_spares_what_open_work_cites(cli, store, tmp_path):
    cited, other = store.put("cited"), store.put("other")
    (tmp_path / ".ues-work" / "basket").mkdir(parents=True)
    (tmp_path / ".ues-work" / "basket" / "STATE.json").write_text(json.dumps([cited.ref]))
    report = cli("store", "gc", "--max-entries", 0).json
    assert (report["removed"], report["status"]["entries"]) == ([other.ref], 1)
    file_of(store, cited, "blob").write_text("CITED")
    assert cli("store", "status", "--verify").code == 1


def test_the_draft_of_a_running_work_item_is_not_read_for_citations(tmp_path):
    item = tmp_path / ".ues-work" / "item"
    item.mkdir(parents=True)
    (item / "STATE.json").write_text("a" * 64)
    (item / ".STATE.json.0123.tmp").write_text("b" * 64)
    assert cited_by_work(tmp_path) == {"evidence:sha256:" + "a" * 64}
