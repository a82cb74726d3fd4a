"""Times a command together with every process that it starts. Linux only."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress

_SET_CHILD_SUBREAPER = 36


def family_seconds(words, folder, expect, **variables):
    """Wall and CPU time of a command, which must succeed and print `expect`."""
    # Nobody waits for bubblewrap's inner process or Podman's monitor, so we adopt them to count
    # their time.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    env |= {"XDG_STATE_HOME": str(folder / ".state"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    started, cpu = time.perf_counter(), _children_cpu()
    done = subprocess.run(words, cwd=folder, env=env | variables, capture_output=True, text=True)
    wall = time.perf_counter() - started
    if done.returncode != 0 or expect not in done.stdout:
        sys.exit(f"{words} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return wall, _children_cpu() - cpu


def _children_cpu():
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
