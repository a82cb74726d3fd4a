import json
import re
import shlex
from dataclasses import replace

import click
import pytest

from ues.bundled import SUITES
from ues.cli.main import ues
from ues.models.requirements import ROLE_TIERS
from ues.routing.policy import COMPANIONS, REPLACES
from ues.routing.router import Router
from ues.skills.catalog import BUNDLED, Catalog
from ues.skills.listing import listing
from ues.yaml_reader import parse_yaml

PAGES = sorted(BUNDLED.parent.rglob("*.md"))
AGENTS = {file.stem: file for file in sorted(BUNDLED.with_name("agents").glob("*.md"))}
SLASH_COMMANDS = sorted(BUNDLED.with_name("commands").glob("*.md"))
EDITORS = {"executor", "merge-arbiter"}


@pytest.fixture(scope="module")
def catalog():
    return Catalog.bundled()


def front(file):
    return parse_yaml(file.read_text(encoding="utf-8").split("---\n")[1], file)


def shell_effect(agent, command):
    """As OpenCode decides: the last rule that matches wins, and a final ` *` may match nothing."""
    rules = front(AGENTS[agent])["permission"]["bash"]
    if isinstance(rules, str):
        return rules
    patterns = {re.escape(rule).replace(r"\*", ".*"): effect for rule, effect in rules.items()}
    return [
        effect
        for pattern, effect in patterns.items()
        if re.fullmatch(pattern, command) or re.fullmatch(pattern, f"{command} ")
    ][-1]


def command_lines():
    text = "\n".join(file.read_text(encoding="utf-8") for file in PAGES)
    return sorted({*re.findall(r"(?:^|`)(ues [^`\n]+)", text, re.MULTILINE)})


def test_the_catalog_is_whole(catalog):
    assert len(catalog.skills) == 49
    assert set(AGENTS) == {*ROLE_TIERS, "media-perception"}
    assert len(SLASH_COMMANDS) == 11


def test_our_own_lint_finds_nothing(cli):
    report = cli("skills", "lint", BUNDLED).json
    assert (report["errors"], report["warnings"], report["collisions"]) == ([], [], [])


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_installed_listing_fits_the_hosts_budget(catalog, host):
    installed = [replace(skill, name=f"ues-{skill.name}") for skill in catalog.skills]
    assert listing(installed, host).fits


def test_declared_policy_names_only_skills_that_exist(catalog):
    declared = [
        skill.metadata.get(key) for skill in catalog.skills for key in (COMPANIONS, REPLACES)
    ]
    named = {name for names in declared if names for name in names.split(", ")}
    assert named < {skill.name for skill in catalog.skills}


def test_pages_refer_only_to_skills_and_agents_that_exist(catalog):
    text = "\n".join(file.read_text(encoding="utf-8") for file in PAGES)
    named = set(re.findall(r"(?<= )ues-([a-z-]+)(?![a-z:-])", text))
    assert named < {*AGENTS, *(skill.name for skill in catalog.skills)}


@pytest.mark.parametrize("line", command_lines())
def test_each_command_named_exists_with_its_flags(line):
    words = shlex.split(line.partition(" -- ")[0])[1:]
    command = ues
    while isinstance(command, click.Group) and words:
        group, context = command, click.Context(command)
        if words[0] not in group.list_commands(context) and group is not ues:
            # A group may pass other words to a default command, as in `ues context TASK`.
            assert " " in words[0], f"{words[0]} is no command of {group.name}"
            command = group.resolve_command(context, words)[1]
        else:
            command = group.get_command(context, words.pop(0))
    flags = {flag for parameter in command.params for flag in parameter.opts}
    assert {word for word in words if word.startswith("--")} <= flags


def test_the_planners_example_is_a_valid_plan(catalog, cli, tmp_path):
    [example] = re.findall(r"```json\n(.*?)```", catalog.resolve("task-planner").body, re.DOTALL)
    (tmp_path / "PLAN.json").write_text(example)
    graph = cli("task-graph", "PLAN.json").json
    assert (graph["valid"], graph["warnings"]) == (True, [])


@pytest.mark.parametrize("agent", sorted(set(AGENTS) - EDITORS))
def test_other_agents_than_the_editors_may_not_write(agent):
    permission = front(AGENTS[agent])["permission"]
    assert (permission["edit"], permission["task"]) == ("deny", "deny")
    for command in ("sed -i s/a/b/ app.py", "git diff > app.py", "git diff --output=app.py"):
        assert shell_effect(agent, command) != "allow"


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("ues browser inspect URL --width 390", "allow"),
        ("ues visual verify VISUAL_SPEC.json URL --baseline expected.png", "allow"),
        ("ues visual viewports", "allow"),
        ("ues browser inspect URL > VISUAL_SPEC.json", "deny"),
        ("ues visual verify VISUAL_SPEC.json URL --ues-update", "deny"),
        ("ues browser inspect URL --screenshot expected.png", "deny"),
        ("ues visual crop .ues-cache/shot.png expected.png", "deny"),
        ("cp actual.png expected.png", "deny"),
    ],
)
def test_the_visual_verifier_measures_but_cannot_touch_the_reference(command, effect):
    assert shell_effect("visual-verifier", command) == effect


@pytest.mark.parametrize("file", SLASH_COMMANDS, ids=lambda file: file.stem)
def test_a_slash_command_is_described_and_takes_its_arguments(file):
    assert front(file)["description"]
    assert "$ARGUMENTS" in file.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "entries", "wanted"),
    [("triggers.json", "cases", "include"), ("routing.json", "scenarios", "expect")],
)
def test_the_v11_suite_covers_every_skill(catalog, file, entries, wanted):
    cases = json.loads((SUITES / "v11" / file).read_bytes())[entries]
    covered = {name.removeprefix("ues-") for case in cases for name in case[wanted]}
    assert covered == {skill.name for skill in catalog.skills}


def test_the_originals_trigger_cases_pass(catalog, shared_data):
    router = Router(catalog)
    for case in json.loads((shared_data / "ues-original/router-triggers.json").read_bytes())[
        "cases"
    ]:
        fired = {f"ues-{name}" for name in router.route(case["prompt"]).skills}
        assert set(case["include"]) <= fired, case["id"]
        assert not set(case["exclude"]) & fired, case["id"]


def test_the_nine_scenarios_of_the_specification_pass(catalog, shared_data):
    router = Router(catalog)
    scenarios = json.loads((shared_data / "ues-original/routing.json").read_bytes())["scenarios"]
    for each in scenarios[-9:]:
        assert set(each["expect"]) <= set(router.route(each["prompt"]).skills), each["name"]
