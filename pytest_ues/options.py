"""From pytest's options to the runtime's, and back to a command that a user can paste."""

import math
import shlex

import pytest

from ues.context.features import select_features
from ues.errors import UesError
from ues.evals.options import LiveOptions, RunOptions
from ues.settings import Project

# The options that decide an outcome, each with its default.
_DECIDING: dict[str, object] = {
    "suite": [],
    "skills": [],
    "router": None,
    "profile": "v11",
    "without": [],
    "model": None,
    "agent": None,
    "runs": None,
    "mode": None,
    "judge": None,
    "max-cost": None,
    "max-tokens": None,
}
MAX_RUNS = 1000


def run_options(config: pytest.Config) -> RunOptions:
    # An option's value can move pytest's rootdir, so the project is found from where we ran.
    here = config.invocation_params.dir
    option = config.option
    select_features(option.ues_profile, option.ues_without)
    for folder in option.ues_skills:
        if not (here / folder).is_dir():
            raise UesError(f"--ues-skills {folder}: no such folder")
    return RunOptions(
        project=Project.find(here),
        skills=tuple((here / folder).resolve() for folder in option.ues_skills),
        router=option.ues_router,
        profile=option.ues_profile,
        without=tuple(option.ues_without),
        model=option.ues_model,
        update=option.ues_update,
        live=_live_options(config) if option.ues_agent else None,
    )


def _live_options(config: pytest.Config) -> LiveOptions:
    option = config.option
    if option.ues_runs is not None and not 1 <= option.ues_runs <= MAX_RUNS:
        raise UesError(f"--ues-runs should be from 1 to {MAX_RUNS:,}, not {option.ues_runs}")
    for name in ("--ues-max-cost", "--ues-max-tokens"):
        if (cap := config.getoption(name)) is not None and not 0 < cap < math.inf:
            raise UesError(f"{name} should be a number above 0, not {cap}")
    return LiveOptions(
        agent=option.ues_agent,
        runs=option.ues_runs or 1,
        mode=option.ues_mode or "both",
        judge=option.ues_judge,
        max_cost=option.ues_max_cost,
        max_tokens=option.ues_max_tokens,
        keep=bool(option.ues_keep),
        records_triggers=option.ues_runs is None,
    )


def command_line(config: pytest.Config) -> str:
    """A command that runs the same suites in the same way."""
    words = ["pytest"]
    for name, default in _DECIDING.items():
        value = config.getoption(f"--ues-{name}")
        if value != default:
            values = value if isinstance(value, list) else [value]
            words += [f"--ues-{name}={each}" for each in values]
    return shlex.join(words)
