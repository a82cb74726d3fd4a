"""What the plugin's hooks add, timed inside real OpenCode with the bundled skills installed.

    python benchmarks/opencode_latency.py

A prompt's time is that of its own hook and of the first request's. Needs root, for `unshare`.
"""

import json
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from opencode_client import VERSIONS, install_skills, run_client, seal
from opencode_tokens import large_tasks, small_tasks
from tabulate import tabulate

from ues.agents.scripted.server import ScriptedModel
from ues.files import write_atomically
from ues.hosts.opencode import shim


def inputs():
    tasks = [task.task for task in (*large_tasks(), *small_tasks())]
    log = "".join(
        f"12:00:{n % 60:02d} INFO stored SKU-{n} at {n % 900}.00\n" for n in range(25_000)
    )
    code = Path(statistics.__file__).read_text("utf-8")
    prompts = {
        "prompt": tasks * 4,
        "prompt with 10 kB pasted": [task + code[:10_000] for task in tasks],
        "prompt with 100 kB pasted": [task + log[:100_000] for task in tasks],
    }
    return {"prompts": prompts, "log": log}


def measure(version):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        own = root / ".opencode"
        subprocess.run(["git", "init", "-q", root], check=True)
        install_skills(root)
        write_atomically(own / "shim.js", shim.source())
        write_atomically(own / "input.json", json.dumps(inputs()))
        (own / "plugins").mkdir()
        shutil.copy(Path(__file__).with_suffix(".js"), own / "plugins")
        with ScriptedModel([]) as server:
            run_client(version, server, root, "Fix the failing tax test")
        assert "<skill_content name=" in server.requests[0].prompt, "no skill was routed"
        return json.loads((own / "times.json").read_text())


def cell(times):
    if len(times) == 1:
        return f"{times[0]:.0f}"
    return f"{statistics.median(times):.1f} ({max(times):.0f})"


def main():
    results = [measure(version) for version in VERSIONS]
    rows = [[name, *(cell(times[name]) for times in results)] for name in results[0]]
    print(tabulate(rows, ["ms: median (worst)", *VERSIONS], "github", disable_numparse=True))


if __name__ == "__main__":
    seal()
    main()
