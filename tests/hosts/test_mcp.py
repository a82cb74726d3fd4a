import json
import subprocess
import sys
import tomllib

import anyio
import pytest
import tomli_w
from mcp import Client, MCPError, StdioServerParameters

from ues.agents.agent import RunRequest
from ues.agents.clients.claude import Claude
from ues.agents.clients.client import LaunchContext, isolated_environment
from ues.agents.clients.codex import Codex
from ues.agents.scripted.server import ScriptedModel
from ues.hosts.tools.table import TOOLS

SERVER = {"command": sys.executable, "args": ["-P", "-m", "ues", "mcp"]}


class NamespacedModel(ScriptedModel):
    """Codex offers a server's tools in a namespace, which a call must name apart."""

    def answer(self, request):
        status, body = super().answer(request)
        if request.protocol == "responses":
            body = body.replace(b'"name": "mcp__ues__', b'"namespace": "mcp__ues", "name": "')
        return status, body


def test_the_sdks_client_lists_and_calls_the_tools(host_project):
    (host_project / "site.css").write_text(":root { --brand: #0a0b0c }")
    arguments = [*SERVER["args"], "--root", str(host_project)]

    async def talk():
        async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
            listed = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert list(listed) == [tool.name for tool in TOOLS]
            assert listed["ui_tokens"].annotations.read_only_hint
            assert not listed["dispatch_task"].annotations.read_only_hint
            refused = await client.call_tool("ui_tokens", {"cssFile": "../site.css"})
            assert refused.is_error
            with pytest.raises(MCPError, match="did you mean 'ui_tokens'"):
                await client.call_tool("ui_token", {})
            answer = await client.call_tool("ui_tokens", {"cssFile": "site.css"})
            assert "#0a0b0c" in answer.content[0].text

    anyio.run(talk)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_tool_answers_in_a_real_client(installed_client, host_project, tmp_path, name):
    client, home = installed_client(name), tmp_path / "home"
    home.mkdir()
    (host_project / "site.css").write_text(":root { --brand: #0a0b0c }")
    step = {"tool": "mcp__ues__ui_tokens", "arguments": {"cssFile": "site.css"}}
    with NamespacedModel([step]) as server:
        launcher = {"claude": Claude, "codex": Codex}[name](client.profile(server.url))
        launch = launcher.launch(
            LaunchContext(
                executable=str(client.executable),
                home=home,
                workspace=host_project,
                request=RunRequest(prompt="", workspace=host_project),
            )
        )
        arguments = list(launch.arguments)
        if name == "claude":
            arguments += ["--mcp-config", json.dumps({"mcpServers": {"ues": SERVER}})]
            arguments += ["--allowedTools", "mcp__ues__ui_tokens"]
        else:
            file = home / ".codex" / "config.toml"
            # Else, on a busy machine, its first request goes out before the server is up.
            ours = {"mcp_servers": {"ues": SERVER}, "mcp_optional_startup_grace_ms": 30_000}
            file.write_text(tomli_w.dumps(tomllib.loads(file.read_text()) | ours))
        subprocess.run(
            [client.executable, *arguments],
            cwd=host_project,
            env=isolated_environment(home, {}) | launch.env,
            input=b"Which colours does the site use?",
            timeout=120,
            check=True,
        )
    first, *_, last = server.requests
    assert "Design tokens in CSS" in first.text
    assert "#0a0b0c" not in first.text
    assert "#0a0b0c" in last.text
