"""The container backend, with the real Podman."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ues import Access, Project, RunRequest, ScriptedModel
from ues.agents.client_agent import agent_for
from ues.errors import UesError
from ues.files import write_atomically
from ues.sandbox.containers.engine import Engine
from ues.sandbox.containers.image import Image
from ues.sandbox.policy import Policy
from ues.sandbox.selection import choose_container


@pytest.fixture
def policy(tmp_path):
    for name in ("workspace", "run/home"):
        (tmp_path / name).mkdir(parents=True)
    return Policy(workspace=tmp_path / "workspace", home=tmp_path / "run/home", same_paths=True)


def dockerfile(folder, base, *lines):
    write_atomically(folder / "Dockerfile", "\n".join([f"FROM {base}", *lines, ""]))
    return Image.named("Dockerfile", folder)


def test_commands_share_one_container_and_get_no_more_than_their_own(
    base_image, policy, tmp_path, running_containers
):
    image = dockerfile(tmp_path / "image", base_image, "ENV FROM_IMAGE=yes", "USER 1234")
    (tmp_path / "secret").write_text("SECRET")
    env = {"PATH": os.environ["PATH"], "HOME": str(policy.home), "KEY": "two\nlines"}
    with choose_container("auto", image).open(policy) as box:

        def run(script, timeout=60):
            return box.run(["sh", "-c", script], env=env, timeout=timeout)

        said = run(f'pwd; id -u; echo "$FROM_IMAGE $HOME $KEY"; cat {tmp_path}/secret').stdout.text
        assert said == "/ues/workspace\n1234\nyes /ues/home two\nlines\n"
        run("sleep 600 & echo $! > server; mkdir -m 700 own; echo work > own/file")
        assert run("echo $$ > slow; exec sleep 600", timeout=2).ending == "timeout"
        states = run("cat /proc/$(cat server)/stat /proc/$(cat slow)/stat").stdout.text
        assert states.count("(sleep) S") == 1
    assert (policy.workspace / "own/file").read_text() == "work\n"
    assert running_containers() == []


def test_an_image_is_built_once_and_again_when_its_files_change(base_image, tmp_path):
    lines = ("COPY data /data", "RUN cat /proc/sys/kernel/random/uuid > /built")
    write_atomically(tmp_path / "data", "1")
    dockerfile(tmp_path, base_image, *lines)
    builds = []

    class Counting(Engine):
        def _fetch(self, image):
            builds.append(image)
            return super()._fetch(image)

    def build(_=None):  # as another worker would
        return Counting("podman").image(Image.named(".", tmp_path)).id

    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(build, range(3)))) == len(builds) == 1
    write_atomically(tmp_path / "data", "2")
    build()
    assert len(builds) == 2
    dockerfile(tmp_path, base_image, "COPY absent /")
    with pytest.raises(UesError, match=r"cannot build the image .*Dockerfile.*absent"):
        build()


HOLD = """
import sys, time
from pathlib import Path
from ues.sandbox.containers.backend import ContainerSettings, Podman
from ues.sandbox.containers.image import Image
from ues.sandbox.policy import Policy
top = Path(sys.argv[1])
sandbox = Podman(Image(top / "image/Dockerfile"), ContainerSettings(holds_the_work=True))
with sandbox.open(Policy(workspace=top / "workspace", home=top / "run/home")) as box:
    box.run(["sh", "-c", "echo up; sleep 600"], env={}, timeout=600, on_line=print)
"""


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_a_container_does_not_outlive_its_run(
    base_image, policy, tmp_path, running_containers, how
):
    # This entrypoint goes on after the command that UES gave it has ended.
    entrypoint = """ENTRYPOINT ["sh", "-c", "\\"$@\\"; sleep 600", "sh"]"""
    dockerfile(tmp_path / "image", base_image, entrypoint)
    with subprocess.Popen(
        [sys.executable, "-u", "-c", HOLD, tmp_path],
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as run:
        assert run.stdout.readline().strip() == b"up"
        assert len(running_containers()) == 1
        os.killpg(run.pid, getattr(signal, how))
    for _ in range(600):
        if not running_containers():
            return
        time.sleep(0.1)
    pytest.fail("the container is still there")


def test_a_real_client_works_in_a_container(real_client, sealed_with_podman, base_image, policy):
    skill = policy.workspace.with_name("rules")
    write_atomically(skill / "SKILL.md", "---\nname: rules\ndescription: d\n---\nBe brief.\n")
    steps = [
        {"skill": "rules"},
        {"run": f"ls / {skill} > listing"},
        {"write": "new", "content": "x"},
    ]
    # Either way, the model on this machine's loopback must be reached.
    network = "open" if real_client.name == "claude" else "model"
    with ScriptedModel(steps) as server:
        profile = real_client.profile(server.url, image=base_image, network=network)
        run = agent_for(profile, Project(policy.workspace.parent)).run(
            RunRequest(
                prompt="Go",
                workspace=policy.workspace,
                skills={"rules": skill},
                access=Access(same_paths=True),
            )
        )
    assert (run.receipt.error, run.receipt.skills_loaded) == (None, ["rules"])
    assert (run.receipt.sandbox.name, (policy.workspace / "new").exists()) == ("podman", True)
    listed = (policy.workspace / "listing").read_text().split()
    assert ("ues" in listed, "usr" in listed, "SKILL.md" in listed) == (True, False, False)
