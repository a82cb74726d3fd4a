import hashlib

from hypothesis import given
from hypothesis import strategies as st

from ues import hashing
from ues.hashing import content_digest, file_digest, json_digest


def test_a_digest_is_sha256():
    assert content_digest("é") == hashlib.sha256("é".encode()).hexdigest()
    assert json_digest({"a": 1, "b": 2}) == json_digest({"b": 2, "a": 1})


def test_line_ends_count_unless_asked_and_always_in_binary_files():
    assert content_digest(b"a\r\n") != content_digest(b"a\n")
    assert content_digest(b"a\r\n", line_ends=False) == content_digest(b"a\n")
    assert content_digest(b"\0\r\n", line_ends=False) != content_digest(b"\0\n")


def test_a_file_read_in_chunks_has_the_digest_of_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "_CHUNK_BYTES", 2)

    @given(st.lists(st.sampled_from(b"\r\r\n\na\0")).map(bytes), st.booleans())
    def check(content, line_ends):
        (tmp_path / "file").write_bytes(content)
        wanted = content_digest(content, line_ends=line_ends)
        assert file_digest(tmp_path / "file", line_ends=line_ends) == wanted

    check()
