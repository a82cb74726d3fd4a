"""From pytest's options to the runtime's, and back to a command that a user can paste."""

import math
import shlex

import pytest

from ues.context.features import select_features
from ues.errors import UesError
from ues.evals.options import DEFAULT_MARGIN, LiveOptions, RunOptions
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
    "max-runs": None,
    "against": None,
    "tolerance": None,
    "mode": None,
    "judge": None,
    "max-cost": None,
    "max-tokens": None,
}
MAX_RUNS = 1000
AUTO = "auto"
DEFAULT_MAX_RUNS = 50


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
    is_auto, against = option.ues_runs == AUTO, option.ues_against
    mode = option.ues_mode or ("ues" if against else "both")
    if option.ues_max_runs is not None and not is_auto:
        raise UesError("--ues-max-runs needs --ues-runs auto")
    if is_auto:
        max_runs = _count("--ues-max-runs", option.ues_max_runs, DEFAULT_MAX_RUNS)
        runs = 3 * max_runs + 10  # flaky tasks are drawn more often than the mean
    else:
        runs, max_runs = _count("--ues-runs", option.ues_runs, 1), None
    if against is not None and (not against or mode == "baseline"):
        raise UesError("--ues-against needs a ref, and does not go with --ues-mode baseline")
    if is_auto and not against and mode != "both":
        raise UesError(
            "--ues-runs auto needs two arms to compare: add --ues-against REF, "
            "--ues-against profile:v10 or --ues-mode both"
        )
    tolerance = DEFAULT_MARGIN if option.ues_tolerance is None else option.ues_tolerance
    if not 0 < tolerance < 1:
        raise UesError(f"--ues-tolerance should be a share above 0 and below 1, not {tolerance}")
    for name in ("--ues-max-cost", "--ues-max-tokens"):
        if (cap := config.getoption(name)) is not None and not 0 < cap < math.inf:
            raise UesError(f"{name} should be a number above 0, not {cap}")
    return LiveOptions(
        agent=option.ues_agent,
        runs=runs,
        max_runs=max_runs,
        against=against,
        tolerance=tolerance,
        mode=mode,
        judge=option.ues_judge,
        max_cost=option.ues_max_cost,
        max_tokens=option.ues_max_tokens,
        keep=bool(option.ues_keep),
        records_triggers=not against and option.ues_runs in (None, AUTO),
    )


def _count(flag: str, given: int | str | None, default: int) -> int:
    text = str(default if given is None else given)
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_RUNS):
        also = ", or auto" if flag == "--ues-runs" else ""
        raise UesError(f"{flag} should be from 1 to {MAX_RUNS:,}{also}, not {text}")
    return int(text)


def command_line(config: pytest.Config) -> str:
    """A command that runs the same suites in the same way."""
    words = ["pytest"]
    for name, default in _DECIDING.items():
        value = config.getoption(f"--ues-{name}")
        if value != default:
            values = value if isinstance(value, list) else [value]
            words += [f"--ues-{name}={each}" for each in values]
    return shlex.join(words)
