"""The plugin in OpenCode 1 and 2, judged by the requests that they send to a scripted model."""

import json
import os
import re
import sys
import time
from pathlib import Path
from subprocess import PIPE, Popen
from urllib.request import Request, urlopen

import pytest
import tomli_w

from ues.agents.agent import RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.clients.client import LaunchContext
from ues.agents.clients.opencode import OpenCode
from ues.agents.scripted.script import Script, Step
from ues.agents.scripted.server import ScriptedModel
from ues.files import write_atomically
from ues.hosts.opencode import shim
from ues.hosts.router_config import RouterConfig, write_config
from ues.hosts.tools.table import TOOLS
from ues.models.policy_location import config_folder
from ues.skills.reader import read_skill

LOG = "".join(f"{n:06d} shipped parcel {n * 7919 % 10007:05d}\n" for n in range(36_200))
# Version 1 drops what it has not yet read when a command ends, so this waits for it.
PRINT = """cat parcels.txt
for try in 1 2 3 4 5 6 7 8 9; do grep -rqs ^036199 "$XDG_DATA_HOME" && break; sleep 0.$try; done
exit 3
"""


@pytest.fixture(params=["opencode1", "opencode2"])
def opencode(request, installed_client):
    return installed_client(request.param)


def run(opencode, root, script, prompt="Go", python=sys.executable, **profile):
    write_atomically(root / ".opencode" / shim.FILE, shim.source(python))
    with ScriptedModel(script) as server:
        # The executor of a dispatch: this same client, on the model of the calling session.
        executor = {"executable": str(opencode.executable), "base_url": server.url}
        (root / "ues.toml").write_text(tomli_w.dumps({"agents": {"opencode": executor}}))
        agent = ClientAgent(
            opencode.profile(server.url, trust_workspace=True, sandbox="none", **profile)
        )
        agent.run(RunRequest(prompt=prompt, workspace=root))
    return list(server.requests)


def results(request):
    return [message["content"] for message in request.body["messages"] if message["role"] == "tool"]


def test_a_session_with_the_plugin(opencode, host_project, host_skills, git_in_project):
    (host_project / "parcels.txt").write_text(LOG)
    (host_project / "print.sh").write_text(PRINT)
    assert len(LOG) > 1_000_000
    git_in_project("init", "-q", "--bare", "remote.git")
    # A copy in the user's own folder must not do everything a second time.
    user_folder = host_project.with_name("user")
    write_atomically(user_folder / shim.FILE, shim.source())
    search = Step(tool="grep", arguments={"pattern": "absent-word", "path": "parcels.txt"})

    def model(request):
        ref = re.search(r"UES_EVIDENCE_REF (\S+)]", request.text)
        fetch = {"ref": ref and ref[1]}
        return [
            Step(tool="ues_task_policy", arguments={"text": "Change the payment schema"}),
            Step(run="sh print.sh"),
            Step(tool="ues_evidence_get", arguments=fetch | {"find": "018000 "}),
            Step(tool="ues_evidence_get", arguments=fetch | {"start": 28 * 100, "maxChars": 28}),
            Step(tool="ues_view_file", arguments={"file": "../outside.txt"}),
            *[search] * 4,
            Step(run="git push -q remote.git main:plain"),
            Step(run="env git -C . push -q --force remote.git main:forced"),
            "Done.",
        ][request.turn]

    prompt = "The Stripe webhook charges twice"
    requests = run(
        opencode, host_project, model, prompt, env={"OPENCODE_CONFIG_DIR": str(user_folder)}
    )
    first, system = requests[0], requests[0].body["messages"][0]["content"]
    assert all(name in system for name in host_skills)
    assert system.count("<description>") < 4
    assert first.prompt.count('<skill_content name="ues-payment-engineering">') == 1
    assert read_skill(Path(host_skills["ues-payment-engineering"])).body.strip() in first.prompt
    [schema] = [
        t["function"]["parameters"]
        for t in first.body["tools"]
        if t["function"]["name"] == "ues_evidence_get"
    ]
    assert schema["required"] == ["ref"]
    assert all(request.body["messages"][:2] == first.body["messages"] for request in requests)

    policy, log, found, page, outside, *searches = results(requests[-1])[:9]
    assert json.loads(policy)["risk"] == "high"
    assert len(log) < 6_100
    assert LOG.splitlines()[18_000] not in log
    assert LOG.splitlines()[18_000] in found
    assert page.splitlines()[1] == LOG.splitlines()[100]
    assert "is outside the project" in outside
    assert ["UES_DUPLICATE_TOOL" in text for text in searches] == [False, False, False, True]
    # Nobody is there to answer, so the question is a refusal.
    assert git_in_project("-C", "remote.git", "branch").split() == ["plain"]
    if opencode.name == "opencode2":
        assert "permission.rejected" in results(requests[-1])[-1]
        assert "Exited with code 3" in log
    else:
        assert "UES_RISKY_COMMAND" in results(requests[-1])[-1]
    assert "not working" not in requests[-1].text
    assert all(request.body["tools"] == first.body["tools"] for request in requests)


def test_version_1_asks_a_user_who_is_there(installed_client, host_project):
    def api(path, body=None):
        data, kind = body and json.dumps(body).encode(), {"content-type": "application/json"}
        with urlopen(Request(f"http://127.0.0.1:4096/{path}", data, kind), timeout=60) as reply:
            return json.loads(reply.read() or "null")

    def wait_for(get):
        deadline = time.monotonic() + 60
        while not (found := get()):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        return found

    (old := host_project / "old").mkdir()
    write_atomically(host_project / ".opencode" / shim.FILE, shim.source())
    client, home = installed_client("opencode1"), Path.home()
    with ScriptedModel([{"run": "rm -r old"}]) as server:
        launch = OpenCode(client.profile(server.url)).launch(
            LaunchContext(
                executable=str(client.executable),
                home=home,
                workspace=host_project,
                request=RunRequest(prompt="", workspace=host_project),
            )
        )
        command, env = [client.executable, "serve", "--port", "4096"], os.environ | launch.env
        with Popen(command, cwd=host_project, env=env, stdout=PIPE, text=True) as host:
            try:
                assert any("listening" in line for line in host.stdout)
                session = api("session", {"title": "t"})["id"]
                api(f"session/{session}/prompt_async", {"parts": [{"type": "text", "text": "Go"}]})
                [question] = wait_for(lambda: api("permission"))
                assert "rm -r old" in question["patterns"]
                assert old.exists()
                api(f"permission/{question['id']}/reply", {"reply": "once"})
                wait_for(lambda: not old.exists())
            finally:
                host.kill()


def test_only_the_hosts_own_wording_changes(opencode, host_project):
    (host_project / "AGENTS.md").write_text(rules := "Indent with tabs.\n\n<example>a</example>")
    systems = []

    def tools(short_tools):
        write_config(RouterConfig(short_tools=short_tools))
        env = {"OPENCODE_CONFIG_DIR": str(config_folder())}
        [request] = run(opencode, host_project, [], env=env)
        systems.append(request.body["messages"][0]["content"])
        return {tool["function"]["name"]: tool["function"] for tool in request.body["tools"]}

    def shape(schema):
        inner = {name: shape(own) for name, own in schema.get("properties", {}).items()}
        items = "items" in schema and shape(schema["items"])
        return schema["type"], schema.get("required"), inner, items

    whole, short = tools(short_tools=False), tools(short_tools=True)
    assert len(systems[1]) < 0.8 * len(systems[0])
    assert all(rules in system and str(host_project) in system for system in systems)
    before, after = (re.findall(r"tools\.opencode\.\w+| // .*", each) for each in systems)
    assert after == before
    own = [name for name in whole if not name.startswith("ues_")]
    assert len(whole) - len(own) == len(TOOLS)
    assert len(own) == 9
    for name in own:
        assert len(json.dumps(short[name])) < 0.7 * len(json.dumps(whole[name])), name
        assert shape(short[name]["parameters"]) == shape(whole[name]["parameters"])
    delegating = "task" if "task" in own else "subagent"
    agents = whole[delegating]["description"].partition("\nAvailable ")[2]
    assert "- explore: " in agents
    assert short[delegating]["description"].endswith(agents)
    assert all(f"ues_{tool.name}" in json.dumps(short) for tool in TOOLS)


def test_version_2_reaches_helpers_through_one_tool(installed_client, host_project):
    denied = {"permissions": [{"action": "ues_ui_tokens", "resource": "*", "effect": "deny"}]}
    write_atomically(host_project / "opencode.json", json.dumps(denied))
    (host_project / "a.css").write_text(":root { --ink: #111 }")
    calls = [
        {"name": "ues_view_file", "arguments": {"file": "a.css"}},
        {"name": "ues_view_file"},
        {"name": "ues_veiw_file", "arguments": {}},
        {"name": "ues_ui_tokens", "arguments": {"cssFile": "a.css"}},
    ]
    steps = [{"tool": "ues_tool", "arguments": call} for call in calls]
    requests = run(installed_client("opencode2"), host_project, steps)
    viewed, described, misspelt, refused = results(requests[-1])
    assert "1: :root" in viewed
    assert '"lines"' in described
    assert "did you mean 'view_file'" in misspelt
    assert "denied" in refused.lower()
    assert "ues_view_file" not in requests[0].tools
    assert "ues_ui_tokens" not in json.dumps(requests[0].body["tools"])


def test_without_python_the_agent_carries_on_and_is_told(opencode, host_project, host_skills):
    missing = host_project / 'no "such" python'
    requests = run(opencode, host_project, [{"run": "echo still here"}], python=missing)
    assert "The UES plugin is not working" in requests[0].text
    assert requests[0].text.count("<description>") > len(host_skills)
    assert results(requests[-1])[0].strip() == "still here"


def test_a_task_is_dispatched_to_a_fresh_executor(opencode, host_project, approved_work):
    steps = [{"tool": "ues_dispatch_task", "arguments": {"slug": "greet", "task": "T1"}}]
    executor = {"when": "Write the greeting", "steps": [{"run": "echo hello > hello.txt"}]}
    (host_project / ".gitignore").write_text(".opencode\n")
    script = Script.model_validate({"rules": [executor], "steps": steps})
    requests = run(opencode, host_project, script, "Dispatch the first task")
    assert json.loads(results(requests[-1])[0])["status"] == "completed"
    assert (host_project / "hello.txt").read_text() == "hello\n"
    assert "Dispatch the first task" not in requests[1].text


def test_an_agent_that_may_not_edit_cannot_dispatch(opencode, host_project, approved_work):
    steps = [{"tool": "ues_dispatch_task", "arguments": {"slug": "greet", "task": "T1"}}]
    requests = run(opencode, host_project, steps, capabilities=["shell"])
    assert re.search("(?i)denied|rule which prevents", results(requests[-1])[0])
    assert approved_work.state.tasks["T1"]["attempts"] == 0
