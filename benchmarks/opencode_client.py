"""What the benchmarks of the OpenCode plugin share: a real client, cut off from the network."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ues.agents.agent import RunRequest
from ues.agents.client_agent import ClientAgent
from ues.files import write_atomically
from ues.skills.catalog import Catalog

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.real_clients import CLIENTS, PROGRAMS, TOOLS, RealClient

VERSIONS = ("opencode1", "opencode2")


def seal():
    """Run this script again with only loopback, an empty environment and a made-up home."""
    if os.environ.get("UES_SEALED"):
        return
    with tempfile.TemporaryDirectory() as home:
        programs = Path(home, "bin")
        programs.mkdir()
        for name in (*PROGRAMS, "wc"):
            (programs / name).symlink_to(shutil.which(name))
        (programs / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
        (programs / "python").chmod(0o755)
        inside = ["sh", "-c", 'ip link set lo up && exec env -i "$@"', "sh", "UES_SEALED=1"]
        inside += [f"HOME={home}", f"PATH={programs}", sys.executable, *sys.argv]
        sys.exit(subprocess.run(["unshare", "-n", *inside], check=False).returncode)


def install_skills(workspace):
    for skill in Catalog.bundled().skills:
        text = re.sub(r"(?m)^name: ", "name: ues-", skill.file.read_text("utf-8"), count=1)
        write_atomically(workspace / f".opencode/skills/ues-{skill.name}/SKILL.md", text)


def run_client(version, server, workspace, prompt, env=None):
    executable = next((TOOLS / version / "node_modules").glob(CLIENTS[version][1]))
    client = RealClient(version, "opencode", executable)
    profile = client.profile(server.url, trust_workspace=True, env=env or {})
    return ClientAgent(profile).run(RunRequest(prompt=prompt, workspace=workspace))
