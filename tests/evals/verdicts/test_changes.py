"""`ues skills test --base`, and the CI job that `ues init` writes around it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ues.evals.authoring.starter import start
from ues.settings import Project

GREEDY = "Handles balam and zorp and kolam requests."
ZORP = {"id": "zorp", "prompt": "fix my zorp", "include": ["balam"]}


@pytest.fixture
def branch(author):
    """On main, balam misses one prompt. On the branch it wins that, and takes kolam's."""
    author.client.model = lambda p, d: author.client.by_keyword(p, dict(sorted(d.items())))[:1]
    author.cases([*author.listed, ZORP])
    author.record("--update")
    author.commit()
    author.git("switch", "-qc", "edit")
    author.skill("balam", GREEDY)
    return author


def changes(ran):
    return {skill["skill"]: skill for skill in ran.json["changes"]["skills"]}


def prompts(listed):
    return [change["prompt"] for change in listed]


def test_an_edit_shows_what_it_won_and_lost_and_who_took_it(branch):
    assert changes(branch.replay("--base=main"))["balam"]["notVerified"] == 5
    branch.record()
    ran = branch.replay("--base=main")
    [balam] = changes(ran).values()

    assert (ran.code, prompts(balam["won"]), balam["unchanged"]) == (1, ["fix my zorp"], 4)
    assert prompts(balam["lost"]) == [f"q{number} kolam" for number in range(4)]
    text = branch.replay("--base=main", "--text").out
    assert "balam (description edited): won 1, lost 4, 4 unchanged" in text
    assert '  lost "q0 kolam"\n       balam took it from kolam' in text
    assert branch.git("status", "--porcelain").split()[1::2] == [
        "baselines/trigger-verdicts.jsonl",
        "skills/balam/SKILL.md",
    ]


def test_later_work_on_the_base_branch_is_no_change(branch):
    branch.commit()
    branch.git("switch", "-q", "main")
    branch.skill("tuvin", "Handles tuvin things.")
    branch.commit()
    branch.git("switch", "-q", "edit")
    assert list(changes(branch.replay("--base=main"))) == ["balam"]


def test_a_new_case_is_compared_only_once_it_has_run_on_the_base(branch):
    branch.cases([*branch.listed, ZORP, {"prompt": "another zorp", "include": ["balam"]}])
    branch.record()
    assert changes(branch.replay("--base=main"))["balam"]["notCompared"] == 1
    committed = branch.file.read_bytes()

    assert branch.record("--base=main").prompts == ["another zorp"] * 2
    assert "another zorp" in prompts(changes(branch.replay("--base=main"))["balam"]["won"])
    assert (branch.record("--base=main").prompts, branch.file.read_bytes()) == ([], committed)


def test_new_removed_and_untested_skills_are_named(author):
    author.skill("spare")
    author.skill("gone")
    author.record()
    author.commit()
    author.git("rm", "-rq", "skills/gone")
    author.skill("spare", body="Another body.")
    author.skill("zorp")
    author.cases([*author.listed, {"prompt": "a zorp", "include": ["zorp"]}])
    ran = author.record("--base=main")

    found = {name: (s["edit"], s["lacksCases"], len(s["won"])) for name, s in changes(ran).items()}
    assert found == {
        "gone": ("removed", False, 0),
        "spare": ("body", True, 0),
        "zorp": ("added", False, 1),
    }
    assert not changes(author.replay("evals/triggers.json", "--base=main"))["spare"]["lacksCases"]
    for form in ("text", "github", "markdown"):
        assert "No case should fire spare" in author.replay("--base=main", "--format", form).out


def test_an_offline_router_is_compared_too(author):
    author.write(".gitattributes", "skills export-ignore\n")
    author.commit()
    author.skill("balam", "Handles zorp requests.")
    author.cases([ZORP])
    assert prompts(changes(author.replay("--base=main", "--router=lexical"))["balam"]["won"]) == [
        "fix my zorp"
    ]


def test_users_text_stays_text(branch):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    prompt = f"@all | [x](http://a.example) {token}\n::error::x ##[error]y kolam"
    branch.cases([{"prompt": prompt, "include": ["kolam"]}], "evals/more.json")
    branch.record("--base=main")
    comment, log = (
        branch.replay("--base=main", f"--format={f}").out for f in ("markdown", "github")
    )

    assert r"| lost | @&#8288;all \| \[x\]" in comment
    commands = [line for line in log.splitlines() if line.lstrip().startswith("::")]
    assert all(" file=" in line for line in commands)
    assert "::warning file=skills/balam/SKILL.md,line=3,title=balam%3A won 1%2C lost 5" in log
    ran = branch.replay("--base=main")
    assert token not in comment + log + ran.out + branch.file.read_text()
    assert (ran.json["notVerified"], branch.record().prompts) == (0, [])


@pytest.mark.parametrize("ref", ["nowhere", "--output=x"])
def test_an_unknown_ref_is_refused_before_anything_is_spent(branch, ref):
    ran = branch.record(f"--base={ref}")
    assert (ran.code, ran.prompts, "is no branch, tag or commit" in ran.out) == (2, [], True)


def test_the_job_of_a_project_in_a_monorepo(author, monkeypatch, tmp_path_factory):
    package, temporary = author.root / "tools/pkg", tmp_path_factory.mktemp("runner")
    package.mkdir(parents=True)
    for name in ("skills", "evals"):
        (author.root / name).rename(package / name)
    start(Project(package))
    monkeypatch.chdir(package)
    author.record()
    author.commit()
    author.git("update-ref", "refs/remotes/origin/main", "HEAD")
    job = yaml.safe_load((author.root / ".github/workflows/ues-skills-tools-pkg.yml").read_text())
    job = job["jobs"]["skills"]
    # Stands in for GitHub: there is no earlier comment, and each call is noted.
    (temporary / "gh").write_text('#!/bin/sh\necho "$@" >> "$RUNNER_TEMP/calls"\n')
    (temporary / "gh").chmod(0o755)
    env = os.environ | {
        "PATH": os.pathsep.join([str(temporary), str(Path(sys.executable).parent), os.defpath]),
        "RUNNER_TEMP": str(temporary),
        "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
        "BASE": "main",
        "NUMBER": "7",
        "MARK": "<!-- m -->",
        "GITHUB_REPOSITORY": "o/r",
    }

    def run_job():
        folder = author.root / job["defaults"]["run"]["working-directory"]
        scripts = [step["run"] for step in job["steps"][4:] if "run" in step]
        done = [
            subprocess.run(["bash", "-ec", s], cwd=folder, env=env, capture_output=True, text=True)
            for s in scripts
        ]
        return [each.returncode for each in done], done[0].stdout, (temporary / "calls").read_text()

    codes, _, calls = run_job()
    assert (codes, "body=@" in calls) == ([0, 0, 0], False)

    skill = package / "skills/balam/SKILL.md"
    skill.write_text(skill.read_text().replace("Handles balam", "Handles other"))
    author.record()
    codes, log, calls = run_job()
    assert (codes, "repos/o/r/issues/7/comments --field body=@" in calls) == ([1, 0, 0], True)
    assert "::warning file=tools/pkg/skills/balam/SKILL.md,line=3," in log
    assert "| lost | q0 balam | balam no longer fires |" in (temporary / "comment.md").read_text()
    assert "secrets." not in json.dumps(job)


def test_a_gone_file_with_accepted_misses_fails_an_offline_run(author):
    author.cases([ZORP])
    assert author.replay("--router=lexical", "--update").code == 0
    (author.root / "evals/triggers.json").unlink()
    ran = author.replay("--text")
    assert (ran.code, "no longer found: evals/triggers.json" in ran.out) == (1, True)
    assert [author.replay("--update").code, author.replay().code] == [0, 0]
