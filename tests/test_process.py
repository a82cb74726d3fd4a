import hashlib
import subprocess
import sys
import time

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues import process
from ues.process import LaunchError, run_process
from ues.streams import Lines, Output

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these tests use sh")

DETACHED_SLEEPER = (
    "import subprocess as s;print(s.Popen(['sleep', '60'], start_new_session=True).pid, flush=True)"
)


@pytest.fixture
def sh(tmp_path):
    def run(script, timeout=20, **options):
        return run_process(["sh", "-c", script], cwd=tmp_path, timeout=timeout, **options)

    return run


def ends(pid):
    for _ in range(500):
        try:
            if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_stdin_is_sent_and_closed(sh):
    data = b"x" * 3_000_000
    done = sh("cat; echo oops >&2; exit 3", stdin=data, keep_bytes=10)
    assert (done.ending, done.exit_code, done.stderr.text) == ("exited", 3, "oops\n")
    assert done.stdout.sha256 == hashlib.sha256(data).hexdigest()
    assert done.stdout.text == "xxxxx\n[2,999,990 bytes left out]\nxxxxx"


def test_a_child_may_ignore_its_stdin(sh):
    assert sh("true", stdin=b"x" * 3_000_000).exit_code == 0


def test_a_timeout_ends_a_group_that_ignores_sigterm(sh, monkeypatch):
    monkeypatch.setattr(process, "_GRACE_SECONDS", 0.1)
    done = sh("trap '' TERM; sleep 60 & echo $!; wait", timeout=0.3)
    assert (done.ending, done.exit_code) == ("timeout", None)
    assert ends(done.stdout.text)


def test_an_orphan_in_its_own_session_is_ended(tmp_path):
    done = run_process([sys.executable, "-c", DETACHED_SLEEPER], cwd=tmp_path, timeout=20)
    assert (done.ending, done.exit_code) == ("exited", 0)
    assert ends(done.stdout.text)


def test_a_process_that_is_not_ours_is_left_alone(sh):
    others = []
    sh("echo go", on_line=lambda _: others.append(subprocess.Popen(["sleep", "60"])))
    with others[0] as other:
        assert other.poll() is None
        other.kill()


def test_silence_is_a_stall_and_output_is_not(sh):
    assert sh("sleep 60", idle_timeout=0.1).ending == "stalled"
    assert sh("while :; do echo; sleep 0.02; done", 0.9, idle_timeout=0.6).ending == "timeout"


def test_endless_output_is_ended(sh):
    assert sh("yes", output_limit=1_000_000).ending == "output-limit"


def test_lines_arrive_while_it_runs_and_may_cancel_it(sh):
    lines = []
    done = sh("echo $$; sleep 60", on_line=lines.append, cancelled=lambda: bool(lines))
    assert done.ending == "cancelled"
    assert ends(lines[0])


def test_ctrl_c_ends_the_group(sh):
    pids = []

    def interrupt(line):
        pids.append(line)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sh("sleep 60 & echo $!; wait", on_line=interrupt)
    assert ends(pids[0])


def test_the_group_ends_when_we_are_killed():
    harness = (
        "import pathlib, ues.process as p;"
        "p.run_process(['sh', '-c', 'echo $$; sleep 60'], cwd=pathlib.Path(), timeout=60,"
        " on_line=lambda line: print(line, flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", harness], stdout=subprocess.PIPE) as parent:
        pid = parent.stdout.readline()
        parent.kill()
    assert ends(pid)


def test_a_missing_program_is_one_line(tmp_path):
    with pytest.raises(LaunchError, match=r"cannot start .*absent: No such file"):
        run_process([tmp_path / "absent"], cwd=tmp_path, timeout=1)


def test_an_endless_line_is_cut(monkeypatch):
    monkeypatch.setattr("ues.streams.MAX_LINE_BYTES", 5)
    seen = []
    lines = Lines(seen.append)
    for chunk in (b"abc", b"defg", b"hi\nnext"):
        lines.add(chunk)
    lines.close()
    assert seen == ["abcde", "next"]


@given(st.lists(st.text("ab\n").map(str.encode)))
def test_chunk_borders_change_nothing(chunks):
    seen, whole = [], b"".join(chunks)
    lines, output = Lines(seen.append), Output(7)
    for chunk in chunks:
        lines.add(chunk)
        output.add(chunk)
    lines.close()
    assert seen == whole.decode().splitlines()
    assert output.text.startswith(whole[:3].decode())
    assert output.text.endswith(whole[-4:].decode())
