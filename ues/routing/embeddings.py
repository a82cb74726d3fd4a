"""Sentence embeddings from an ONNX model, each computed once and kept in the project's cache."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ues.errors import InputError, UesError, needs_extra
from ues.files import cache_folder
from ues.hashing import content_digest
from ues.text import encodable

Vectors = NDArray[np.float32]

MAX_TOKENS = 256
_CACHE_VERSION = 1
_FILES = ("onnx/model.onnx", "tokenizer.json")
_FEATURE = "The semantic router"


class Embedder:
    def __init__(self, model: str, project_root: Path) -> None:
        """`model` is a name on the Hugging Face Hub, or a folder with the same files."""
        self._files = _model_files(model, project_root)
        stamps = [(file.resolve(), file.stat().st_mtime_ns) for file in self._files]
        name = f"embeddings-v{_CACHE_VERSION}-{_digest(repr(stamps)).hex()}.sqlite"
        self._cache = cache_folder(project_root, "router") / name

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A vector of length 1 for each text."""
        keys = [_digest(text) for text in texts]
        try:
            with closing(sqlite3.connect(self._cache, timeout=60)) as database:
                stored = self._stored(database, dict(zip(keys, texts, strict=True)))
        except sqlite3.Error as error:
            raise InputError(self._cache, f"cannot be used ({error}); delete it") from error
        return np.stack([np.frombuffer(stored[key], dtype=np.float32) for key in keys])

    def _stored(self, database: sqlite3.Connection, texts: dict[bytes, str]) -> dict[bytes, bytes]:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        query = "SELECT key, vector FROM vectors WHERE key = ?"
        rows = (row for key in texts for row in database.execute(query, (key,)))
        stored = {key: vector for key, vector in rows if _is_unit_vector(vector)}
        fresh = {key: self._vector(text) for key, text in texts.items() if key not in stored}
        if fresh:
            with database:
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", fresh.items())
        return stored | fresh

    def _vector(self, text: str) -> bytes:
        """One text at a time: it needs no padding, and its vector depends on no other."""
        session, tokenizer = _load(*self._files)
        encoded = tokenizer.encode(encodable(text))
        ids = np.array([encoded.ids], dtype=np.int64)
        offered = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        names = [wanted.name for wanted in session.get_inputs()]
        if not offered.keys() >= set(names):
            raise InputError(self._files[0], f"is no embedding model: it takes {', '.join(names)}")
        tokens = session.run(None, {name: offered[name] for name in names})[0][0]
        mean: Vectors = tokens.mean(axis=0, dtype=np.float32)
        if mean.ndim != 1 or not 0 < np.linalg.norm(mean) < np.inf:
            raise InputError(self._files[0], "is no embedding model: it gives no token vectors")
        return (mean / np.linalg.norm(mean)).tobytes()


def _is_unit_vector(stored: object) -> bool:
    """SQLite does not notice damage inside a value, and a blank vector would fire nothing."""
    if not isinstance(stored, bytes) or len(stored) % 4:
        return False
    vector = np.frombuffer(stored, dtype=np.float32)
    return bool(abs(vector @ vector - 1) < 1e-4)


def _digest(text: str) -> bytes:
    return bytes.fromhex(content_digest(text))[:16]


def _model_files(model: str, project_root: Path) -> list[Path]:
    folder = project_root / model
    if not folder.is_dir():
        return [_download(model, name) for name in _FILES]
    for name in _FILES:
        if not (folder / name).is_file():
            raise InputError(folder, f"is no embedding model: it lacks {name}")
    return [folder / name for name in _FILES]


@cache
def _download(model: str, name: str) -> Path:
    """Uses a downloaded copy without any request, so runs work offline and are repeatable."""
    with needs_extra("semantic", _FEATURE):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
    try:
        kept = try_to_load_from_cache(model, name)
        return Path(kept if isinstance(kept, str) else hf_hub_download(model, name))
    except Exception as error:  # the hub's errors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise UesError(f"cannot get {name} of the embedding model {model!r}: {cause}") from error


@cache
def _load(model_file: Path, tokenizer_file: Path) -> tuple[Any, Any]:
    with needs_extra("semantic", _FEATURE):
        import onnxruntime
        from tokenizers import Tokenizer, Truncation
    options = onnxruntime.SessionOptions()
    # xdist supplies the parallelism, and short texts gain little from threads.
    options.intra_op_num_threads = 1
    try:
        tokenizer = Tokenizer.from_file(tokenizer_file)
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        session = onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])
        return session, tokenizer.compile()
    except Exception as error:  # nor do those of onnxruntime
        cause = f"cannot be loaded as an embedding model: {error}"
        raise InputError(tokenizer_file.parent, cause) from error
