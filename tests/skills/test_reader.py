"""Reading SKILL.md, with the faults that users of other tools have met."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.skills.frontmatter import parse_frontmatter
from ues.skills.reader import read_skill

GOOD = "---\nname: minutes\ndescription: Lists tasks.\nlicense: MIT\n---\n"


def test_an_unquoted_hash_loses_text_and_says_so(repo):
    repo.skill("skills/notes", "Posts release notes to #launch when a tag is pushed.")
    [finding] = repo.lint().findings
    assert (finding.issue, finding.severity, finding.line) == ("description-cut", "error", 3)
    assert "only 'Posts release notes to'" in finding.message
    assert "quotes" in finding.cure
    assert repo.catalog().skills[0].description == "Posts release notes to"


@pytest.mark.parametrize(
    "description",
    [
        "Posts notes\n  to #launch on a tag.",
        "Posts notes to\n  #launch on a tag.",
        "Posts notes\n  to #launch when\n  a tag is pushed.",
        "\n  Posts notes to #launch.",
    ],
)
def test_the_hash_may_be_on_a_later_line(repo, description):
    repo.skill("skills/notes", description)
    assert [f.line for f in repo.lint().errors if f.issue == "description-cut"] == [4]


@pytest.mark.parametrize(
    "description",
    [
        '"Posts notes to #launch."',
        "'Posts notes to #launch.' # quoted",
        ">-\n  Posts notes to #launch.",
        "|\n  Posts notes to #launch.",
        "Formats C# code.",
        "Formats code.\n#license: MIT",
        "Formats code.\n  # a remark",
    ],
)
def test_a_hash_that_loses_nothing_is_clean(repo, description):
    repo.skill("skills/notes", description)
    assert repo.issues() == []


def test_an_unreadable_skill_is_counted_and_hides_no_other(repo):
    repo.skill("skills/a")
    broken = repo.skill("skills/mail", "Sorts mail. Use when: it piles up.")
    repo.skill("skills/z", name="other")
    report = repo.lint()
    assert len(report.catalog.skills) == 3
    assert [(f.skill, f.issue, f.line) for f in report.warnings] == [
        ("mail", "unquoted-colon", 3),
        ("z", "frontmatter-name-mismatch", 2),
    ]
    assert report.warnings[0].file == broken
    assert "quotes" in report.warnings[0].cure
    assert report.catalog.resolve("mail").description == "Sorts mail. Use when: it piles up."


@pytest.mark.parametrize(
    ("text", "issues"),
    [
        ("\ufeff" + GOOD, [("byte-order-mark", "error")]),
        (GOOD.replace("\n", "\r\n"), []),
        (GOOD.rstrip(), []),
        (GOOD.replace("---\n", "--- \n"), []),
    ],
)
def test_invisible_bytes_change_no_field(repo, text, issues):
    skill = read_skill(repo.write("skills/minutes/SKILL.md", text))
    assert skill.frontmatter.fields == {
        "name": "minutes",
        "description": "Lists tasks.",
        "license": "MIT",
    }
    assert repo.issues() == issues


def test_only_a_line_of_three_dashes_closes_the_frontmatter(repo):
    body = "One\n\n---\n\nTwo\n"
    file = repo.skill("skills/a", '"Splits slides at --- marks"', more="license: MIT\n", body=body)
    skill = read_skill(file)
    assert (skill.description, skill.body) == ("Splits slides at --- marks", body)
    assert skill.frontmatter.fields["license"] == "MIT"
    [finding] = repo.lint().findings  # Claude Code does not agree
    assert (finding.issue, finding.line, finding.hosts) == ("dashes-in-frontmatter", 3, ("claude",))


def test_a_lower_case_file_is_found_and_flagged(repo):
    repo.write("skills/minutes/skill.md", GOOD)
    assert repo.catalog().resolve("minutes").file.name == "skill.md"
    assert repo.issues() == [("entrypoint-case", "error")]


def test_metadata_of_any_kind_is_plain_json(repo):
    more = "metadata:\n  on: 2026-01-02\n  tags: [a, {b: .nan}]\n  raw: !!binary aGk=\n"
    skill = read_skill(repo.skill("skills/a", more=more))
    assert "2026-01-02" in skill.metadata.values()
    assert json.loads(json.dumps(skill.metadata, allow_nan=False)) == skill.metadata


@pytest.mark.parametrize("name", ["on", "010", "2048"])
def test_a_name_is_what_was_typed(repo, name):
    assert read_skill(repo.skill(f"skills/{name}")).name == name


@pytest.mark.parametrize(("value", "invocable"), [("true", 0), ('"yes"', 0), ("1", 0), ("no", 1)])
def test_opting_out_of_triggers(repo, value, invocable):
    file = repo.skill("skills/a", more=f"disable-model-invocation: {value}\n")
    assert read_skill(file).invocable == invocable


def test_opting_out_in_the_side_file_of_codex(repo):
    repo.write("skills/a/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    assert not read_skill(repo.skill("skills/a")).invocable


def test_yaml_that_no_host_repairs_gives_nothing_to_route_on(repo):
    assert read_skill(repo.skill("skills/a", more='license: "MIT\n')).description == ""


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "SKILL.md")
    assert read_skill(tmp_path / "SKILL.md").frontmatter.flaws[0].kind == "unreadable-file"


PIECES = [
    "name:",
    "description:",
    " ",
    "\n",
    "  ",
    "a",
    ": ",
    " #",
    '"',
    "[",
    "- ",
    "&a ",
    "*a",
    "\t",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join))
def test_any_frontmatter_is_read_or_has_a_flaw(source):
    parsed = parse_frontmatter(f"---\n{source}\n---\n", Path("SKILL.md"))
    assert parsed.readable or parsed.flaws
    assert all(1 <= flaw.line <= parsed.text.count("\n") for flaw in parsed.flaws)
