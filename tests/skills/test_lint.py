import os
from pathlib import Path

import pytest

from ues.errors import InputError
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.lint import conflicts, fields
from ues.skills.lint.rules import RULES
from ues.skills.lint.run import lint

HEAD = "---\nname: a\ndescription: Lists tasks.\n"


@pytest.mark.parametrize(
    ("text", "issue", "severity", "line"),
    [
        (f"{HEAD}---\ncaf\xe9".encode("latin-1"), "unreadable-file", "error", 5),
        (f"\n{HEAD}---\n", "misplaced-frontmatter", "error", 2),
        (f"# Title\n{HEAD}---\n", "misplaced-frontmatter", "error", 1),
        (f"{HEAD}license:\xa0MIT\n---\n", "invalid-yaml", "error", 4),
        (f"{HEAD}beta: !!bool maybe\n---\n", "invalid-yaml", "error", 4),
        (f"{HEAD}\n# Title\n", "unclosed-frontmatter", "error", 1),
        (f"{HEAD}metadata:\n\tb: c\n---\n", "invalid-yaml", "error", 5),
        ("---\n- a\n---\n", "invalid-yaml", "error", 2),
        (f"{HEAD}argument-hint: [from] [to]\n---\n", "unquoted-bracket", "error", 4),
        (f"{HEAD}description: Lists them again.\n---\n", "duplicate-key", "error", 4),
        ("---\ndescription: Lists tasks.\n---\n", "missing-name", "error", 1),
        ("---\nname: a\ndescription:\n---\n", "missing-description", "error", 3),
        ("---\nname: a\ndescription: [TODO]\n---\n", "missing-description", "error", 3),
        (
            "---\nname: a\ndescription: Lists tasks. # remark\n---\n",
            "description-cut",
            "warning",
            3,
        ),
        (f"---\nname: a\ndescription: {'x' * 1025}\n---\n", "long-description", "warning", 3),
        (f"{HEAD}when_to_use: {'x' * 1530}\n---\n", "long-description", "warning", 3),
        (f"{HEAD}when-to-use: Later.\n---\n", "misspelt-key", "warning", 4),
        (f"{HEAD}---\n{'x' * 20_000}", "large-entrypoint", "warning", 1),
        (f"{HEAD}version: 2\n---\n", "unknown-key", "note", 4),
        (f"{HEAD}metadata: {{tags: [a]}}\n---\n", "metadata-not-text", "note", 4),
        (f"{HEAD}allowed-tools: [Read, Grep]\n---\n", "allowed-tools-form", "note", 4),
        (f"{HEAD}allowed-tools: Read, Grep\n---\n", "allowed-tools-form", "note", 4),
        (f"{HEAD}compatibility: {'x' * 501}\n---\n", "invalid-compatibility", "note", 4),
        ("---\nname: a\ndescription: Reads <b> tags.\n---\n", "angle-brackets", "note", 3),
    ],
    ids=lambda value: str(value)[:22],
)
def test_a_fault_gives_one_finding(repo, text, issue, severity, line):
    repo.write("skills/a/SKILL.md", text)
    report = repo.lint()
    assert [(f.issue, f.severity, f.line) for f in report.findings] == [(issue, severity, line)]
    assert report.valid == (severity != "error")
    assert report.of(report.catalog.skills[0]) == list(report.findings)


@pytest.mark.parametrize("name", ["Minutes", "a--b", "a_b", "A" * 64])
def test_a_name_outside_the_specification_still_loads(repo, name):
    repo.skill(f"skills/{name}", more="model: small\nuser-invocable: false\n")
    assert repo.issues() == [("invalid-name", "warning")]


def test_one_skill_named_alone_is_still_held_to_its_folder(repo):
    file = repo.skill("minutes", name="other")
    [finding] = lint(Catalog.load(file.parent), Project(repo.root)).warnings
    assert finding.issue == "frontmatter-name-mismatch"


def test_the_layout_of_the_original_keeps_its_stricter_rules(repo):
    repo.skill("global-config/skills/a", name="b", body="x" * 7200)
    assert repo.issues() == [
        ("large-entrypoint", "warning"),
        ("frontmatter-name-mismatch", "error"),
    ]


def test_a_skill_in_one_hosts_folder_is_not_held_to_the_others(repo):
    repo.skill(".claude/skills/a", more="metadata: x\n")
    assert repo.lint().valid
    repo.skill(".agents/skills/b", more="metadata: x\n")
    assert [(f.skill, f.hosts) for f in repo.lint().errors] == [("b", ("codex",))]


@pytest.mark.parametrize(
    ("body", "issue"),
    [
        ("[a](references/gone.md)", "broken-link"),
        ('![a](gone.png "title")', "broken-link"),
        ("[a]: gone.md", "broken-link"),
        ("[`a`]({baseDir}/gone.md)", "broken-link"),
        ("```\n[a](gone.md)\n```\n\n[a](gone.md)", "broken-link"),
        ("[a](References/my%20notes.md)", "link-case"),
        ("[a](references/my%20notes.md#part) [b](<references/my notes.md>)", None),
        ("[a](../../README.md) [b](README.md) [c](/README.md) [d](references/)", None),
        ("[a](/notes:minutes) [b](https://example.com/x) [c](#part) [d]({url})", None),
        ("[a](/minutes)", None),
        ("`[a](gone.md)` and ``[b](gone.md)``", None),
        ("````\n```\n[a](gone.md)\n```\n````", None),
        ("Text\n\n    [a](gone.md)", None),
        ("<!-- [a](gone.md) -->\n[^1]: gone.md", None),
    ],
)
def test_links(repo, body, issue):
    repo.write("README.md", "")
    repo.write("skills/a/references/my notes.md", "")
    repo.skill("skills/a", body=f"\n{body}\n")
    expected = [(issue, "warning", 6 + body.count("\n"))] if issue else []
    assert [(f.issue, f.severity, f.line) for f in repo.lint().findings] == expected


def test_two_skills_with_one_name(repo):
    repo.skill("skills/web/deploy")
    repo.skill("skills/data/deploy")
    report = repo.lint()
    assert [(f.skill, f.issue) for f in report.findings] == [
        ("skills/web/deploy", "duplicate-name")
    ]
    assert not report.valid


def test_a_listing_over_budget_is_one_finding(repo):
    for index in range(32):
        repo.skill(f"skills/s{index:02}", f"word{index} " * 130)
    report = repo.lint()
    [finding] = report.findings
    assert (finding.issue, finding.hosts) == ("listing-over-budget", ("claude",))
    assert finding.details["listings"]["claude"]["dropped"] == ["s27", "s28", "s29", "s30", "s31"]
    assert report.of(None) == [finding]


@pytest.mark.parametrize(
    ("folder", "errors"),
    [
        *((typo, 1) for typo in (".claude/skill", ".claude", "app/.agents/Skills")),
        *((sound, 0) for sound in (".claude/skills", ".opencode/skill", ".claude/disabled")),
    ],
)
def test_a_misspelt_host_folder_is_an_error(repo, folder, errors):
    repo.skill(f"{folder}/minutes")
    assert [finding.issue for finding in repo.lint().findings] == ["not-discovered"] * errors


def test_what_hosts_miss_or_load_by_mistake(repo):
    repo.skill(".claude/skills/group/deep")
    repo.skill(".claude/skills/group/deep/fixtures/sample")
    repo.skill(".agents/skills/.hidden/secret")
    (repo.root / ".agents/skills/linked").mkdir()
    target = repo.write("linked.md", "---\nname: linked\ndescription: Follows links.\n---\n")
    (repo.root / ".agents/skills/linked/SKILL.md").symlink_to(target)
    assert [(f.skill, f.issue, f.hosts) for f in repo.lint().findings] == [
        ("secret", "not-discovered", ("codex",)),
        ("linked", "symlinked-entrypoint", ("codex",)),
        ("deep", "not-discovered", ("claude",)),
        ("sample", "fixture-loaded", ("opencode",)),
    ]


@pytest.mark.parametrize(
    ("file", "severities"),
    [
        ("global-config/skills/b/README.md", ["error"]),
        ("skills/b/SKILL.md.txt", ["error"]),
        ("skills/b/README.md", ["warning"]),
        ("skills/_b/README.md", []),
        ("skills/shared/README.md", []),
    ],
)
def test_a_folder_among_skills_with_no_entrypoint(repo, file, severities):
    repo.skill("skills/a")
    repo.write(file, "")
    assert repo.issues() == [("missing-skill-md", severity) for severity in severities]


def test_broken_manifests_hide_no_skill(repo):
    repo.skill("skills/a")
    repo.write(".claude-plugin/marketplace.json", "{\n,")
    repo.plugin(".", "notes", skills=["./skills/a", "./skills/gone"])
    report = repo.lint()
    assert [(f.issue, f.line) for f in report.errors] == [
        ("unreadable-manifest", 2),
        ("manifest-path-missing", 5),
    ]
    assert report.catalog.resolve("notes:a")


def test_no_skills_is_never_valid(repo):
    repo.skill("fixtures/a")
    report = repo.lint().accepting(lambda *_: True)
    assert [finding.issue for finding in report.errors] == ["no-skills"]
    assert "fixture (1)" in report.errors[0].message


@pytest.mark.parametrize(
    ("settings", "issues"),
    [
        ('ignore = ["missing-name"]', [("large-entrypoint", "warning")]),
        ('hosts = ["codex"]\nerrors = ["large-entrypoint"]', [("large-entrypoint", "error")]),
        ("max_tokens = 6000", [("missing-name", "error")]),
        ('ignore_in = {a = ["missing-name"], "skills/*" = ["large-entrypoint"]}', []),
        ('maxTokens = 6000\nignore_in = {b = ["missing-name"]}', [("missing-name", "error")]),
    ],
)
def test_settings(repo, settings, issues):
    repo.write("skills/a/SKILL.md", f"---\ndescription: Lists tasks.\n---\n{'x' * 20_000}")
    repo.write("ues.toml", f"[lint]\n{settings}\n")
    assert repo.issues() == issues


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('ignore = ["broken-links"]', "did you mean 'broken-link'"),
        ('ignore = ["no-skills"]', "never valid"),
        ("hosts = []", "must not be empty"),
    ],
)
def test_bad_settings_are_refused(repo, settings, cause):
    repo.write("ues.toml", f"[lint]\n{settings}\n")
    with pytest.raises(InputError, match=cause):
        repo.lint()


def test_a_key_outlasts_moved_lines(repo):
    repo.skill("skills/a", body="[a](gone.md)")
    [before] = repo.lint().findings
    repo.skill("skills/a", body="\n\n[a](gone.md)")
    [after] = repo.lint().findings
    assert after.line != before.line
    assert after.key == before.key
    assert str(repo.root) not in str(after.key)


def test_the_manual_lists_every_code_with_its_level():
    manual = (Path(__file__).parents[2] / "docs/reference/lint.md").read_text(encoding="utf-8")
    assert [c for c, rule in RULES.items() if f"| `{c}` | {rule.severity}" not in manual] == []


def test_real_catalogs_bend_the_specification_without_errors(shared_data):
    for name in ("amd", "elevenlabs", "pm-skills", "uipath"):
        folder = shared_data / "routing" / name
        assert lint(Catalog.load(folder), Project(folder)).errors == []


def test_the_contract_holds(contract):
    outcome = contract("skill-catalog-quality")
    assert outcome.status == "passed", outcome.message


@pytest.mark.parametrize(
    ("module", "check"),
    [(fields, "check_size"), (fields, "check_description"), (conflicts, "similar_pairs")],
)
def test_the_contract_fails_when_a_check_is_broken(contract, monkeypatch, module, check):
    monkeypatch.setattr(module, check, lambda *_: ())
    assert contract("skill-catalog-quality").status == "failed"


def test_a_nul_in_a_manifest_is_a_finding(repo):
    repo.skill("skills/a")
    repo.plugin(".", "notes", skills=["./skills/\0"])
    assert [finding.issue for finding in repo.lint().errors] == ["unreadable-manifest"]


def test_a_plugin_that_a_marketplace_offers_must_exist(repo):
    repo.skill("plugins/notes/skills/minutes")
    plugins = [{"name": name, "source": f"./plugins/{name}"} for name in ("notes", "gone")]
    repo.write(
        ".claude-plugin/marketplace.json", {"name": "m", "owner": {"name": "o"}, "plugins": plugins}
    )
    [error] = repo.lint().errors
    assert (error.issue, "'gone'" in error.message) == ("manifest-path-missing", True)


def test_a_dead_link_among_skills_is_an_error(repo):
    repo.skill("skills/minutes")
    for name in ("skills/gone", "skills/README.md", "elsewhere"):
        (repo.root / name).symlink_to("nowhere")
    assert [(f.issue, f.path) for f in repo.lint().errors] == [("missing-skill-md", "skills/gone")]


def test_a_folder_of_skills_that_cannot_be_listed_is_an_error(repo, monkeypatch):
    repo.skill("skills/minutes")
    repo.skill("skills/locked")
    repo.write("volumes/locked/data", "")
    scandir = os.scandir
    # Permissions would not stop root, nor Windows.
    monkeypatch.setattr(os, "scandir", lambda path: scandir(path.replace("locked", "gone")))
    assert [(f.issue, f.path) for f in repo.lint().errors] == [("unreadable-file", "skills/locked")]


def test_every_folder_that_is_named_must_hold_a_skill(repo):
    repo.skill("skills/minutes")
    repo.write("more/README.md", "")
    repo.write("ues.toml", '[skills]\npaths = ["skills", "more"]')
    assert [(f.issue, f.path) for f in repo.lint().errors] == [("no-skills", "more")]


def test_an_emptied_skill_does_not_pass_for_a_stub(repo):
    repo.skill("skills/minutes")
    repo.write("skills/calendar/SKILL.md", "\n")
    assert repo.issues() == [("unreadable-file", "error")]


def test_frontmatter_has_a_limit(repo):
    repo.skill("skills/minutes", more="# remark\n" * 12_000)
    assert [f.message for f in repo.lint().errors] == [
        "the frontmatter is past the limit of 100,000 characters"
    ]


@pytest.mark.parametrize("path", ["x" * 300, "\ud800"], ids=["too long", "half a character"])
def test_a_path_that_no_file_can_have_spoils_its_manifest_alone(repo, path):
    repo.skill("skills/minutes")
    repo.plugin(".", "notes", skills=[path])
    assert repo.issues() == [("unreadable-manifest", "error")]
