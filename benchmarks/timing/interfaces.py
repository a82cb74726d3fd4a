"""The ways to call a feature. Each runs once in a folder, checks the answer, and gives a sample."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import anyio
from mcp import Client, StdioServerParameters

METER = Path(__file__).with_name("meter.py")
TIMED_CALL = """
import time
{setup}
started = time.perf_counter()
answer = {call}
print(answer, time.perf_counter() - started, sep="\\n")
"""


class Sample(NamedTuple):
    seconds: float
    megabytes: float


def environment(folder):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    home = folder.with_name(f"{folder.name}-home")
    return env | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}",
        "OPENCODE_CONFIG_DIR": str(home / "opencode"),
        "XDG_CONFIG_HOME": str(home),
        "XDG_STATE_HOME": str(home),
    }


def metered(folder, words):
    return [sys.executable, "-S", str(METER), f"{folder}.usage", *words]


def reading(folder):
    seconds, kilobytes = map(float, Path(f"{folder}.usage").read_text().split())
    return Sample(seconds, kilobytes / 1024)


def output_of(folder, words, expect):
    done = subprocess.run(
        metered(folder, words), cwd=folder, env=environment(folder), capture_output=True, text=True
    )
    if done.returncode < 0 or expect not in done.stdout + done.stderr:
        raise RuntimeError(f"{words}: no {expect!r} in {done.stdout[-1500:]}{done.stderr[-1500:]}")
    return done.stdout


@dataclass(frozen=True)
class Command:
    """A whole process. `before` is a shell command that runs first, and is not timed."""

    line: str
    expect: str
    before: str = ""
    name: str = "CLI"

    def sample(self, folder):
        subprocess.run(self.before, shell=True, cwd=folder, env=environment(folder), check=True)
        output_of(folder, shlex.split(self.line), self.expect)
        return reading(folder)


class Peer(Command):
    def sample(self, folder):
        return super().sample(folder) if shutil.which(self.line.split()[0]) else None


def pytest_run(arguments, expect, name="pytest"):
    # pytest-playwright, which only the browser extra installs, slows every start.
    return Command(f"pytest -q -p no:playwright {arguments}", expect, name=name)


@dataclass(frozen=True)
class Python:
    """One call in a new process, after the imports of `setup`."""

    setup: str
    call: str
    expect: str
    name: str = "Python"

    def sample(self, folder):
        script = TIMED_CALL.format(setup=self.setup, call=self.call)
        seconds = output_of(folder, [sys.executable, "-c", script], self.expect).split()[-1]
        return reading(folder)._replace(seconds=float(seconds))


@dataclass(frozen=True)
class Mcp:
    """The second call to a server, as an agent meets it. The memory is the server's."""

    tool: str
    arguments: dict
    expect: str
    name: str = "MCP"

    def sample(self, folder):
        seconds = anyio.run(self._second_call, folder)
        return reading(folder)._replace(seconds=seconds)

    async def _second_call(self, folder):
        program, *words = metered(folder, ["ues", "mcp"])
        server = StdioServerParameters(
            command=program, args=words, cwd=folder, env=environment(folder)
        )
        async with Client(server) as client:
            await client.call_tool(self.tool, self.arguments)
            started = time.perf_counter()
            reply = await client.call_tool(self.tool, self.arguments)
            seconds = time.perf_counter() - started
        if reply.is_error or self.expect not in reply.content[0].text:
            raise RuntimeError(f"{self.tool}: no {self.expect!r} in {reply.content[0].text[:1500]}")
        return seconds
