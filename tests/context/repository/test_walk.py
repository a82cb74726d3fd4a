import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ues.context.repository import walk as walking
from ues.context.repository.walk import walk
from ues.errors import UesError

FILES = ["a.log", "b", "#c", "d e", "a/a.log", "a/b/a", "a/b/c.log", "c/a/b", "c/ab", "c/[x"]
STEPS = [
    "a",
    "b",
    "c",
    "*",
    "**",
    "*.log",
    "?",
    "a*",
    "[ab]",
    "[!a]",
    "[a-c]*",
    r"\#c",
    "d e",
    "[x",
]
PATTERNS = st.builds(
    lambda start, steps, end: start + "/".join(steps) + end,
    st.sampled_from(["", "", "!", "/", "!/", "#"]),
    st.lists(st.sampled_from(STEPS), min_size=1, max_size=3),
    st.sampled_from(["", "", "/", " ", "\r"]),
)
IGNORE_FILES = st.lists(PATTERNS, max_size=5).map(lambda lines: "\n".join(lines) + "\n")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(top=IGNORE_FILES, nested=IGNORE_FILES)
def test_it_ignores_what_git_ignores(write, git, top, nested):
    root = write(dict.fromkeys(FILES, "") | {".gitignore": top, "a/.gitignore": nested})
    assert set(walk(root)) == set(git("ls-files", "--others", "--exclude-standard").splitlines())


def test_ignore_files_count_outside_git_and_with_a_byte_order_mark(write):
    root = write({".gitignore": "\ufeff*.log\r\n", "a/.gitignore": "!keep.log", "a/keep.log": ""})
    write({"a/drop.log": "", "node_modules/x.js": "", "env/pyvenv.cfg": "", "env/x.py": ""})
    assert list(walk(root)) == [".gitignore", "a/.gitignore", "a/keep.log"]


def test_a_subfolder_inherits_rules_unless_they_ignore_all_of_it(write, git):
    root = write({".gitignore": "/a/*.log\nbuild\n*.o", ".git/info/exclude": "mine"})
    write(dict.fromkeys(["a/x.log", "a/mine", "a/x.py", "build/x.o"], ""))
    assert list(walk(root / "a")) == ["x.py"]
    assert list(walk(root / "build")) == ["x.o"]


def test_too_many_files_are_refused(shop, monkeypatch):
    monkeypatch.setattr(walking, "MAX_FILES", 2)
    with pytest.raises(UesError, match="more than 2 files"):
        walk(shop)
