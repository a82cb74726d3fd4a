"""Workers over real ssh. Each machine is a set of namespaces that ends with its one process."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.git import git_in
from ues import bundled
from ues.agents.receipt import Receipt
from ues.context.store import EvidenceStore
from ues.evals.live.saved_trial import SavedTrial
from ues.files import write_atomically

UNPACKED = Path(__file__).parents[2] / ".ci" / "tools" / "sshd" / "usr" / "sbin"
# A worker has its own users and its own /run, and cannot see the controller's project.
WORKER_SET_UP = """
mount -t tmpfs none /run && mkdir /run/sshd
mount --bind passwd /etc/passwd && mount --bind shadow /etc/shadow
mount -t tmpfs none controller
echo up && read -r wired && exec "$0" -D -e -f "$1"
"""
CHECKS = """
import os, pathlib, time

def holds(scenario):
    scenario.check(True, "it holds")

def dies(scenario):
    os._exit(1)

def hangs(scenario):
    pathlib.Path("hanging").touch()
    time.sleep(60)
"""
AGENT = """
import json, pathlib
pathlib.Path("out.txt").touch()
usage = {"input_tokens": 100, "output_tokens": 40}
print(json.dumps({"type": "result", "subtype": "success", "result": "Done.", "usage": usage}))
"""


@dataclass
class Ran:
    code: int
    out: str
    summary: dict

    @property
    def statuses(self):
        return {case["case"]: case["status"] for case in self.summary["cases"]}


class Network:
    def __init__(self, folder, sshd, stack):
        self.folder, self.sshd, self.stack = folder, sshd, stack
        self.project = folder / "controller" / "project"
        self.project.mkdir(parents=True)
        self.workers = {}
        for name in ("host", "user"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(keygen, check=True)
        users = f"root:x:0:0::{folder}:/bin/sh\nsshd:x:74:74::/run/sshd:/bin/false\n"
        (folder / "passwd").write_text(users)
        (folder / "shadow").write_text("root:*:::::::\n")
        (folder / "known_hosts").write_text(f"* {(folder / 'host.pub').read_text()}")
        (folder / "ssh_config").write_text(
            f"User root\nIdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\n"
            f"UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile /dev/null\n"
            "BatchMode yes\nConnectTimeout 2\nServerAliveInterval 1\nServerAliveCountMax 5\n"
        )
        self.controller = self._machine("sh", "-c", "echo up && exec cat")

    def add_worker(self, number):
        config = self.folder / f"sshd_config_{number}"
        config.write_text(
            f"ListenAddress 10.0.{number}.2\nHostKey {self.folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {self.folder}/user.pub\nStrictModes no\nUsePAM no\n"
            "AuthenticationMethods publickey\nLogLevel INFO\n"
        )
        own = ["--mount", "--pid", "--kill-child", "--mount-proc"]
        worker = self._machine(*own, "sh", "-ec", WORKER_SET_UP, self.sshd, config)
        link = f"link{number}"
        self._ip(self.controller, f"link add {link} type veth peer {link} netns {worker.pid}")
        for end, machine in enumerate((self.controller, worker), 1):
            self._ip(machine, f"address add 10.0.{number}.{end}/24 dev {link}")
            self._ip(machine, f"link set {link} up")
        print(file=worker.stdin, flush=True)
        assert "listening" in worker.stdout.readline()
        self.workers[number] = worker

    def copy_of(self, number):
        return self.folder / f"worker-{number}"

    def start(self, *arguments, workers=(1, 2)):
        words = ["-p", "no:playwright", "-p", "no:cacheprovider"]
        words += ["--ues-summary", "s.json"] if arguments else []
        for number in workers:
            host = f"ssh=10.0.{number}.2//ssh_config={self.folder}/ssh_config"
            words += [
                "-d",
                "--tx",
                f"{host}//python={sys.executable}//chdir={self.copy_of(number)}",
            ]
        return subprocess.Popen(
            [*self._within(self.controller), sys.executable, "-m", "pytest", *words, *arguments],
            cwd=self.project,
            env={**os.environ, "XDG_STATE_HOME": str(self.folder / "controller" / "state")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def wait(self, process):
        self.stack.callback(process.kill)
        out, _ = process.communicate(timeout=120)
        file = self.project / "s.json"
        return Ran(process.returncode, out, json.loads(file.read_text()) if file.exists() else {})

    def pytest(self, *arguments, **options):
        return self.wait(self.start(*arguments, **options))

    def _machine(self, *command):
        process = subprocess.Popen(
            ["unshare", "--net", *command],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        assert process.stdout.readline() == "up\n"
        return process

    def _within(self, machine):
        return ["nsenter", "--net", "--target", str(machine.pid)]

    def _ip(self, machine, command):
        subprocess.run([*self._within(machine), "ip", *command.split()], check=True)


@pytest.fixture(scope="module")
def machines(require, tmp_path_factory):
    sshd = shutil.which("sshd", path=os.pathsep.join(["/usr/sbin", str(UNPACKED)]))
    tools = all(map(shutil.which, ("ssh", "ssh-keygen", "ip", "unshare", "nsenter")))
    require(sshd and tools, "remote workers need sshd, ssh, iproute2 and util-linux")
    require(os.geteuid() == 0, "network namespaces need root")
    with ExitStack() as stack:
        network = Network(tmp_path_factory.mktemp("network"), sshd, stack)
        network.add_worker(1)
        network.add_worker(2)
        yield network


@pytest.fixture
def network(machines):
    """`network.share(files)` makes a repository on the controller, and copies for the workers."""

    def share(files):
        for folder in (machines.project, *map(machines.copy_of, machines.workers)):
            shutil.rmtree(folder, ignore_errors=True)
            for name, content in {"ues.toml": "", **files}.items():
                is_json = isinstance(content, dict)
                write_atomically(folder / name, json.dumps(content) if is_json else content)
        git_in(machines.project, "init", "-q")
        git_in(machines.project, "add", ".")

    machines.share = share
    return machines


def contracts(*names):
    tasks = [
        {"id": name, "objective": "o", "check": f"checks.py::{name.partition('-')[0]}"}
        for name in names
    ]
    return {"evals/checks.py": CHECKS, "evals/tasks.json": {"tasks": tasks}}


def skill(name):
    text = f"---\nname: {name}\ndescription: Use for {name} of any kind.\n---\nDo it.\n"
    return {f"skills/{name}/SKILL.md": text}


def picture(name):
    return (bundled.FIXTURES / "visual" / f"{name}.png").read_bytes()


def images_in(project):
    return {file.relative_to(project): file.read_bytes() for file in project.glob(".*/**/*.png")}


def test_the_summary_the_report_and_the_images_equal_those_of_a_local_run(network):
    network.share(
        {
            "evals/visual.json": {"visual": [{"id": "v", "expected": "a.png", "actual": "b.png"}]},
            "evals/a.png": picture("shop"),
            "evals/b.png": picture("shop.shifted"),
        }
    )
    # `evals` is also a local path, which xdist alone would refuse to send.
    arguments = ["--ues-suite", "v11", "--ues-suite", "evals", "--ues-report", "r.html", "-v"]
    made = []
    for workers in ((1, 2), ()):
        shutil.rmtree(network.project / ".ues-cache", ignore_errors=True)
        ran = network.pytest(*arguments, workers=workers)
        assert ran.code == 1, ran.out
        assert all(f"[gw{number - 1}]" in ran.out for number in workers)
        files = [(network.project / name).read_text() for name in ("s.json", "r.html")]
        made.append([*files, images_in(network.project)])
    assert made[0] == made[1]
    assert [name for name, status in ran.statuses.items() if status != "passed"] == ["v"]
    assert picture("shop.shifted") in made[0][2].values()
    assert made[0][1].count('"base64"') == 6  # expected, actual, diff and three crops


def test_the_images_of_a_users_own_test_reach_the_controller(network):
    test = "def test_it(ues_visual): ues_visual.assert_matches('a.png')"
    network.share({"a.png": picture("shop"), "test_own.py": test})
    assert network.pytest(workers=[1]).code == 1
    assert list(images_in(network.project).values()) == [picture("shop")]


def test_receipts_and_saved_trials_reach_the_controller(network):
    profile = {"executable": sys.executable, "args": ["-c", AGENT], "stream": "claude"}
    rows = [f"{key} = {json.dumps(value)}" for key, value in profile.items()]
    task = {"id": "t", "prompt": "Write out.txt", "checks": [{"file": "out.txt"}]}
    settings = "\n".join(["[agents.fake]", "synthetic = true", *rows])
    network.share({"ues.toml": settings, "evals/tasks.json": {"tasks": [task]}, **skill("minutes")})
    ran = network.pytest("--ues-suite=evals", "--ues-agent=fake", "--ues-runs=2")
    assert ran.code == 0, ran.out
    receipts = [Receipt.verified(case["evidence"]["receipt"]) for case in ran.summary["cases"]]
    assert [receipt.usage.total_tokens for receipt in receipts] == [140] * 4
    store = EvidenceStore(network.project)
    saved = [
        SavedTrial.load(store, case["evidence"]["savedTrial"]) for case in ran.summary["cases"]
    ]
    assert [trial.files.changed for trial in saved] == [["out.txt"]] * 4


def test_the_case_of_a_worker_that_dies_is_an_error(network):
    network.share(contracts("holds-1", "dies", "holds-2"))
    ran = network.pytest("--ues-suite=evals", workers=[1])
    assert ran.code == 1
    assert ran.statuses == {"holds-1": "passed", "dies": "error", "holds-2": "passed"}


def test_a_machine_that_vanishes_leaves_an_error_and_an_incomplete_run(network):
    network.add_worker(3)
    network.share(contracts("holds-1", "hangs", "holds-2"))
    process = network.start("--ues-suite=evals", "--ues-report=r.md", workers=[3])
    while not (network.copy_of(3) / "hanging").exists() and process.poll() is None:
        time.sleep(0.02)
    network.workers.pop(3).kill()
    ran = network.wait(process)
    assert ran.code == 3
    assert ran.statuses == {"holds-1": "passed", "hangs": "error"}
    assert not ran.summary["provenance"]["complete"]
    assert "INCOMPLETE" in (network.project / "r.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "changed",
    [
        {"evals/tasks.json": json.dumps(contracts("holds-1")["evals/tasks.json"])},
        {"evals/checks.py": CHECKS.replace("True", "1")},
        {"src/shop.py": "PRICE = 2\n"},
        skill("extra"),
    ],
    ids=["a case fewer", "another check", "other source", "a skill more"],
)
def test_a_worker_with_other_files_gives_only_errors(network, changed):
    network.share({"src/shop.py": "PRICE = 1\n", **contracts("holds-1", "holds-2"), **skill("one")})
    [(name, content)] = changed.items()
    write_atomically(network.copy_of(1) / name, content)
    ran = network.pytest("--ues-suite=evals", workers=[1])
    assert ran.code == 1
    assert set(ran.statuses.values()) == {"error"}
    assert f"differs from the controller's in {name}" in ran.summary["cases"][0]["message"]


def test_one_worker_without_the_suite_fails_the_run(network):
    network.share(contracts("holds-1", "holds-2"))
    shutil.rmtree(network.copy_of(2) / "evals")
    ran = network.pytest("--ues-suite=evals")
    assert ran.code == 4
    assert "the worker gw1 could not load the suites" in ran.out
    assert "no suite, file or folder is called 'evals'" in ran.out
    assert not ran.summary["provenance"]["complete"]


def test_workers_that_collect_different_cases_run_none(network):
    network.share(contracts("holds-1", "holds-2"))
    fewer = contracts("holds-1")["evals/tasks.json"]
    write_atomically(network.copy_of(2) / "evals/tasks.json", json.dumps(fewer))
    ran = network.pytest("--ues-suite=evals")
    assert ran.code != 0
    assert (ran.statuses, ran.summary["provenance"]["complete"]) == ({}, False)


def test_line_endings_are_no_difference(network):
    network.share(contracts("holds"))
    write_atomically(network.copy_of(1) / "evals/checks.py", CHECKS.replace("\n", "\r\n"))
    assert network.pytest("--ues-suite=evals", workers=[1]).statuses == {"holds": "passed"}


def test_an_update_is_refused(network):
    network.share(contracts("holds"))
    ran = network.pytest("--ues-suite=evals", "--ues-update")
    assert (ran.code, ran.summary) == (4, {})
    assert "--ues-update would write on the remote workers" in ran.out
