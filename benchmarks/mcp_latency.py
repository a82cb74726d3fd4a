"""A call over MCP against the same answer from the command line, taken in turns.

python benchmarks/mcp_latency.py
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time

import anyio
from mcp import Client, StdioServerParameters
from tabulate import tabulate

from ues.bundled import FIXTURES

ROUNDS = 9
UES = [sys.executable, "-P", "-m", "ues"]
CALLS = {
    "task_policy": ({"text": "Fix the login"}, "task-policy Fix the login"),
    "semantic_search": ({"query": "coupons"}, "context coupons --budget 8000"),
    "visual_compare": (
        {"expectedFile": "shop.png", "actualFile": "shop.shifted.png"},
        "visual compare shop.png shop.shifted.png",
    ),
    "workflow_plan": ({"planFile": "gift-cards.json"}, "workflow-plan gift-cards.json"),
}


def since(started):
    return (time.perf_counter() - started) * 1000


async def measure(root):
    server = StdioServerParameters(command=UES[0], args=[*UES[1:], "mcp"], cwd=root)
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        rows = [["start, and list the tools", since(started), None, None]]
        for tool, (arguments, command) in CALLS.items():
            calls, commands = [], []
            for _ in range(ROUNDS):
                started = time.perf_counter()
                assert not (await client.call_tool(tool, arguments)).is_error
                calls.append(since(started))
                started = time.perf_counter()
                done = subprocess.run([*UES, *command.split()], cwd=root, capture_output=True)
                commands.append(since(started))
                assert done.returncode < 2, done.stderr
            rows.append([tool, calls[0], *map(statistics.median, (calls[1:], commands))])
    print(tabulate(rows, ["ms", "First", "Later", "Command line"], "github", floatfmt=".0f"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for source in ("repos/shop", "visual", "plans"):
            shutil.copytree(FIXTURES / source, folder, dirs_exist_ok=True)
        anyio.run(measure, folder)
