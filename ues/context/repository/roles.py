"""What a file is for, and the name by which other files know it."""

import re
from enum import IntEnum


class Role(IntEnum):
    SOURCE = 0
    TEST = 1
    SAMPLE = 2
    """Code beside the product: examples, benchmarks, vendored and generated files."""
    TEXT = 3
    """Documents, settings and data."""


_CODE = re.compile(
    r"\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kts?|scala|groovy|[ch](?:pp|xx)?|cc|hh|cs"
    r"|mm?|swift|rb|php|lua|dart|exs?|erl|hs|ml|clj|jl|r|pl|pm|zig|sh|bash|ps1|sql|s?css|less)$"
)
_TEST = re.compile(
    r"(?:^|/)(?:tests?|testing|__tests?__|__mocks__|specs?|testdata|e2e|tests?[_-]\w+|\w+[_-]tests?)/"
    r"|(?:^|/)(?:test_[^/]*|tests?|conftest)\.\w+$|[._-](?:tests?|spec|test-d)\.\w+$"
    r"|(?:Tests?|TestCase|[a-z]IT)\.\w+$"
)
_SAMPLE = re.compile(
    r"(?:^|/)_?(?:vendor|third[_-]?party|dist|bench(?:es|marks?)?|playground|fixtures?)/"
    r"|^(?:[^/]+/){0,2}_?(?:examples?|samples?|demos?|docs?)/|\.min\.\w+$"
)
_GENERATED = re.compile(rb"DO NOT EDIT|@generated")
_TEST_AFFIX = re.compile(r"^test_|^Test(?=[A-Z])|[_-](?:tests?|spec)$|(?<=.)Tests?$")
_NAMED_BY_FOLDER = {"__init__", "index", "mod", "lib", "main", "test", "tests"}


def role_of(path: str, content: bytes) -> Role:
    if not _CODE.search(path):
        return Role.TEXT
    if _TEST.search(path) and "src/main/" not in path:
        return Role.TEST
    if _SAMPLE.search(path) or _GENERATED.search(content, 0, 400):
        return Role.SAMPLE
    return Role.SOURCE


def module_name(path: str) -> str:
    """`cart` for `cart.py`, `cart/index.ts`, `cart/src/lib.rs` and `test_cart.py`."""
    *folders, name = path.split("/")
    stem = name.lstrip(".").partition(".")[0]
    folders = [folder for folder in folders if folder != "src"]
    return folders[-1] if stem in _NAMED_BY_FOLDER and folders else _TEST_AFFIX.sub("", stem)
