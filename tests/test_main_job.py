"""The v11 suite and its gate, as a user has them: from the wheel, in an empty folder."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent
TARGETS = [
    *("--min-cacheable-ratio", "0.70"),
    *("--min-evidence-reuse-ratio", "0.20"),
    *("--max-repeated-stable-ratio", "0.20"),
]


@pytest.fixture(scope="module")
def summaries(tmp_path_factory):
    """The folder in which the wheel's own copy of the code wrote v10.json and v11.json."""
    built, folder = tmp_path_factory.mktemp("wheel"), tmp_path_factory.mktemp("empty")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    zipfile.ZipFile(next(built.glob("*.whl"))).extractall(built / "site")
    environment = {**os.environ, "PYTHONPATH": str(built / "site")}
    where = [sys.executable, "-c", "import ues.bundled; print(ues.bundled.SUITES)"]
    assert str(built) in subprocess.check_output(where, cwd=folder, env=environment, text=True)
    for profile, workers in (("v10", "0"), ("v11", "2")):
        options = ["--ues-suite=v11", f"--ues-profile={profile}", f"--ues-summary={profile}.json"]
        run = subprocess.run(
            [sys.executable, "-m", "pytest", *options, "-n", workers, "-p", "no:cacheprovider"],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout + run.stderr
    return folder


def test_the_suite_writes_nothing_but_its_summary(summaries):
    assert sorted(path.name for path in summaries.iterdir()) == ["v10.json", "v11.json"]


def test_the_gate_passes_v11_and_blocks_the_swap(summaries, cli):
    def gate(*arguments):
        return cli(*arguments, "--require-gate", script="ues-ablation", cwd=summaries)

    forward = gate("v10.json", "v11.json", *TARGETS)
    assert forward.code == 0, forward.err
    assert gate("v11.json", "v10.json").code == 1


@pytest.mark.parametrize("profile", ["v10", "v11"])
def test_the_accepted_baselines_are_not_stale(summaries, profile):
    def outcomes(folder):
        cases = json.loads((folder / f"{profile}.json").read_text())["cases"]
        return {case["id"]: (case["digest"], case["status"], case["metrics"]) for case in cases}

    accepted, now = outcomes(CHECKOUT / "baselines"), outcomes(summaries)
    stale = [case for case in accepted | now if accepted.get(case) != now.get(case)]
    assert not stale, "see baselines/README.md"
