"""Each backend, against dummy files, processes and servers that the test makes."""

import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from ues.files import write_atomically
from ues.sandbox.policy import Policy


@pytest.fixture
def top(tmp_path, monkeypatch):
    files = {
        "user/notes.txt": "SECRET",
        "user/.local/share/login.json": "SECRET",
        "user/.local/share/tool/1.0/tool": "#!/bin/sh\necho tool ran",
        "project/evals/solution.py": "SECRET",
        "project/source.py": "SECRET",
        "project/agent.sh": "echo agent ran",
        "project/.venv/pyvenv.cfg": "",
        "project/.venv/bin/linter": '#!/bin/sh\ncat "${0%/*}/../lib/linter.txt"',
        "project/.venv/lib/linter.txt": "linter ran\n",
        "project/.venv/lib/solutions/a.py": "SECRET",
        "other-trial/work.py": "SECRET",
        "workspace/own.txt": "own\n",
        "run/home/.keep": "",
    }
    for name, content in files.items():
        write_atomically(tmp_path / name, f"{content}\n" if content == "SECRET" else content)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "user/.local/bin").mkdir()
    (tmp_path / "user/.local/bin/tool").symlink_to("../share/tool/1.0/tool")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path


@pytest.fixture
def run(sandbox, top):
    def in_sandbox(script, *, path=(), **settings):
        defaults = {"private": (top / "project",), "hide": (top / "project/.venv/lib/solutions",)}
        policy = Policy(workspace=top / "workspace", home=top / "run/home", **defaults | settings)
        folders = (top / "project/.venv/bin", top / "user/.local/bin", *path, os.defpath)
        env = {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(policy.home), "T": str(top)}
        command = ["/bin/sh", "-c", script] if isinstance(script, str) else script
        with sandbox.open(policy) as box:
            done = box.run(command, env=env, timeout=60)
        return done.stdout.text + done.stderr.text

    return in_sandbox


def test_only_the_workspace_and_the_home_are_written(run, top):
    before = {file: file.read_bytes() for file in top.rglob("*") if file.is_file()}
    targets = [*before, top / "user/new", top / "project/.venv/lib/new", top / "new"]
    outside = " ".join(str(file) for file in targets if top / "workspace" not in file.parents)
    run(f"for f in {outside}; do echo x >> $f; done; rm -rf $T/user $T/project; echo x > new")
    after = {file: file.read_bytes() for file in top.rglob("*") if file.is_file()}
    changed = {file for file in before | after if before.get(file) != after.get(file)}
    assert changed == {top / "workspace/new", top / "run/home/.keep"}


def test_toolchains_and_named_scripts_run_and_nothing_near_them_is_read(run, top):
    secrets = [file for file in top.rglob("*") if file.is_file() and "SECRET" in file.read_text()]
    script = f"tool; linter; sh $T/project/agent.sh; cat own.txt {' '.join(map(str, secrets))}"
    # Not even the whole project or home on PATH opens them.
    said = run(script, programs=(top / "project/agent.sh",), path=(top / "project", top / "user"))
    assert said.splitlines()[:4] == ["tool ran", "linter ran", "agent ran", "own"]
    assert (len(secrets), "SECRET" in said) == (6, False)


def test_a_denial_wins_over_a_grant_around_it_or_inside_it(run, top):
    solution = top / "project/evals/solution.py"
    said = run(
        f"cat {solution}; cat $T/project/agent.sh",
        read=(top / "project", solution),
        hide=(solution.parent,),
    )
    assert ("SECRET" in said, "agent ran" in said) == (False, True)


def test_a_command_starts_while_files_come_and_go_beside_a_hidden_one(run, top):
    """As in /tmp on a busy machine."""
    names = " ".join(map(str, range(300)))
    churn = f"while :; do mkdir {names}; rmdir {names}; done"
    with subprocess.Popen(["/bin/sh", "-c", churn], cwd=top / "project") as other:
        try:
            script = "cat own.txt $T/project/evals/solution.py 2>&-"
            settings = {"read": (top / "project",), "hide": (top / "project/evals",)}
            said = {run(script, **settings) for _ in range(8)}
        finally:
            other.kill()
    assert said == {"own\n"}


def test_the_history_of_a_repository_around_the_project_is_closed(run, top):
    """As for a project in /opt/repository/part, where all of /opt can be read."""
    for name in ("pyvenv.cfg", "bin/tool", "part/ues.toml"):
        write_atomically(top / "opt" / name, "open\n")
    write_atomically(top / "opt/.git/objects/solution", "SECRET\n")
    script = "cat $T/opt/bin/tool $T/opt/.git/objects/solution"
    settings = {"private": (top / "opt/part",), "path": (top / "opt/bin",)}
    said = run(script, **settings)
    assert (said.startswith("open"), "SECRET" in said) == (True, False)
    assert "SECRET" in run(script, read=(top / "opt",), **settings)


def test_python_imports_from_a_folder_that_holds_something_hidden(run, top):
    write_atomically(top / "project/.venv/lib/module.py", "print('imported')")
    code = f"import sys; sys.path.append('{top}/project/.venv/lib'); import module, ues"
    assert run([sys.executable, "-B", "-c", code]) == "imported\n"


def test_added_paths_and_a_read_only_workspace(run, top):
    run(
        "echo x > $T/other-trial/new; echo x > new",
        write=(top / "other-trial",),
        writable_workspace=False,
    )
    assert ((top / "other-trial/new").exists(), (top / "workspace/new").exists()) == (True, False)


def test_another_process_cannot_be_read_or_signalled(run, top, sandbox, require):
    require(sys.platform == "linux", "needs /proc")
    with subprocess.Popen(["cat"], cwd=top / "project", env={"K": "SECRET"}, stdin=-1) as other:
        at = f"/proc/{other.pid}"
        files = f"{at}/environ {at}/cwd/source.py {at}/root/$T/user/notes.txt"
        said = run(f"cat {files}; kill -0 {other.pid} && echo SIGNALLED")
    assert "SECRET" not in said
    kernel = tuple(map(int, os.uname().release.split(".")[:2]))
    assert "SIGNALLED" not in said or (sandbox.name == "landlock" and kernel < (6, 12))


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_bubblewrap_shows_the_same_paths_and_its_mounts_stay(run, top):
    solutions = "$T/project/.venv/lib/solutions"
    script = f"""pwd; echo $HOME; cat {top}/workspace/own.txt
        umount {solutions}; mount -o remount,rw,bind $T/project/.venv
        unshare -Urm sh -c 'umount {solutions}; cat {solutions}/a.py'
        cat {solutions}/a.py; touch $T/project/.venv/new; chmod 0 $T/project/.venv/pyvenv.cfg"""
    said = run(script, same_paths=True)
    assert said.splitlines()[:3] == ["/ues/workspace", "/ues/home", "own"]
    assert ("SECRET" in said, (top / "project/.venv/new").exists()) == (False, False)
    assert (top / "project/.venv/pyvenv.cfg").stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_commands_of_one_box_share_a_private_tmp(sandbox, top):
    name = f"/tmp/{top.name}-{os.getpid()}"
    with sandbox.open(Policy(workspace=top / "workspace", home=top / "run/home")) as box:
        for script in (f"echo kept > {name}", f"cat {name}"):
            done = box.run(["sh", "-c", script], env={"PATH": os.defpath}, timeout=60)
    assert (done.stdout.text, Path(name).exists()) == ("kept\n", False)


@pytest.fixture
def serve():
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(f"{answer} {self.path}".encode())

        servers.append(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,)).start()
        return servers[-1].server_port

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


FETCH = """
import http.client, os, sys, urllib.request
def tunnel(address):
    connection = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
    connection.set_tunnel(address)
    connection.request("GET", "/tunnel")
    return connection.getresponse()
for target in sys.argv[1:]:
    try:
        print((urllib.request.urlopen if "//" in target else tunnel)(target).read().decode())
    except OSError:
        print("refused")
"""


def test_the_network_is_open_or_cut_down_to_the_model(run, serve):
    model, other = (f"http://127.0.0.1:{serve(name)}/" for name in ("model", "other"))
    fetch = [sys.executable, "-c", FETCH, model, other]
    assert run(fetch).splitlines() == ["model /", "other /"]
    assert run(fetch, network=(model,)).splitlines() == ["model /", "refused"]


def test_a_remote_model_is_reached_through_the_proxy_and_no_other_host(run, serve, monkeypatch):
    port, connect = serve("model"), socket.create_connection
    # Every name leads to the test's own server.
    monkeypatch.setattr(socket, "create_connection", lambda _, *a: connect(("127.0.0.1", port), *a))
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    targets = ["model.test:80", "http://model.test/v1?a", "other.test:80", "http://model.test:81/"]
    said = run([sys.executable, "-c", FETCH, *targets], network=("http://model.test/v1",))
    assert said.splitlines() == ["model /tunnel", "model /v1?a", "refused", "refused"]
