"""A worktree has its own copy of the installed packages, which leads to its own code."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from ues.workflow.workspace.worktree import Worktree


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fixes(repo, path, check, text):
    """Whether the check tells the worktree's code from the project's, so that a fix lands."""
    repo.plan(repo.task("a", files=[path], verification=[check]))
    report = repo.run(lambda session: session.write(path, text), max_attempts=1)
    assert report.tasks["a"].reason is None
    return report.completed


def environment(folder, **files):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": folder})
    for name, text in files.items():
        with open(f"{packages}/{name}", "w") as stream:  # noqa: PTH123
            stream.write(text)


@pytest.mark.parametrize(
    "folder", ["node_modules", "apps/[web] app/node_modules", "api/.venv", ".yarn/cache", "vendor"]
)
@pytest.mark.parametrize("harm", ['rm -r "$folder"/*', 'echo bad >>"$folder/tool"'])
def test_an_executor_changes_neither_the_users_packages_nor_the_checks(repo, folder, harm):
    repo.write(".gitignore", ".yarn/cache\n/vendor\n")
    repo.write(".yarn/release.js")
    repo.write("ues.toml", '[workflow]\nlinked = ["vendor"]\n')
    repo.write(f"{folder}/tool", "good\n")
    before = files_in(repo.root / folder)
    repo.plan(repo.task("a", verification=[f"test \"$(cat '{folder}/tool')\" = good"]))

    def act(session):
        session.shell(f"folder='{folder}'; grep good \"$folder/tool\" && {harm} && touch a.txt")

    assert repo.run(act, max_attempts=1).completed
    assert files_in(repo.root / folder) == before


@pytest.mark.parametrize("layout", ["npm", "absolute", "pnpm", "linked folder"])
def test_a_workspace_package_resolves_to_the_worktree(repo, require, tmp_path, layout):
    require(shutil.which("node"), "node is not installed")
    repo.write("packages/rates/index.js", "exports.rate = 10\n")
    repo.write("apps/web/check.js", 'require("assert").equal(require("@shop/rates").rate, 20)\n')
    modules = repo.root / ("apps/web/node_modules" if layout == "pnpm" else "node_modules")
    if layout == "linked folder":
        (tmp_path / "store").mkdir()
        modules.symlink_to(tmp_path / "store")
    link, target = modules.resolve() / "@shop/rates", repo.root / "packages/rates"
    link.parent.mkdir(parents=True)
    link.symlink_to(target if layout == "absolute" else os.path.relpath(target, link.parent))
    assert fixes(repo, "packages/rates/index.js", "node apps/web/check.js", "exports.rate = 20\n")


FINDER = """import importlib.util, sys
MAPPING = {{'rates': '{root}/lib/python/rates'}}
class Finder:
    def find_spec(name, *_):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("place", ["tools/py", "../outside"])
@pytest.mark.parametrize("kind", ["path file", "import hook"])
def test_an_editable_install_resolves_to_the_worktree(repo, monkeypatch, place, kind):
    repo.write("lib/python/rates/__init__.py", "RATE = 10\n")
    files = {"rates.pth": f"{repo.root}/lib/python\n"}
    if kind == "import hook":
        name = "__editable___rates_finder"
        files = {"rates.pth": f"import {name}\n", f"{name}.py": FINDER.format(root=repo.root)}
    environment(folder := (repo.root / place).resolve(), **files)
    script = folder / "bin" / "check-rates"
    script.write_text(f"#!{folder}/bin/python\nimport rates\nassert rates.RATE == 20\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/bin{os.pathsep}{os.environ['PATH']}")
    assert fixes(repo, "lib/python/rates/__init__.py", "check-rates", "RATE = 20\n")


def test_a_reused_worktree_copies_only_what_changed(repo, tmp_path):
    for name in ("same", "upgraded", "removed"):
        repo.write(f"node_modules/{name}/index.js", "old")
    snapshots = repo.item("a").snapshots
    worktree, tree = Worktree(snapshots, tmp_path / "home"), snapshots.project.snapshot()
    worktree.open(tree, tree)
    copy = worktree.path / "node_modules"
    before = (copy / "same/index.js").stat()
    assert before.st_nlink == 1
    repo.write("node_modules/upgraded/index.js", "new")
    shutil.rmtree(repo.root / "node_modules/removed")
    (copy / "planted").symlink_to(repo.root)
    worktree.open(tree, tree)
    assert sorted(path.name for path in copy.iterdir()) == ["same", "upgraded"]
    assert (copy / "upgraded/index.js").read_text() == "new"
    assert (copy / "same/index.js").stat().st_ctime_ns == before.st_ctime_ns


@pytest.mark.parametrize(
    ("path", "is_given"), [(".env", True), ("app/local_settings.py", True), ("app.js", False)]
)
def test_checks_but_not_executors_get_ignored_settings(repo, path, is_given):
    repo.write(".gitignore", f"{path}\n")
    repo.write("app/main.py")
    repo.write(path)
    repo.plan(repo.task("a", verification=[f"cat {path}", "grep -q 2 a.txt"]))

    def act(session):
        assert not (session.folder / path).exists()
        session.write("a.txt", str(len(repo.agent.sessions)))

    assert repo.run(act, max_attempts=2).completed == is_given


def test_a_tracked_file_among_the_packages_is_edited_like_any_other(repo):
    repo.write("node_modules/patched/index.js", "old")
    repo.commit()
    repo.write("node_modules/other/index.js")
    check = "grep -q new node_modules/patched/index.js && test -f node_modules/other/index.js"
    assert fixes(repo, "node_modules/patched/index.js", check, "new")
