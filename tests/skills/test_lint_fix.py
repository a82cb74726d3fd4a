"""`ues skills lint --fix`."""

import os
from contextlib import suppress

import pytest

from tests.skills import client_cases as cases
from ues.skills.lint.fixes import fix

HEAD = "---\n# kept\nname: a\n"
TAIL = "license:   MIT  # kept too\n---\n\nBody: #1  \n\tend"
SOUND = "description: Lists tasks.\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("description: Use when: late \n", 'description: "Use when: late" \n'),
        ("description: Use when: late # why\n", 'description: "Use when: late" # why\n'),
        (
            "description: Use when: late\n  or lost\n\n",
            'description: "Use when: late\n  or lost"\n\n',
        ),
        ("description: Posts to #launch\n# note\n", 'description: "Posts to #launch"\n# note\n'),
        ('description: It\'s "x": \\d\n', "description: 'It''s \"x\": \\d'\n"),
        ("description: **Lists** tasks\n", 'description: "**Lists** tasks"\n'),
        (f"{SOUND}argument-hint: [a] [b]\n", f'{SOUND}argument-hint: "[a] [b]"\n'),
        (f"{SOUND}when-to-use: Later.\n", f"{SOUND}when_to_use: Later.\n"),
        (SOUND * 2, SOUND),
        ("description: Lists\u200b\u202e tasks.\n", SOUND),
        # These need the author's judgement.
        ("description: Lists tasks. # why\n", None),
        (f"{SOUND}description: Sorts mail.\n", None),
        (f"{SOUND}  argument-hint: x\n", None),
        (f"{SOUND}allowed-tools: [Read, Grep\n", None),
        (f"{SOUND}metadata: x\n", None),
        ('description: "Lists tasks.\n', None),
    ],
)
def test_only_the_flaw_changes(repo, before, after, line_end):
    def saved(middle):
        return f"{HEAD}{middle}{TAIL}".replace("\n", line_end).encode()

    file = repo.write("skills/a/SKILL.md", saved(before))
    report = fix(repo.lint)
    assert file.read_bytes() == saved(after or before)
    assert (bool(report.fixed), bool(report.findings)) == (bool(after), not after)
    assert fix(repo.lint).fixed == ()


def test_many_flaws_in_one_file_through_the_command(repo, cli):
    repo.write("skills/a/references/notes.md", "")
    text = (
        "\ufeff\r\n---\r\ndescription: Use when: late\r\n---\r\n[Notes.md](References/Notes.md)\n"
    )
    repo.write("skills/a/skill.md", text).chmod(0o751)
    done = cli("skills", "lint", "--fix", "skills/a/skill.md")
    file = repo.root / "skills/a/SKILL.md"
    assert (done.code, len(done.json["fixed"]), done.json["warnings"]) == (0, 6, [])
    assert file.read_bytes() == (
        b'---\r\nname: a\r\ndescription: "Use when: late"\r\n---\r\n'
        b"[Notes.md](references/notes.md)\n"
    )
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o751


def test_a_byte_order_mark_stays_where_it_is_no_finding(repo):
    file = repo.write(
        ".claude/skills/a/SKILL.md", f"\ufeff{HEAD}description: Use when: late\n{TAIL}"
    )
    fix(repo.lint)
    assert file.read_text("utf-8") == f'\ufeff{HEAD}description: "Use when: late"\n{TAIL}'


def test_links_stay_and_nothing_outside_is_written(repo, tmp_path_factory):
    flawed = "---\nname: {}\ndescription: Posts {} to #launch\n---\n"
    inside = repo.write("inside.md", flawed.format("a", "notes"))
    outside = tmp_path_factory.mktemp("outside") / "b.md"
    outside.write_text(flawed.format("b", "mail"))
    for name, target in (("a", inside), ("b", outside)):
        (repo.root / "skills" / name).mkdir(parents=True)
        (repo.root / "skills" / name / "SKILL.md").symlink_to(target)
    assert [finding.skill for finding in fix(repo.lint).errors] == ["b"]
    assert (repo.root / "skills/a/SKILL.md").is_symlink()
    assert ('"' in inside.read_text(), '"' in outside.read_text()) == (True, False)


def test_a_manifest_keeps_its_layout(repo):
    repo.skill("skills/a")
    text = '\ufeff{ "name":"skills",\r\n\t"x": [{"skills": "a"}], "skills" : ["./skills","%s" ]}'
    file = repo.write(".claude-plugin/plugin.json", text % "skills")
    assert fix(repo.lint).valid
    assert file.read_bytes() == (text % "./skills").encode()


def test_no_fix_costs_a_host_a_skill_and_a_second_run_changes_nothing(repo):
    for name, text in (cases.FILES | cases.SYNTAX | cases.NAMES | cases.VALUES).items():
        with suppress(TypeError):
            text = text.replace("NAME", name)
        repo.write(f"skills/{name}/SKILL.md", text)

    def broken(report):
        return {(finding.skill, host) for finding in report.errors for host in finding.hosts}

    before = broken(repo.lint())
    assert broken(fix(repo.lint)) < before
    assert fix(repo.lint).fixed == ()
