"""One file as rows of counted terms. No parser runs here: that would triple a first index."""

import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ues.context.repository.roles import Role, module_name, role_of
from ues.context.repository.terms import Terms, Vocabulary

PASSAGE_LINES = 30


class Row(IntEnum):
    MODULE = 0
    """One term: the name under which the file is imported."""
    NAME = 1
    FOLDER = 2
    DEFINED = 3
    IMPORTED = 4
    PASSAGE = 5
    """This row and all after it."""


@dataclass(frozen=True)
class Entry:
    role: int
    row_sizes: NDArray[np.uint32]
    terms: Terms
    counts: NDArray[np.uint8]


_DEFINITION = re.compile(
    rb"""\n[ \t]*+(?:
        (?:(?:export|default|async|pub(?:\(\w+\))?|public|private|protected|static|abstract|final
            |unsafe|const(?=[ ]fn))[ ])*+
        (?:def|class|function\*?|fn|func(?:[ ]\([^)\n]*\))?|struct|enum|trait|interface|type|record
            |macro_rules!)[ ](\w+)
      | (?:public|private|protected|static)[ ][^=(\n]{0,120}?\b(\w+)\(
      | (?:export[ ]|(?<=\n))(?:const|var)[ ](\w+)
      | (?:async[ ])?(?!if|for|while|switch|catch)(\w++)\([^()\n]*+\)(?::[^\n{]*+|[ ])\{
    )""",
    re.VERBOSE,
)
_IMPORTS = (
    re.compile(rb"\n(?:import|from|use|pub use|mod|\#include) (?:\([^)]{0,4000}\)|[^\n]*)"),
    re.compile(rb"""from ['"][^\n]*"""),
    re.compile(rb"require\([^\n)]*"),
)
_IMPORTED_NAME = re.compile(rb"[\w-]+")


def index_file(path: str, content: bytes, vocabulary: Vocabulary) -> Entry:
    role = role_of(path, content)
    code = b"" if role == Role.TEXT else b"\n" + content
    module = module_name(path)
    defined = b" ".join(map(b"".join, _DEFINITION.findall(code)))
    imports = b" ".join(line for pattern in _IMPORTS for line in pattern.findall(code))
    imported = b" ".join(set(_IMPORTED_NAME.findall(imports.replace(b"-", b"_"))))
    fields = (
        np.array([vocabulary.whole(module)], np.uint32),
        vocabulary.terms(module.replace("-", "_").encode())[0],
        vocabulary.terms(path.rpartition("/")[0].replace("-", "_").encode())[0],
        vocabulary.terms(defined)[0],
        # A word's last term is the whole of it.
        np.frombuffer(b"".join([vocabulary[name][-4:] for name in imported.split()]), np.uint32),
    )
    body, lines = vocabulary.terms(content)
    field_rows = np.repeat(np.arange(Row.PASSAGE), [len(field) for field in fields])
    rows = np.concatenate([field_rows, lines // PASSAGE_LINES + Row.PASSAGE])
    keys, counts = np.unique(rows << 32 | np.concatenate([*fields, body]), return_counts=True)
    return Entry(
        role,
        np.bincount(keys >> 32, minlength=Row.PASSAGE + 1).astype(np.uint32),
        keys.astype(np.uint32),
        np.minimum(counts, 255).astype(np.uint8),
    )
