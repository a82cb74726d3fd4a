"""What is installed: names, routing, permissions, models and warnings."""

import json
import tomllib

import pytest

from ues.bundled import SUITES
from ues.hosts.install import contents
from ues.hosts.install.bundled_files import bundled
from ues.hosts.install.operations import install
from ues.hosts.install.shell_guard import effect_of
from ues.hosts.install.target import Target
from ues.hosts.tools.table import TOOLS
from ues.routing.router import Router
from ues.skills.catalog import BUNDLED, Catalog
from ues.yaml_reader import parse_yaml

AGENTS = {page.name: page for page in bundled("agents")}


def front(target, agent):
    file = target.folder / f"agents/ues-{agent}.md"
    return parse_yaml(file.read_text(encoding="utf-8").split("---\n")[1], file)


def test_the_installed_skills_are_clean_and_route_as_the_bundled_ones_do(run_ues):
    target = Target("opencode")
    install(target)
    report = run_ues("skills", "lint", str(target.folder / "skills")).json
    assert (report["skillCount"], report["errors"], report["warnings"]) == (49, [], [])
    bare, prefixed = Router(Catalog.bundled()), Router(Catalog.load(target.folder / "skills"))
    for case in json.loads((SUITES / "v11/routing.json").read_bytes())["scenarios"]:
        expected = [f"ues-{name}" for name in bare.route(case["prompt"]).skills]
        assert list(prefixed.route(case["prompt"]).skills) == expected


def test_skills_name_each_other_with_the_prefix():
    body = next(page.body for page in bundled("skills") if page.name == "ues-media-perception")
    assert "to the ues-media-perception agent" in body
    assert not any("ues-ues-" in page.body for page in bundled("commands"))


def test_a_bundled_skill_is_one_file_since_no_other_is_installed():
    assert {path.name for path in BUNDLED.glob("*/*")} == {"SKILL.md"}


def test_shell_patterns_keep_their_order_in_both_versions_of_opencode(monkeypatch, project):
    target = Target("opencode")
    patterns = list(AGENTS["ues-visual-verifier"].fields["permission"]["bash"].items())
    install(target)
    assert list(front(target, "visual-verifier")["permission"]["bash"].items()) == patterns
    monkeypatch.setenv("UES_OPENCODE_MAJOR", "2")
    install(target)
    rules = front(target, "visual-verifier")["permissions"]
    assert [(r["resource"], r["effect"]) for r in rules if r["action"] == "shell"] == patterns
    assert {"action": "subagent", "resource": "*", "effect": "deny"} in rules
    install(Target("opencode", project))
    assert "permission" in front(Target("opencode", project), "visual-verifier")


def test_agents_get_their_models_from_the_policy(run_ues):
    run_ues("models", "set", "standard", "acme/mid#high")
    result = install(Target("opencode"))
    reviewer = front(result.target, "reviewer")
    assert (reviewer["model"], reviewer["variant"]) == ("acme/mid", "high")
    for blind in ("visual-verifier", "media-perception"):
        assert "model" not in front(result.target, blind)
        assert any(blind in warning and "lacks vision" in warning for warning in result.warnings)


def test_the_helper_tools_that_claude_codes_agents_name_exist():
    target = install(Target("claude")).target
    named = ", ".join(
        front(target, each)["tools"] for each in ("visual-verifier", "media-perception")
    )
    helpers = {name for name in named.split(", ") if name.startswith("mcp__")}
    assert helpers < {f"mcp__ues__{tool.name}" for tool in TOOLS}
    assert "Bash" not in named


def test_without_the_mcp_extra_the_user_is_told_what_is_left_out(monkeypatch):
    monkeypatch.setattr(contents, "find_spec", lambda _: None)
    result = install(Target("claude"))
    assert "ues-visual-verifier" not in result.wanted.agents
    assert not result.target.mcp_file.exists()
    assert any("[mcp]" in warning for warning in result.warnings)


def test_codex_is_told_why_it_gets_no_visual_verifier():
    result = install(Target("codex"))
    assert set(AGENTS) - set(result.wanted.agents) == {"ues-visual-verifier"}
    assert result.notes[0].startswith("ues-visual-verifier is left out: ")
    role = tomllib.loads((result.target.folder / "agents/ues-critic.toml").read_text())
    assert role["developer_instructions"] == AGENTS["ues-critic"].body.lstrip()


@pytest.mark.parametrize(
    ("agent", "line", "effect"),
    [
        ("reviewer", "git status", "allow"),
        ("reviewer", "git log --grep='a|b; c' && git diff", "allow"),
        ("reviewer", "git statusx", "deny"),
        ("reviewer", "git diff --output=a", "deny"),
        ("reviewer", "{ git diff; } > a", "deny"),
        ("reviewer", "git diff | tee a", "deny"),
        ("reviewer", "git diff\nrm a", "deny"),
        ("reviewer", 'git log "$(rm a)"', "deny"),
        ("reviewer", "PAGER=rm; git log", "deny"),
        ("reviewer", "git log 'a", "deny"),
        ("verifier", "pytest -q; make", "ask"),
        ("executor", "make && git push", "deny"),
        ("executor", "make > log", "allow"),
        ("reviewer", "git status \n\\rm -rf src", "deny"),
        ("reviewer", "git diff <<END\n  $(rm -rf src)\nEND", "deny"),
        ("reviewer", 'git log "${A:-`rm -rf src`}"', "deny"),
    ],
)
def test_the_guard_judges_every_command_of_a_line(agent, line, effect):
    assert effect_of(line, AGENTS[f"ues-{agent}"].fields["permission"]["bash"]) == effect


def overflows(target, skills=()):
    return any("has room for" in each for each in install(target, skills, dry_run=True).warnings)


def test_claude_codes_own_skills_count_against_its_listing(monkeypatch):
    target = Target("claude")
    assert not overflows(target)
    monkeypatch.setenv("SLASH_COMMAND_TOOL_CHAR_BUDGET", "8000")
    assert overflows(target)
    assert not overflows(target, ("react-*", "git-safety"))
    assert not overflows(Target("opencode"))
    monkeypatch.setenv("SLASH_COMMAND_TOOL_CHAR_BUDGET", "15000")
    assert not overflows(target)


def test_the_users_skills_count_against_the_listing(home, project):
    target = Target("claude", project)
    assert not overflows(target)
    for name in (f"own-{number}" for number in range(20)):
        file = home / ".claude/skills" / name / "SKILL.md"
        file.parent.mkdir(parents=True)
        file.write_text(f"---\nname: {name}\ndescription: {'word ' * 200}\n---\n")
    assert overflows(target)


def test_a_new_agents_md_that_hides_claude_md_is_pointed_out(project):
    (project / "CLAUDE.md").write_text("Mine")
    assert any("CLAUDE.md" in each for each in install(Target("opencode", project)).warnings)
