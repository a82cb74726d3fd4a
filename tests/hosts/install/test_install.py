"""Install, status and remove, on files."""

import json
import os
import shutil
from itertools import count

import pytest

from ues.errors import UesError
from ues.hosts.install import changes
from ues.hosts.install.managed_parts import BEGIN, END
from ues.hosts.install.operations import install, remove, status
from ues.hosts.install.signatures import MARK
from ues.hosts.install.target import Target

FEW = ("git-safety",)
SKILL = "skills/ues-git-safety/SKILL.md"


def write(file, content, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    file.chmod(mode)
    return file


def kept(result):
    return {result.target.name_of(each.file): each.reason for each in result.plan.kept}


def test_installing_twice_changes_nothing_and_remove_leaves_nothing(target, snapshot):
    before = snapshot()
    planned = install(target, dry_run=True)
    assert snapshot() == before
    assert not status(target).in_sync

    assert install(target).plan.changes == planned.plan.changes
    installed, written = snapshot(), target.state_file.stat().st_mtime_ns
    assert install(target).plan.changes == []
    assert remove(target, dry_run=True).plan.changes
    assert (snapshot(), target.state_file.stat().st_mtime_ns) == (installed, written)
    assert status(target).in_sync

    remove(target)
    assert snapshot() == before
    assert remove(target).plan.changes == []


def test_the_users_links_modes_and_folders_come_back_as_they_were(target, snapshot):
    dotfiles = (target.project or target.folder.parent) / "dotfiles"
    settings = b'{\r\n\t"a": 1.50\r\n}' if target.client == "claude" else b"# mine\r\na = 1"
    for link, content in (
        (target.instruction_files[0], b"Caf\xe9\r\nno end"),
        (target.mcp_file, settings),
    ):
        if link:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(write(dotfiles / link.name, content, 0o600))
    (target.folder / "agents").mkdir(parents=True)
    before = snapshot()
    assert kept(install(target, FEW)) == {}
    for file in dotfiles.iterdir():
        content = file.read_bytes()
        assert b"ues-digest" in content
        assert b"\n" not in content.replace(b"\r\n", b"")
        assert file.stat().st_mode & 0o777 == 0o600
    remove(target)
    assert snapshot() == before


def test_a_hard_link_stays_one(project):
    os.link(write(project / "AGENTS.md", "Mine\n"), project / "CLAUDE.md")
    install(Target("codex", project), FEW)
    assert BEGIN in (project / "CLAUDE.md").read_text()


def test_a_read_only_file_is_left_alone(project):
    write(project / "AGENTS.md", "Mine\n", 0o444)
    assert kept(install(Target("codex", project), FEW)) == {"AGENTS.md": "it is read-only"}


@pytest.mark.parametrize("force", [False, True])
def test_what_is_not_ours_or_was_edited_stays(force):
    target = Target("opencode")
    mine = write(target.folder / "agents/ues-critic.md", "mine")
    install(target, FEW)
    skill, block = target.folder / SKILL, target.instruction_files[0]
    copy = shutil.copytree(skill.parent, skill.parent.with_name("ues-my-copy")) / skill.name
    write(skill, skill.read_text() + "Also this.\n")
    write(block, block.read_text().replace("Ask before", "Never ask before"))
    notes = write(skill.with_name("notes.md"), "mine")
    files = {file: file.read_bytes() for file in (mine, skill, block, copy, notes)}

    assert kept(install(target, force=force)) == {
        "agents/ues-critic.md": "UES did not write it",
        SKILL: "it was edited",
        "skills/ues-my-copy/SKILL.md": "it was edited",
        "AGENTS.md": "the marked block in it was edited",
    }
    assert not status(target).in_sync
    remove(target, force=force)
    assert {f: f.read_bytes() for f in target.folder.rglob("*") if f.is_file()} == files


def test_a_checkout_with_other_line_ends_is_no_edit(client, project, snapshot):
    target, before = Target(client, project), snapshot()
    install(target, FEW)
    for file in filter(os.path.isfile, project.rglob("*")):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert status(target).in_sync
    remove(target)
    assert snapshot() == before


@pytest.mark.parametrize("finish", [False, True])
def test_an_install_that_was_killed_can_be_finished_or_removed(
    client, monkeypatch, snapshot, finish
):
    target, before, real_write = Target(client), snapshot(), changes.write
    writes = len(install(target, FEW, dry_run=True).plan.changes)
    for last in (1, 2, writes - 1, writes):
        numbers = count()

        def dying(file, text, last=last, numbers=numbers):
            if next(numbers) == last:
                write(file.with_name(file.name + changes.DRAFT_SUFFIX), text[:20])
                raise KeyboardInterrupt
            real_write(file, text)

        with monkeypatch.context() as patch:
            patch.setattr(changes, "write", dying)
            with pytest.raises(KeyboardInterrupt):
                install(target, FEW)
        assert not status(target).in_sync
        if finish:
            assert install(target).wanted.skills == ("ues-git-safety",)
            assert status(target).in_sync
        remove(target)
        assert snapshot() == before


def test_a_file_that_changes_meanwhile_is_not_overwritten(project, monkeypatch):
    file, real_make = write(project / "AGENTS.md", "Old\n"), changes.make
    monkeypatch.setattr(changes, "make", lambda *given: (write(file, "New\n"), real_make(*given)))
    with pytest.raises(UesError, match="changed by another program"):
        install(Target("codex", project), FEW)
    assert file.read_text() == "New\n"


def test_a_cloned_state_cannot_name_anything_outside(project, tmp_path, snapshot):
    target, outside = Target("opencode", project), tmp_path / "outside"
    write(outside / "SKILL.md", MARK)
    (outside / "empty").mkdir()
    names = [
        "../../../outside",
        str(outside),
        "../outside/empty",
        "../outside/SKILL.md",
        "..",
        ".git",
    ]
    state = dict.fromkeys(("skills", "agents", "commands", "plugins", "madeFolders"), names)
    before = snapshot()
    for operation in (remove, install):
        write(
            target.state_file,
            json.dumps(state | {"package": "pytest-ues", "configDir": str(outside)}),
        )
        operation(target)
    assert before.items() <= snapshot().items()


@pytest.mark.parametrize(
    "link", ["AGENTS.md", ".codex/config.toml", ".codex/skills", ".codex/.ues", ".codex"]
)
def test_a_cloned_link_leads_nowhere_outside(project, tmp_path, link):
    target, outside = Target("codex", project), tmp_path / "outside"
    files = [write(outside / name, f"# {MARK}") for name in ("file", "ues-old/SKILL.md")]
    (project / link).parent.mkdir(exist_ok=True)
    (project / link).symlink_to(files[0] if link.endswith(("md", "toml")) else outside)
    if link.endswith((".ues", ".codex")):
        for operation in (install, remove):
            with pytest.raises(UesError, match="out of the project"):
                operation(target, force=True)
    else:
        assert set(kept(install(target, FEW)).values()) == {"a link leads it out of the project"}
        remove(target)
    assert [file.read_text() for file in files] == [f"# {MARK}"] * 2
    assert len(list(outside.rglob("*"))) == 3


def test_two_clients_share_the_block_until_both_are_removed(project, snapshot):
    write(project / "AGENTS.md", "Mine\n")
    first, second, before = Target("opencode", project), Target("codex", project), snapshot()
    install(first, FEW)
    install(second, FEW)
    assert (project / "AGENTS.md").read_text().count(BEGIN) == 1
    remove(first)
    assert status(second).in_sync
    remove(second)
    assert snapshot() == before


def test_the_block_follows_the_file_that_codex_reads(project):
    target = Target("codex", project)
    install(target, FEW)
    override = write(project / "AGENTS.override.md", "Mine\n")
    install(target)
    assert BEGIN in override.read_text()
    assert not (project / "AGENTS.md").exists()


@pytest.fixture
def original():
    """An install as opencode-agent-skill 11 leaves it."""
    target = Target("opencode")
    state = {"schemaVersion": 2, "package": "opencode-agent-skill", "version": "11.0.0"}
    write(target.state_file, json.dumps(state))
    write(target.folder / SKILL, f"---\nname: ues-git-safety\n---\n{MARK}\nOld, and edited.")
    write(target.folder / "skills/ues-gone/references/old.md", MARK)
    write(target.folder / "agents/ues-critic.md", MARK.replace(": ", ": @laivannha0202/"))
    write(target.folder / "plugins/ues-router/index.js", "// managed-by: opencode-agent-skill")
    write(target.folder / "AGENTS.md", f"Mine\n\n{BEGIN}\nOld rules\n{END}\n")
    return target


@pytest.mark.parametrize("operation", [install, remove])
def test_the_originals_install_is_taken_over_with_a_backup(original, operation):
    assert not status(original).in_sync
    assert kept(operation(original)) == {}
    assert not (original.folder / "skills/ues-gone").exists()
    assert not (original.folder / "plugins/ues-router").exists()
    [backup] = original.folder.glob(".ues/backup/*")
    assert (backup / SKILL).read_text().endswith("Old, and edited.")
    assert "Old rules" in (backup / "AGENTS.md").read_text()
    assert status(original).in_sync == (operation is install)
    remove(original)
    assert (original.folder / "AGENTS.md").read_text() == "Mine\n"


@pytest.mark.parametrize("content", ['{"package": "other"}', "{", "[]", '{"package": []}'])
def test_a_foreign_state_stops_all_but_force_and_comes_back(content, snapshot):
    target = Target("opencode")
    write(target.state_file, content)
    before = snapshot()
    for operation in (install, remove):
        with pytest.raises(UesError, match="--force"):
            operation(target)
    remove(target, force=True)
    assert snapshot() == before
    install(target, FEW, force=True)
    assert status(target).in_sync
    remove(target)
    assert snapshot() == before


def test_another_interpreter_is_an_update(target, monkeypatch, snapshot):
    before = snapshot()
    install(target, FEW)
    monkeypatch.setattr("sys.executable", '/a "new" ví\\python')
    assert not status(target).in_sync
    assert kept(install(target)) == {}
    assert status(target).in_sync
    remove(target)
    assert snapshot() == before
