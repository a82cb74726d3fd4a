import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from ues.evals.triggers import accepted


def test_the_layout_and_json_of_the_original(repo, cli):
    head = "---\nname: csv\ndescription: Clean CSV files.\n---\n"
    repo.write("global-config/skills/csv/SKILL.md", head.ljust(8000, "x"))
    repo.skill("global-config/skills/tsv", "Clean CSV files fast.")
    done = cli("skills", "lint", ".", script="ocskill")
    out = done.json
    assert (done.code, out["schemaVersion"], out["valid"], out["skillCount"]) == (0, 1, True, 2)
    [warning], [collision] = out["warnings"], out["collisions"]
    expected = {"skill": "csv", "issue": "large-entrypoint", "estimatedTokens": 2000, "line": 1}
    assert warning.items() >= {**expected, "file": "global-config/skills/csv/SKILL.md"}.items()
    assert collision.items() >= {"a": "csv", "b": "tsv", "score": 0.75}.items()
    sizes = {"id": "csv", "chars": 8000, "bodyChars": 8000 - len(head), "estimatedTokens": 2000}
    assert out["skills"][0].items() >= sizes.items()


def test_text_groups_repeated_findings(repo, cli):
    for index in range(5):
        repo.skill(f"skills/s{index}", body="[a](gone.md)")
    text = cli("skills", "lint", "--text").out
    assert "warning broken-link (5)" in text
    assert (text.count("gone.md"), text.count("fix:")) == (3, 1)
    assert cli("skills", "lint", "--text", "--all").out.count("gone.md") == 5


def test_sarif_and_annotations_have_paths_from_the_repository(repo, cli):
    repo.skill("skills/a, b\n::c", "Up 5% at #2.", name="a")
    inside = repo.root / "skills"
    done = cli("skills", "lint", "--format", "sarif", cwd=inside)
    [run] = done.json["runs"]
    assert done.code == 1
    assert run["results"][1]["ruleId"] == "description-cut"
    assert run["results"][1]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "skills/a%2C%20b%0A%3A%3Ac/SKILL.md"},
        "region": {"startLine": 3},
    }
    error, _ = cli("skills", "lint", "--format", "github", cwd=inside).out.splitlines()
    assert error.startswith(
        "::error file=skills/a%2C b%0A%3A%3Ac/SKILL.md,line=3,title=description-cut::"
        "hosts see only 'Up 5%25 at'"
    )


def test_an_empty_folder_fails_and_a_missing_one_is_bad_input(cli):
    empty, missing = cli("skills", "lint"), cli("skills", "lint", "absent")
    assert (empty.code, empty.json["valid"], empty.json["skillCount"]) == (1, False, 0)
    assert (missing.code, missing.err) == (2, "error: absent: no such folder of skills\n")
    assert cli("skills", "lint", "--bundled").json["valid"]


def test_one_host(repo, cli):
    repo.write("skills/a/SKILL.md", "---\ndescription: Lists tasks.\n---\n")
    assert [cli("skills", "lint", "--host", host).code for host in ("claude", "opencode")] == [0, 1]


def test_the_hook_fails_only_on_findings_that_were_not_accepted(repo, cli):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    script, *arguments = shlex.split(hook["entry"])
    repo.skill("skills/a", "Posts to #a.")
    assert cli(*arguments, script=script).code == 1
    known = dict(zip(("file", "issue", "message"), repo.lint().errors[0].key, strict=True))
    repo.write(accepted.FILE, {"version": accepted.VERSION, "misses": {}, "lint": {"a": [known]}})
    done = cli(*arguments, script=script)
    assert done.code == 0
    assert "1 accepted" in done.out
    repo.skill("skills/c", "Sends to #c.")
    assert cli(*arguments, script=script).code == 1


def test_it_starts_without_heavy_libraries(repo, cli):
    repo.skill("skills/a")
    imports = cli("skills", "lint", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert "ues.skills.catalog" in imports
    assert [name for name in ("pydantic", "numpy", "markdown_it") if name in imports] == []


def test_a_large_catalog_gives_the_same_findings_from_two_processes(repo, cli):
    for index in range(61):
        repo.skill(f"skills/s{index:02}", f"On x{index} #a.", body=f"[a](gone{index}.md)")
    out = cli("skills", "lint").json
    for level in ("errors", "warnings"):
        alone = [(found.skill, found.message) for found in getattr(repo.lint(), level)]
        assert [(row["skill"], row["message"]) for row in out[level]] == alone
        assert len(alone) == 61


def test_what_the_second_process_does_not_deliver_is_done_by_the_first():
    script = (
        "import os; from ues.skills.lint.sharing import map_in_two; first = os.getpid();"
        "print(map_in_two(lambda n: n * 2 if os.getpid() == first else os._exit(3), [1, 2, 3]))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[2, 4, 6]\n"
