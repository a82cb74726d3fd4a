import re
import shutil
from pathlib import Path

import pytest

from ues.context.store import EvidenceStore
from ues.errors import InputError
from ues.hosts.opencode import definitions
from ues.hosts.opencode.outputs import LIMITS
from ues.hosts.opencode.plugin import Plugin
from ues.hosts.router_config import RouterConfig, config_file, read_config, write_config
from ues.routing.router import Router
from ues.skills.catalog import Catalog

RISKY_PROMPT = "Add a payment webhook to the Django API, with a database migration"
LOG = "".join(f"row {n} stored\n" for n in range(2000))


@pytest.fixture
def plugin(host_project):
    return Plugin(host_project)


def after(plugin, output, tool="bash", metadata=None, session="s", **arguments):
    [shown] = plugin.after(session, tool, arguments, [output], metadata or {})
    return shown


def explore(plugin, tool="grep", output="a match", **arguments):
    """The code of the refusal, if there is one."""
    if refusal := plugin.before("s", tool, arguments).get("refuse"):
        return refusal.partition(":")[0]
    after(plugin, output, tool, **arguments)
    return None


@pytest.mark.parametrize(
    ("prompt", "configured", "limit"),
    [
        ("Fix the React button", 4, 2),
        (RISKY_PROMPT, 4, 4),
        (RISKY_PROMPT, 6, 5),
        (RISKY_PROMPT, 1, 1),
    ],
)
def test_routing_is_the_offline_verdict_at_the_smaller_limit(
    plugin, host_skills, prompt, configured, limit
):
    write_config(RouterConfig(max_skills=configured))
    routed = plugin.prompt("s", prompt, host_skills, [])
    offline = Router(Catalog.bundled()).route(prompt, limit).skills
    assert list(routed["skills"]) == [f"ues-{name}" for name in offline]
    assert len(offline) == routed["record"]["effectiveMaxSkills"] == limit


def test_a_skill_is_given_once_until_a_compaction(plugin, host_skills):
    first = plugin.prompt("s", RISKY_PROMPT, host_skills, [])["skills"]
    assert plugin.prompt("s", RISKY_PROMPT, host_skills, [])["skills"] == {}
    assert plugin.prompt("other", RISKY_PROMPT, host_skills, [])["skills"] == first
    plugin.compacting("s")
    assert plugin.prompt("s", RISKY_PROMPT, host_skills, [])["skills"] == first


def test_only_skills_that_the_agent_may_load_are_routed(plugin, host_skills):
    rules = [("*", "*", "allow"), ("skill", "*", "ask"), ("skill", "ues-pay*", "allow")]
    skills = host_skills | {"built-in": "<built-in>"}
    assert list(plugin.prompt("s", RISKY_PROMPT, skills, rules)["skills"]) == [
        "ues-payment-engineering"
    ]


def test_a_users_own_skill_is_routed_as_it_is_now(plugin, host_skills, host_project):
    file = host_project / "SKILL.md"
    for body in ("List the owners.", "List the dates."):
        file.write_text(f"---\ndescription: Pull to-dos out of meeting minutes.\n---\n{body}\n")
        routed = plugin.prompt(
            body, "to-dos in these meeting minutes", host_skills | {"todo": str(file)}, []
        )
        assert body in routed["skills"]["todo"]


def test_a_huge_skill_is_not_attached(plugin, host_skills):
    with Path(host_skills["ues-payment-engineering"]).open("a") as file:
        file.write("More. " * 10_000)
    routed = plugin.prompt("s", "The Stripe webhook charges twice", host_skills, [])
    assert routed["record"]["selected"].count("ues-payment-engineering") == 1
    assert "ues-payment-engineering" not in routed["skills"]


def test_the_listing_is_trimmed_only_while_routing_works(plugin, host_skills):
    entry = "  <skill>\n    <name>{}</name>\n    <description>About {}</description>\n  </skill>\n"
    entries = entry.format("mine", "me") + entry.format("ues-git-safety", "git")
    parts = [f"<available_skills>\n{entries}</available_skills>"]
    plugin.prompt("s", "hello", host_skills, [])
    [trimmed] = plugin.system("s", parts)
    assert ("About me" in trimmed, "About git" in trimmed, "ues-git-safety" in trimmed) == (
        True,
        False,
        True,
    )
    write_config(RouterConfig(enabled=False))
    assert plugin.prompt("s", RISKY_PROMPT, host_skills, []) is None
    assert plugin.system("s", parts) == parts


@pytest.mark.usefixtures("host_project")
def test_the_switch_is_read_as_people_save_it():
    assert read_config() == RouterConfig(enabled=True, max_skills=4)
    write_config(RouterConfig())
    config_file().write_bytes(b'\xef\xbb\xbf{\r\n"maxSkills": 2}\r\n')
    assert read_config().max_skills == 2
    config_file().write_text('{"maxSkills": 7}')
    with pytest.raises(InputError, match=r"router\.json.*maxSkills"):
        read_config()


def test_a_log_keeps_its_error_and_is_stored_whole(plugin, host_project):
    log = f"{LOG}ERROR the disk is full\0\n{LOG}"
    notes = "\n\n<shell_metadata>\nIt timed out\n</shell_metadata>"
    shown = after(plugin, log + notes, command="make")
    assert len(shown) < LIMITS["command"]
    assert "the disk is full" in shown
    assert shown.endswith(notes)
    ref = re.search(r"UES_EVIDENCE_REF (\S+)]", shown)[1]
    assert EvidenceStore(host_project).read(ref).decode() == log.replace("\0", "\ufffd")


def test_only_the_host_can_say_where_it_saved_an_output(plugin, host_project):
    (saved := host_project / "saved").write_text(f"ERROR at the start\n{LOG}")
    output = f"{LOG}[showing lines 1-2 of 9; full output saved to {saved}]"
    assert "at the start" in after(plugin, output, "shell", {"truncated": True})
    assert "at the start" not in after(plugin, output, "shell", {"truncated": False})
    saved.unlink()
    assert after(plugin, output, "shell", {"truncated": True}) == output


def test_what_was_asked_for_is_left_whole(plugin):
    code = Path(__file__).read_text("utf-8")
    assert LIMITS["search"] < len(code) < LIMITS["read"]
    assert after(plugin, code, command="cd tests && git diff | head -n 900") == code
    assert after(plugin, code, command="pytest | head -n 900") != code
    assert after(plugin, f"diff --git a b\n{LOG}", command="git diff").endswith(LOG)
    assert after(plugin, LOG, "skill", name="x") == LOG
    plugin.prompt("s", "hello", {}, [("*", "*", "deny"), ("bash", "*", "allow")])
    assert after(plugin, LOG, command="make") == LOG  # this agent could not follow a reference


def test_a_long_read_keeps_the_focus_and_the_hosts_notes(plugin):
    names = ["refund" if n == 1500 else f"step{n}" for n in range(2000)]
    source = "".join(f"def {name}():\n    return {n}\n\n" for n, name in enumerate(names))
    numbered = "".join(f"{n}: {line}\n" for n, line in enumerate(source.splitlines(), 11))
    output = f"<content>\n{numbered}\n</content>\n<system-reminder>Rules</system-reminder>"
    plugin.prompt("s", "Change the refund", {}, [])
    shown = after(plugin, output, "read", filePath="a.py")
    assert len(shown) < LIMITS["read"] + 100
    assert "4511: def refund():\n4512:     return 1500" in shown
    assert shown.endswith("<system-reminder>Rules</system-reminder>")
    cuts = re.findall(r"-(\d+) cut]\n(\d+): ", shown)
    assert {int(following) - int(last) for last, following in cuts} == {1}
    assert after(plugin, output, "read", filePath="a.py", limit=6000) == output


def test_the_fourth_identical_search_is_refused_until_something_changes(plugin):
    assert [explore(plugin, pattern="x") for _ in range(4)] == [None] * 3 + ["UES_DUPLICATE_TOOL"]
    after(plugin, "", "todowrite")
    assert explore(plugin, pattern="x")
    after(plugin, "", "edit", session="a subagent")
    assert explore(plugin, pattern="x") is None


def test_watching_something_change_is_no_loop(plugin, host_project):
    assert not any(explore(plugin, output=str(n), pattern="x") for n in range(9))
    assert [explore(plugin, "read", path="log") for _ in range(4)][-1]
    (host_project / "log").write_text("written by another program")
    assert explore(plugin, "read", path="log") is None


def test_six_equal_results_stop_the_next_search(plugin):
    codes = [explore(plugin, output="No files found", pattern=str(n)) for n in range(8)]
    assert codes == [None] * 6 + ["UES_LOOP_DETECTED", None]


def test_version_1_is_asked_by_a_rule_or_else_refuses(plugin):
    push = {"command": "git push -f"}
    hiding = [{"bash": "deny"}, {"edit": "deny"}]
    *unchanged, asking = plugin.config([*hiding, {"bash": "allow", "*": "allow"}])
    assert unchanged == hiding
    [*_, (action, entry)] = asking.items()
    plugin.prompt("s", "hello", {}, [("bash", "*", "allow"), (action, *entry.copy().popitem())])
    marked = plugin.before("s", "bash", push)
    assert marked == {"command": "false && ues-risky-git-force; git push -f"}
    assert plugin.before("s", "bash", marked) == marked
    assert plugin.before("s", "bash", {"command": "git push"}) == {}
    plugin.prompt("s", "hello", {}, [("bash", "*", "allow")])
    assert "cannot be asked" in plugin.before("s", "bash", push)["refuse"]


@pytest.mark.parametrize(
    ("argv", "verdict"),
    [
        ([], "command"),
        (["serve"], "command"),
        (["run", "-i"], "command"),
        (["run", "Go"], "refuse"),
    ],
)
def test_version_1_is_not_asked_where_a_question_would_end_the_run(plugin, argv, verdict):
    plugin.config([None], argv)
    plugin.prompt("s", "hello", {}, [("bash*", "ues-risky-*", "ask")])
    assert list(plugin.before("s", "bash", {"command": "rm -r old"})) == [verdict]


def test_a_definition_that_has_changed_is_left_alone(plugin, monkeypatch):
    known = "Runs. Commands will time out after {}ms."
    ours = {"description": "Limit {timeout}", "input": {}}
    table = {definitions.fingerprint(known.format(1), ["command"]): ours}
    monkeypatch.setattr(definitions, "_short_texts", lambda: table)
    assert plugin.definition(known.format(500), ["command"])["description"] == "Limit 500"
    assert plugin.definition(known.format(500) + " Never on Fridays.", ["command"]) is None
    assert plugin.definition(known.format(500), ["command", "background"]) is None


def test_a_system_prompt_that_is_not_known_is_left_alone(plugin):
    theirs = "  - tools.shop.order(): Promise<{\n  id: string,\n}> // Orders."
    parts = [f"You are opencode. Never on Fridays.\nYou are powered by the model named a\n{theirs}"]
    assert plugin.system("s", parts) == parts


def test_the_gateway_hides_neither_a_permission_nor_a_loop(plugin, host_project):
    call = {"name": "ues_view_file", "arguments": {"file": "b.py"}}
    needed = plugin.permissions("ues_tool", call, str(host_project))
    assert needed == [("ues_view_file", "*"), ("read", "b.py")]
    codes = [explore(plugin, "ues_tool", **call) for _ in range(4)]
    assert codes == [None, None, None, "UES_DUPLICATE_TOOL"]


def test_an_agent_without_the_gateway_keeps_its_helper_tools(plugin):
    allowed = {"ues_ui_layout": {"description": "Find overflow.", "input": {}}}
    assert plugin.offered("s", allowed) == {"ues_tool": None}
    assert plugin.before("s", "ues_ui_layout", {}) == {}


def test_helper_tools_need_what_the_hosts_own_would(plugin, host_project):
    read = plugin.permissions("ues_view_file", {"file": "a/../b.py"}, str(host_project.parent))
    assert read == [("ues_view_file", "*"), ("read", "project/b.py")]
    dispatch = plugin.permissions("ues_dispatch_task", {"slug": "a", "task": "b"}, ".")
    assert dispatch[1:] == [("edit", "*"), ("bash", "*")]


def test_a_compaction_checkpoints_the_sessions_own_task(plugin, approved_work):
    from ues.workflow.items.leases import attach_session, start

    attach_session(approved_work, "T1", start(approved_work, "T1")["runId"], "s")
    assert plugin.compacting("another") == []
    [note] = plugin.compacting("s")
    assert "task T1" in note
    assert approved_work.state.header["checkpoint"]["resumedAt"] is None
    plugin.before("s", "read", {})
    assert approved_work.state.header["checkpoint"]["resumedAt"]

    shutil.copytree(approved_work.folder, damaged := approved_work.folder.with_name("damaged"))
    (damaged / "EVENTS.jsonl").write_text("not an event\n" * 2)
    lost, kept = plugin.compacting("s")
    assert ("damaged got no checkpoint" in lost, kept) == (True, note)
