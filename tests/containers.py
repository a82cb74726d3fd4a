"""Fixtures for real containers. The base image is made of this machine's own programs."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

PROGRAMS = (
    *("bash", "cat", "chmod", "cp", "dirname", "env", "find", "grep", "head", "id", "ln", "ls"),
    *("mkdir", "mv", "rm", "rmdir", "sed", "sh", "sleep", "stat", "tar", "touch", "uname"),
)
# For the agent clients and their ripgrep, which are mounted from this machine.
LIBRARIES = ("libdl.so.2", "libgcc_s.so.1", "libm.so.6", "libpthread.so.0", "librt.so.1")
ENGINE_PATH = "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"


def _pack(file):
    programs = {f"bin/{name}": shutil.which(name, path=os.defpath) for name in PROGRAMS}
    listed = subprocess.check_output(["ldd", *programs.values()], text=True)
    libraries = set(re.findall(r"\s(/\S+) \(", listed))
    folder = next(Path(each).parent for each in libraries if "libc.so" in each)
    libraries |= {str(folder / name) for name in LIBRARIES}
    with tarfile.open(file, "w", dereference=True) as tar:
        for name, source in (programs | {each[1:]: each for each in libraries}).items():
            tar.add(source, name)
        for name in ("root", "tmp"):
            (entry := tarfile.TarInfo(name)).type, entry.mode = tarfile.DIRTYPE, 0o1777
            tar.addfile(entry)
        (file.parent / "passwd").write_text("root:x:0:0::/root:/bin/bash\n")
        tar.add(file.parent / "passwd", "etc/passwd")


@pytest.fixture(scope="session")
def podman(require):
    """Runs Podman with these arguments, and gives its output."""
    from ues.sandbox.selection import backends

    engine = backends()["podman"].engine
    require(not engine.problem, f"containers need Podman: {engine.problem}")
    return engine.call


@pytest.fixture(scope="session")
def base_image(podman, require, tmp_path_factory):
    """The name of an image with a shell and little else. It is removed with all built on it."""
    name = f"localhost/ues-test-{os.getpid()}"
    _pack(file := tmp_path_factory.mktemp("image") / "base.tar")
    podman("import", f"--change=LABEL=base={name}", str(file), name)
    from ues.errors import UesError
    from ues.sandbox.containers.image import Image
    from ues.sandbox.selection import choose_container, prepare_container

    try:
        try:
            prepare_container(choose_container("podman", Image(name)))
        except UesError as error:
            require(False, str(error))
        yield name
    finally:
        images = podman("images", "-q", f"--filter=label=base={name}").split()
        podman("rmi", "--force", *dict.fromkeys(images))


@pytest.fixture
def running_containers(podman, base_image):
    return lambda: podman("ps", "-aq", f"--filter=label=base={base_image}").split()


@pytest.fixture
def sealed_with_podman(base_image, sealed, monkeypatch, tmp_path_factory, require):
    """For a real client in a container. Podman then runs in the test's network namespace."""
    require(os.geteuid() == 0, "an ordinary user's images lie in the home, which is replaced")
    folder = tmp_path_factory.mktemp("engine")
    for name in ("podman", "runc", "iptables", "ip6tables"):
        if found := shutil.which(name, path=ENGINE_PATH):
            (folder / name).symlink_to(found)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folder}")
