"""Fixtures that the project's own tests share."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

pytest_plugins = ["pytester", "tests.containers", "tests.real_clients"]

SKIPPED_TESTS_FILE = pytest.StashKey[str | None]()


def pytest_configure(config):
    # The main job also runs in a checkout, where the development tools need not be installed.
    if not config.getoption("ues_suite"):
        from hypothesis import settings

        settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
        settings.load_profile("seeded")
        # Graders call `python` and `pytest`, and the README's command activates no environment.
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        # Or, on GitHub, every pytest run inside a test would add to the job's summary.
        os.environ.pop("GITHUB_STEP_SUMMARY", None)
        # Or a pytest run inside a test would take itself for one of our xdist workers.
        os.environ.pop("PYTEST_XDIST_WORKER", None)
        # A shell's background job ignores Ctrl-C, and so would every program that a test starts.
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        config.stash[SKIPPED_TESTS_FILE] = os.environ.pop("SKIPPED_TESTS_FILE", None)


def pytest_terminal_summary(terminalreporter, config):
    """List the tests that lacked a program, so that `.ci/run` can run them with it."""
    if file := config.stash.get(SKIPPED_TESTS_FILE, None):
        skipped = sorted(report.nodeid for report in terminalreporter.stats.get("skipped", []))
        Path(file).write_text("".join(f"{test}\n" for test in skipped))


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path):
    """Run an installed script in `tmp_path`, with a home of its own: `cli("store", "status")`."""

    def run(*arguments, script="ues", cwd=tmp_path, stdin="", env=None):
        home = tmp_path.with_name(f"{tmp_path.name}-home")
        own = {"OPENCODE_CONFIG_DIR": str(home / "opencode"), "XDG_CONFIG_HOME": str(home)}
        process = subprocess.run(
            [Path(sys.executable).with_name(script), *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, **own, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        return Finished(process.returncode, process.stdout, process.stderr)

    return run


@pytest.fixture(scope="session")
def require():
    """Skip for want of a real part, such as a browser. In CI nothing may skip, so it fails."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return check


@pytest.fixture(scope="session")
def shared_data():
    """Other people's data, which lies beside the checkout and is no part of it."""
    folder = Path(__file__).resolve().parent.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    return folder


@pytest.fixture
def contract(tmp_path):
    """Run a contract of the v11 suite in this process, where a test can break what it checks."""
    from ues import bundled
    from ues.documents import Document
    from ues.evals.contracts import read_cases
    from ues.evals.options import RunOptions
    from ues.settings import Project

    def run(contract_id):
        options = RunOptions(project=Project(tmp_path))
        files = (bundled.SUITES / "v11" / "contracts").glob("*.json")
        cases = (case for file in files for case in read_cases(Document.load(file), options))
        return next(case for case in cases if case.id == contract_id).judge()

    return run


@pytest.fixture(params=["seatbelt"] if sys.platform == "darwin" else ["bubblewrap", "landlock"])
def sandbox(request, require):
    """Each sandbox backend of this system."""
    from ues.sandbox.selection import backends, problem_with

    backend = backends()[request.param]
    require(not problem_with(backend), f"{backend.name}: {problem_with(backend)}")
    return backend
