"""The tools that start a process: the shell, grep and glob."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ues.agents.builtin.bounds import Bounds
from ues.agents.builtin.files import Files
from ues.agents.builtin.tool import Result, ToolError
from ues.agents.clients.client import isolated_environment, variables
from ues.agents.profile import Profile
from ues.files import MEGABYTE
from ues.redaction import Redactor
from ues.sandbox.backend import Box

MAX_COMMAND_OUTPUT = 16 * MEGABYTE
_SEARCH = "ues.agents.builtin.file_search"
# A container need not have our Python.
_SEARCH_IN_IMAGE = {
    "grep": 'grep -rnIE -e "$1" -- "$2" | head -n 500',
    "glob": 'cd -- "$2" && find . -type f -path "*/${1#"**/"}" | head -n 500',
}


def shell_environment(
    profile: Profile, home: Path, key: str | None, added: Mapping[str, str]
) -> dict[str, str]:
    """No variable that holds the provider's key gets in, even if the profile passes it on."""
    env = isolated_environment(home, variables(*profile.pass_env) | profile.env | dict(added))
    mask = Redactor({"api_key": key}).mask_known
    return {
        name: value for name, value in env.items() if value.strip() != key and mask(value) == value
    }


class Commands:
    def __init__(
        self, files: Files, box: Box, env: Mapping[str, str], bounds: Bounds, timeout: float
    ) -> None:
        self._files = files
        self._box = box
        self._env = env
        self._bounds = bounds
        self._timeout = timeout

    def bash(self, command: str) -> Result:
        if not command.strip():
            raise ToolError("the command is empty")
        # One stream keeps errors beside the output that led to them.
        ok, output = self._run(self._box.bash(f"exec 2>&1; {command}"), self._env)
        return Result(ok, output, acted=True)

    def grep(self, pattern: str, path: str = ".") -> Result:
        return self._search("grep", pattern, path or ".")

    def glob(self, pattern: str, path: str = ".") -> Result:
        return self._search("glob", pattern, path or ".")

    def _search(self, tool: str, pattern: str, path: str) -> Result:
        if self._box.runs_an_image:
            command = ["/bin/sh", "-c", _SEARCH_IN_IMAGE[tool], "sh", pattern, path]
            ok, output = self._run(command, self._env)
            return Result(ok, output or "nothing matches")
        root, place = self._files.root, self._files.locate(path)
        if not place.is_dir():
            self._files.text(path)
        job = json.dumps(
            [tool, str(self._box.workspace), pattern, place.relative_to(root).as_posix()]
        )
        # -P and our own search path: no module is taken from the workspace.
        search_path = os.pathsep.join(filter(os.path.isabs, sys.path))
        env = {**self._env, "PYTHONPATH": search_path}
        return Result(*self._run([sys.executable, "-P", "-m", _SEARCH], env, job.encode()))

    def _run(
        self, command: list[str], env: Mapping[str, str], stdin: bytes = b""
    ) -> tuple[bool, str]:
        done = self._box.run(
            command,
            env=env,
            stdin=stdin,
            timeout=min(self._timeout, self._bounds.seconds_left),
            output_limit=MAX_COMMAND_OUTPUT,
            cancelled=self._bounds.is_cancelled,
        )
        output = done.stdout.text + done.stderr.text
        if done.exit_code == 0:
            return True, output
        endings = {
            "exited": f"exit code {done.exit_code}",
            "timeout": f"timed out after {done.duration_ms / 1000:.0f} s, and was ended",
            "output-limit": f"ended after {MAX_COMMAND_OUTPUT // MEGABYTE} MB of output",
        }
        return False, f"{output.rstrip()}\n[{endings.get(done.ending, done.ending)}]".lstrip("\n")
