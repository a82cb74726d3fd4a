"""How long replaying recorded verdicts takes, beside the offline run of the same cases.

    python benchmarks/trigger_replay.py SETS

SETS holds folders with `skills/` and a `triggers.json`. The verdicts are made up: the offline
router's, so that both runs report the same misses.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

from trigger_speed import SCRIPTS, race, run, show

from ues.evals.options import RunOptions
from ues.evals.triggers.cases import TriggerCase
from ues.evals.triggers.suite import SkillCases
from ues.evals.verdicts.options import VERDICT_FILE
from ues.evals.verdicts.recording import Recording
from ues.evals.verdicts.records import Setup
from ues.evals.verdicts.session import Spent, TrialResult
from ues.evals.verdicts.store import VerdictStore
from ues.evals.verdicts.updating import prompts_of
from ues.settings import Project


def record(root):
    found = SkillCases(RunOptions(project=Project(root))).discover()
    cases = {case.prompt: case for case in found if isinstance(case, TriggerCase)}
    session = SimpleNamespace(
        each=lambda work, items, _: list(map(work, items)),
        trial=lambda prompt, *_: TrialResult(tuple(cases[prompt].route().skills), "answered"),
        spent=Spent(),
        synthetic=True,
        **dict.fromkeys(("stopped", "client_version", "model_id")),
    )
    setup = Setup("claude", "made-up", None, synthetic=True)
    recording = Recording(VerdictStore(root / VERDICT_FILE), "claude", setup, session)
    recording.run(prompts_of(case for case in found if isinstance(case, TriggerCase)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments, rows = parser.parse_args(), []
    test = [SCRIPTS / "ues", "skills", "test"]
    for file in sorted(arguments.sets.glob("*/triggers.json")):
        with tempfile.TemporaryDirectory() as name:
            root = Path(name, "project")
            shutil.copytree(file.with_name("skills"), root / "skills")
            shutil.copy(file, root)
            (root / "ues.toml").touch()
            record(root)
            commands = {"replay": test, "offline": [*test, "--router=lexical"]}
            for command in commands.values():
                run([*command, "--update"], root)
            timings = race({key: (each, root) for key, each in commands.items()}, arguments.rounds)
        report = json.loads(timings["replay"].output)
        assert report["notVerified"] == 0
        cpu = [timing.cpu for timing in timings.values()]
        rows.append([file.parent.name, report["triggers"]["cases"], *cpu])
    show(rows, "catalog", "cases", "replay, CPU seconds", "offline, CPU seconds")


if __name__ == "__main__":
    main()
