"""Someone who types a page's examples into one shell, on a terminal."""

import os
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from shutil import which

from tests.real_clients import PROGRAMS

PORT = "8765"  # where the pages' own servers listen; each reader gets a free one in its place
PATIENCE_SECONDS = 300


def shows(printed, shown):
    """Whether the lines of a page are what was printed. `…` stands for anything."""
    pieces = " ".join(" ".join(shown).split()).split("…")
    return re.fullmatch(".*".join(re.escape(p.strip()) for p in pieces), " ".join(printed.split()))


@dataclass
class Reader:
    shell: subprocess.Popen
    terminal: int
    port: str

    def follow(self, page):
        for block in page.blocks:
            if block.title:
                folder, text = PurePosixPath(block.title).parent, shlex.quote(block.text)
                assert self.type(f"mkdir -p {folder} && printf %s {text} > {block.title}")[0] == 0
            elif not block.needs:
                self.run(block)

    def run(self, block):
        failed = []
        for command, shown in block.commands():
            code, printed = self.type(command)
            seen = f"$ {command}\n{printed}"
            assert code == 0 or (code == 1 and block.fails), f"exit {code}: {seen}"
            assert not shown or shows(printed, shown), f"the page shows other output: {seen}"
            failed += [seen] * code
        assert not block.fails or len(failed) == 1, f"one should fail: {block.text}{failed}"

    def type(self, command):
        line = f'eval {shlex.quote(command.replace(PORT, self.port))} </dev/null; echo "<exit $?>"'
        print(line, file=self.shell.stdin, flush=True)
        # A server prints its address once it listens.
        awaited = self.port if re.search(r" &( +#.*)?$", command) else ""
        printed = b""
        while (
            not (ended := re.search(rb"<exit (\d+)>", printed)) or awaited.encode() not in printed
        ):
            ready, _, _ = select.select([self.terminal], [], [], PATIENCE_SECONDS)
            assert ready, f"no end to $ {command}\n{printed}"
            printed += os.read(self.terminal, 65536)
        return int(ended[1]), printed.replace(ended[0], b"").decode()


@contextmanager
def reader_in(project, home, **variables):
    """Its PATH has few programs, so that no example finds an agent client of the machine."""
    (home / "bin").mkdir(parents=True)
    for name in (*PROGRAMS, "mktemp", "chromium"):
        if found := which(name):
            (home / "bin" / name).symlink_to(found)
    (home / ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.com\n")
    path = f"{Path(sys.executable).parent}:{home / 'bin'}"
    env = {"HOME": home, "PATH": path, "TERM": "dumb", "COLUMNS": "200"}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    terminal, screen = os.openpty()
    # Not under the home: Chromium makes a socket there, whose path must be short.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        subprocess.Popen(
            ["bash", "--norc"],
            cwd=project,
            env={**env, "LANG": "C.UTF-8", "TMPDIR": scratch, **variables},
            stdin=subprocess.PIPE,
            stdout=screen,
            stderr=screen,
            encoding="utf-8",
            start_new_session=True,
        ) as shell,
    ):
        os.close(screen)
        try:
            yield Reader(shell, terminal, port)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
            os.close(terminal)
