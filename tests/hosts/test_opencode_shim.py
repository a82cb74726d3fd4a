"""The shim and the process behind it, under node, where either can be made to fail."""

import io
import json
import shutil
import subprocess
import sys
import threading

import pytest

from ues.hosts.opencode import server, shim
from ues.hosts.opencode.plugin import Plugin
from ues.hosts.router_config import config_file

HOST = """
import plugin from "./shim.mjs"
const toasts = [], answer = (data) => async () => ({ data })
const client = {
  tui: { showToast: async ({ body }) => toasts.push(body.message) },
  _client: { get: answer([]) },
  app: { agents: answer([{ name: "build", permission: [] }]) },
  session: { get: answer({}) },
}
const hooks = await plugin.server({ client, directory: process.cwd() }), turns = []
for (let turn = 0; turn < 4; turn++) {
  const call = { sessionID: "s", tool: "bash", args: { command: "make" } }
  const system = ["rules"], result = { output: "a line\\n".repeat(2000) }
  await hooks["chat.message"](call, { message: { agent: "build" }, parts: [] })
  await hooks["experimental.chat.system.transform"](call, { system })
  await hooks["tool.execute.before"](call, call)
  await hooks["tool.execute.after"](call, result)
  turns.push({ system: system.join(), shortened: result.output.length < 14000 })
}
await hooks.dispose()
console.log(JSON.stringify({ turns, toasts }))
"""


@pytest.fixture
def drive(host_project, require):
    """Plays four turns, with a shell script in Python's place."""
    require(shutil.which("node"), "the shim's tests need node")

    def play(script, seconds=10):
        python = host_project / 'a $& "python" `x`'
        python.write_text(f'#!/bin/sh\nreal="{sys.executable}"\necho >> starts\n{script}\n')
        python.chmod(0o755)
        source = shim.source(python).replace("HOOK_SECONDS = 10", f"HOOK_SECONDS = {seconds}")
        (host_project / "shim.mjs").write_text(source)
        (host_project / "host.mjs").write_text(HOST)
        played = json.loads(
            subprocess.check_output(["node", "host.mjs"], cwd=host_project, timeout=60)
        )
        return played["turns"], played["toasts"], len((host_project / "starts").read_text())

    return play


def test_neither_stray_output_nor_the_projects_own_modules_disturb_it(drive, host_project):
    (host_project / "json.py").write_text("raise SystemExit('imported from the project')")
    turns, toasts, starts = drive('echo Welcome; exec "$real" "$@"')
    assert (turns, toasts, starts) == ([{"system": "rules", "shortened": True}] * 4, [], 1)


@pytest.mark.parametrize(
    ("script", "cause"),
    [("exec sleep 60", "no answer in 0.5 s"), ("echo No module named ues >&2", "No module named")],
)
def test_a_process_that_hangs_or_dies_is_given_up_and_reported(drive, script, cause):
    turns, toasts, starts = drive(script, seconds=0.5)
    assert all(cause in turn["system"] and not turn["shortened"] for turn in turns)
    assert len(toasts) == 1
    assert starts == 3


def test_a_process_that_dies_once_is_started_again(drive):
    turns, _, starts = drive(
        '[ -e died ] && exec "$real" "$@"; touch died; head -n 1 | "$real" "$@"'
    )
    assert "not working" in turns[0]["system"]
    assert (turns[-1], starts) == ({"system": "rules", "shortened": True}, 2)


def test_a_broken_switch_is_named_and_the_rest_works_on(drive):
    config_file().parent.mkdir(parents=True)
    config_file().write_text('{"maxSkils": 2}')
    turns, _, starts = drive('exec "$real" "$@"')
    assert all("did you mean 'maxSkills'" in turn["system"] and turn["shortened"] for turn in turns)
    assert starts == 1


def test_hooks_are_answered_while_a_tool_runs_and_it_can_be_cancelled(host_project, monkeypatch):
    answers = io.StringIO()
    monkeypatch.setattr(server, "_call", lambda call: call.cancelled.wait(20))

    def requests():
        yield b'{"id": 1, "method": "call", "params": {}}'
        yield b'{"id": 2, "method": "compacting", "params": {"session": "s"}}'
        assert json.loads(answers.getvalue()) == {"id": 2, "result": []}
        yield b'{"id": 1, "method": "cancel", "params": {}}'
        for thread in threading.enumerate():
            if thread.name == "ues-tool":
                thread.join(20)
        assert answers.getvalue().endswith('{"id": 1, "result": true}\n')

    server.Server(Plugin(host_project), answers).serve(requests())
