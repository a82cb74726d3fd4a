"""The benchmark's answers must be right, or its figures mean nothing."""

import runpy
import subprocess
from pathlib import Path

commits = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/retrieval/commits.py"))


def test_hunks_are_mapped_to_a_tree_that_knows_no_later_commit(write, git, root):
    lines = [f"v{number} = 0\n" for number in range(1, 21)]

    def commit(message):
        write({"a.py": "".join(lines), "tests/test_a.py": message})
        git("add", ".")
        git("commit", "-qm", message)

    for message in "abcd":
        commit(message)
    lines[9:11] = []
    lines[2:2] = ["new = 0\n"] * 5
    commit("Add five and remove two")
    lines[lines.index("v15 = 0\n")] = "v15 = 1\n"
    commit("Change line fifteen")
    lines[3] = "new = 1\n"
    commit("Change a line that the base lacks")
    [tree] = commits["trees"](root, root.parent / "work", 1, 9)
    assert [task.hunks for task in tree.tasks] == [
        [["a.py", 2, 2], ["a.py", 10, 11]],
        [["a.py", 15, 15]],
    ]
    assert "new" not in (tree.folder / "a.py").read_text()
    later = git("rev-parse", "HEAD~2").strip()
    assert subprocess.run(["git", "cat-file", "-e", later], cwd=tree.folder).returncode
