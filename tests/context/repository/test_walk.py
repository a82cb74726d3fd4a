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


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(top=IGNORE_FILES, nested=IGNORE_FILES)
def test_without_git_it_ignores_what_git_ignores(write, git, monkeypatch, top, nested):
    monkeypatch.setattr(walking.shutil, "which", lambda _: None)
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


def test_the_users_own_ignore_file_counts(write, git, tmp_path, monkeypatch):
    (tmp_path / "ignore").write_text("local.py\n")
    (tmp_path / "config").write_text(f"[core]\nexcludesFile = {(tmp_path / 'ignore').as_posix()}\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    root = write(dict.fromkeys(["a/local.py", "a/x.py", "out/local.py", "out/y.py"], ""))
    write({".git/info/exclude": "out"})
    assert list(walk(root)) == ["a/x.py"]
    assert (list(walk(root / "a")), list(walk(root / "out"))) == (["x.py"], ["y.py"])


def test_a_worktree_has_the_excludes_of_its_repository(write, git, tmp_path):
    write({"x.py": "", ".git/info/exclude": "local.py"})
    git("add", "x.py")
    git("commit", "-qm", "Start")
    git("worktree", "add", "-q", str(tmp_path / "tree"))
    (tmp_path / "tree/local.py").touch()
    assert list(walk(tmp_path / "tree")) == ["x.py"]


def test_a_repository_inside_another_has_its_own_rules(write, git):
    root = write({"lib.js/x.py": "", "lib.js/local.py": ""})
    git("init", "-q", "lib.js")
    write({"lib.js/.git/info/exclude": "local.py"})
    assert list(walk(root)) == ["lib.js/x.py"]
    git("-C", "lib.js", "add", "x.py")
    git("-C", "lib.js", "commit", "-qm", "Start")
    git("add", "--no-warn-embedded-repo", "lib.js")  # as a submodule is recorded
    assert list(walk(root)) == ["lib.js/x.py"]


def test_a_link_that_replaced_a_tracked_folder_is_not_followed(write, git):
    root = write({"a/x.py": "", "../outside/x.py": ""})
    git("add", "a")
    (root / "a").rename(root / "b")
    (root / "a").symlink_to("../outside")
    assert list(walk(root)) == ["b/x.py"]


def test_a_git_that_fails_is_an_error(write, git):
    with pytest.raises(UesError, match="cannot tell which files git ignores"):
        walk(write({".git/index": "damaged", "x.py": ""}))
