import json
import re
from types import SimpleNamespace

import pytest
import yaml

from tests.git import git_in
from ues.evals.authoring import starter
from ues.settings import Project

JOB, FORKS = (f".github/workflows/ues-skills{end}.yml" for end in ("", "-forks"))


@pytest.fixture
def root(tmp_path):
    skill = tmp_path / "skills" / "minutes" / "SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: minutes\ndescription: Extract action items from minutes.\n---\n")
    return tmp_path


def test_what_it_writes_runs_and_claims_no_recall(cli, root):
    assert cli("init").json["written"] == [starter.SETTINGS, starter.CASES, JOB, FORKS]
    run = cli("skills", "test", "--router=lexical")
    assert (run.code, run.json["triggers"]["cases"], run.json["recall"]) == (0, 1, None)


def test_the_commented_examples_are_valid(cli, root):
    cli("init")
    for name, start in ((starter.SETTINGS, r"\[|\w+ = "), (starter.CASES, r"- |  \w+: ")):
        file = root / name
        file.write_text(re.sub(rf"(?m)^( *)# (?={start})", r"\1", file.read_text()))
    (root / "evals/routing").mkdir()
    (root / "evals/routing/a.json").write_text('{"examples": [{"text": "a", "skill": ""}]}')
    run = cli("skills", "test", "--router=lexical").json
    assert (run["triggers"]["cases"], run["errors"]) == (4, 0)


def test_it_overwrites_nothing(cli, root):
    (root / "pyproject.toml").write_text("[tool.ues.lint]\nmaxTokens = 900\n")
    (root / "evals").mkdir()
    (root / starter.CASES).write_text("mine")
    assert cli("init").json["kept"] == ["pyproject.toml", starter.CASES]
    assert (root / starter.CASES).read_text() == "mine"
    assert not (root / starter.SETTINGS).exists()
    assert cli("init").json["written"] == []


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}
ASK = "${{ vars.UES_SOURCE }}"


@pytest.mark.parametrize(
    ("record", "source"),
    [
        (
            {"url": "https://me:secret@example.com/u.git", **GIT},
            "git+https://example.com/u.git@abc",
        ),
        ({"url": "ssh://git@example.com/u.git", **GIT}, "git+ssh://git@example.com/u.git@abc"),
        ({"url": "ssh://git@github.com/o/u.git", **GIT}, "git+https://github.com/o/u.git@abc"),
        ({"url": "https://example.com/u.whl"}, "https://example.com/u.whl"),
        ({"url": "https://example.com/u.whl?token=secret"}, ASK),
        ({"url": "file:///home/me/u", **GIT}, ASK),
        (None, ASK),
    ],
)
def test_the_job_installs_from_where_ues_came_from(root, monkeypatch, record, source):
    installed = SimpleNamespace(read_text=lambda _: record and json.dumps(record))
    monkeypatch.setattr(starter.metadata, "distribution", lambda _: installed)
    starter.start(Project(root))
    text = (root / JOB).read_text()
    install = yaml.safe_load(text)["jobs"]["skills"]["steps"][2]
    assert install["env"] == {"UES_SOURCE": source}
    assert install["run"].startswith('pip install "pytest-ues @ ${UES_SOURCE:?')
    assert "secret" not in text


def test_a_local_clone_stands_for_its_remote_at_the_last_pushed_commit(tmp_path, monkeypatch):
    git_in(tmp_path, "init")
    git_in(tmp_path, "commit", "--allow-empty", "-m", "Pushed")
    pushed = git_in(tmp_path, "rev-parse", "HEAD").strip()
    git_in(tmp_path, "commit", "--allow-empty", "-m", "Local")
    installed = SimpleNamespace(read_text=lambda _: json.dumps({"url": tmp_path.as_uri()}))
    monkeypatch.setattr(starter.metadata, "distribution", lambda _: installed)
    assert starter.install_source() is None

    git_in(tmp_path, "remote", "add", "origin", "git@github.com:o/u.git")
    git_in(tmp_path, "update-ref", "refs/remotes/origin/main", pushed)
    assert starter.install_source() == f"git+https://github.com/o/u.git@{pushed}"


def test_a_source_is_taken_unless_it_has_a_password(cli, root):
    assert cli("init", "--source=git+https://me:secret@example.com/u@abc").code == 2
    assert cli("init", "--source=git+https://example.com/u@abc").code == 0
    assert 'UES_SOURCE: "git+https://example.com/u@abc"' in (root / JOB).read_text()


def test_an_earlier_job_gets_no_workflow_that_waits_for_it(cli, root):
    (root / JOB).parent.mkdir(parents=True)
    (root / JOB).write_text("mine")
    assert cli("init").json["written"] == [starter.SETTINGS, starter.CASES]
