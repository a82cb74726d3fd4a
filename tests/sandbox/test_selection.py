import os
import sys

import pytest

from ues.errors import UesError
from ues.sandbox import selection
from ues.sandbox.backend import NoSandbox
from ues.sandbox.selection import NoSandboxError, choose_sandbox


class Pretender(NoSandbox):
    name, confines, fix = "pretender", True, "use another"


@pytest.mark.skipif(sys.platform == "win32", reason="the test start needs /bin/sh")
def test_a_backend_that_does_not_confine_is_refused(monkeypatch):
    monkeypatch.setattr(selection, "backends", lambda: {"pretender": Pretender()})
    with pytest.raises(NoSandboxError, match=r'does not confine.*use another.*sandbox = "none"'):
        choose_sandbox()


@pytest.mark.parametrize("sandbox", ["landlock"], indirect=True)
def test_a_bubblewrap_that_cannot_start_gives_way_to_landlock(sandbox, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert choose_sandbox().name == "landlock"
    with pytest.raises(NoSandboxError, match=r"bwrap: no namespaces.*sysctl"):
        choose_sandbox("bubblewrap")


def test_a_misspelt_name_is_an_error():
    with pytest.raises(UesError, match="did you mean 'bubblewrap'"):
        choose_sandbox("bublewrap")
