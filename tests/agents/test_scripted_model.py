import json
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.errors import InputError

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SHELL = {"name": "bash", "parameters": {"properties": {"command": {}}}}


def post(url, path="chat/completions", prompt="hi", **body):
    turns = [{"role": "user", "content": prompt}]
    data = json.dumps({"model": "m", "messages": turns, "input": turns, **body}).encode()
    with DIRECT.open(f"{url}/{path}", data) as response:
        return json.load(response)


def said(url, prompt):
    return post(url, prompt=prompt)["choices"][0]["message"]["content"]


def test_each_protocol_answers_without_streaming():
    with ScriptedModel([{"run": "ls"}]) as server:
        paths = ("chat/completions", "messages", "responses")
        chat, messages, responses = (post(server.url, path, tools=[SHELL]) for path in paths)
    assert chat["choices"][0]["message"]["tool_calls"][0]["function"]["name"] == "bash"
    assert messages["content"][0]["input"] == {"command": "ls"}
    assert responses["output"][0]["arguments"] == '{"command": "ls"}'
    assert [request.protocol for request in server.requests] == ["chat", "messages", "responses"]


def test_rules_and_functions_choose_by_the_prompt():
    script = Script.model_validate({"rules": [{"when": "tea", "steps": [{"say": "Earl Grey"}]}]})
    with ScriptedModel(script) as server:
        assert [said(server.url, prompt) for prompt in ("some tea", "no")] == ["Earl Grey", "Done."]
    with ScriptedModel(lambda request: request.prompt[::-1]) as server:
        assert said(server.url, "abc") == "cba"


@pytest.mark.parametrize(
    ("script", "cause"),
    [([{"run": "ls"}], "no tool on offer"), (lambda request: 1 / 0, "ZeroDivisionError")],
)
def test_a_fault_in_the_script_is_a_400_that_names_it(script, cause):
    with ScriptedModel(script) as server, pytest.raises(urllib.error.HTTPError) as raised:
        post(server.url)
    with raised.value as response:
        assert (response.code, cause in response.read().decode()) == (400, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps:\n- say: a\n- {say: a, run: b}", r":3: steps\[1\]: a step has exactly one"),
        ("steps:\n- skil: a", "did you mean 'skill'"),
        ("version: 2", "newer version"),
    ],
)
def test_a_bad_script_names_the_place(tmp_path, text, message):
    (tmp_path / "script.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Script.load(tmp_path / "script.yaml")


def test_the_command_serves_and_records(tmp_path):
    (tmp_path / "script.json").write_text('{"steps": [{"say": "hello"}]}')
    command = [sys.executable, "-m", "ues", "scripted-model", "script.json", "--record", "log"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            assert said(json.loads(server.stdout.readline())["baseUrl"], "hi") == "hello"
        finally:
            server.kill()
    assert json.loads((tmp_path / "log").read_text())["body"]["messages"][0]["content"] == "hi"
