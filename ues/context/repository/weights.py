"""What each signal adds to the log odds that a task needs a file or a section."""

from ues.context.repository.roles import Role

FILE_WEIGHTS = {
    "words": 2.5,
    "phrases": 0.7,
    "names": 1.0,
    "passage": 2.0,
    "defined words": 0.7,
    "defined names": 0.7,
    "module": 1.0,
    "file name": 1.0,
    "folder": 1.0,
    "size": 0.4,
    "named": 3.0,
    "imported": 0.5,
    "imports": 0.5,
    "tested": 1.5,
    "churn": 0.5,
    "like commits": 0.5,
}
SECTION_WEIGHTS = {
    "file": 0.8,
    "words": 1.0,
    "phrases": 0.5,
    "names": 1.0,
    "best in file": 1.0,
    "definition": 1.0,
    "nearby": 1.0,
    "symbol words": 0.5,
    "symbol": 1.0,
    "comment": -1.0,
    "import block": 1.0,
    "size": 0.7,
    "file size": -0.7,
    "traced line": 4.0,
    "traced definition": 3.0,
}
ROLE_HANDICAPS = {Role.SOURCE: 0.0, Role.TEST: 0.0, Role.SAMPLE: 2.0, Role.TEXT: 3.0}
