"""What each signal adds to the log odds that a task needs a file or a section.

Those not marked are near what benchmarks/retrieval/fit.py finds on public repositories. "file",
"symbol" and "lines" are higher and "top level" is lower: same recall, less scattered packs.
"""

from ues.context.repository.roles import Role

FILE_WEIGHTS = {
    "words": 2.0,
    "phrases": 0.5,
    "names": 0.3,
    "passage": 1.4,
    "definitions": 0.8,
    "file name": 1.1,
    "folder": 1.2,
    "scope": 0.7,
    "size": 0.3,
    "imported": 0.4,
    "imports": 0.0,  # by judgement: it counts for tests only
    "siblings": 0.7,
    "tested": 0.4,
    "like commits": 1.0,
    "named": 3.0,  # by judgement
}
SECTION_WEIGHTS = {
    "file": 0.9,
    "words": 2.8,
    "phrases": 0.4,
    "names": 1.0,
    "definition": 1.3,
    "nearby": 0.7,
    "region": 0.6,
    "symbol words": 0.4,
    "symbol": 1.0,
    "called": 2.0,
    "comment": -1.2,
    "comment wanted": 2.5,
    "top level": 0.5,
    "lines": 0.7,
    "file size": -0.6,
    "traced definition": 2.0,  # by judgement
    "exercises": 3.0,  # by judgement
}

# By judgement, as the fit sees source files only. A test is wanted for the code that it covers.
TEST_WEIGHTS = FILE_WEIGHTS | {"tested": 4.0, "imports": 2.0}
ROLE_HANDICAPS = {Role.SOURCE: 0.0, Role.TEST: 0.0, Role.SAMPLE: 1.5, Role.TEXT: 3.0}
HANDICAPS_IF_ABOUT_TEXT = ROLE_HANDICAPS | {Role.TEXT: -1.0}
LEAST_SHARE_OF_A_NAMED_FILE = 0.1
