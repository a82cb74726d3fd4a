"""The visual verifier's permissions, as the real client enforces them on a scripted model."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ues.agents.scripted.server import ScriptedModel
from ues.skills.catalog import BUNDLED


def test_the_visual_verifier_can_measure_but_not_write(installed_client, tmp_path):
    client = installed_client("opencode1")
    agent = tmp_path / ".opencode/agents/judge.md"
    agent.parent.mkdir(parents=True)
    bundled = (BUNDLED.with_name("agents") / "visual-verifier.md").read_text(encoding="utf-8")
    agent.write_text(bundled.replace("mode: subagent", "mode: primary"), encoding="utf-8")
    (tmp_path / "spec.json").write_text("kept")
    commands = [
        "ues visual viewports",
        "ues visual viewports > spec.json",
        "ues visual viewports && rm spec.json",
        "ues visual viewports | cat > spec.json",
        "cp .opencode/agents/judge.md spec.json",
    ]
    with ScriptedModel([*({"run": command} for command in commands), {"say": "FAIL"}]) as server:
        options = {"baseURL": server.url, "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        env = {
            **os.environ,
            "PATH": f"{os.environ['PATH']}{os.pathsep}{Path(sys.executable).parent}",
            "PWD": str(tmp_path),
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"mock": provider}}),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        }
        command = [client.executable, "run", "--agent", "judge", "-m", "mock/m", "--title", "t"]
        subprocess.run(command, cwd=tmp_path, env=env, input=b"Judge it", timeout=120, check=True)
    assert len(server.requests) == len(commands) + 1
    assert not {"write", "edit", "task", "webfetch"} & set(server.requests[0].tools)
    assert "tablet" in server.requests[1].text
    assert (tmp_path / "spec.json").read_text() == "kept"
