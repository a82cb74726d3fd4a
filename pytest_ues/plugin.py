"""The entry point. Every pytest run loads it, so it imports nothing until a suite is named."""

import os
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

import pytest

NEEDS = {
    "suite": ("summary", "report", "case", "runs", "against", "mode", "judge"),
    "agent": (
        *("runs", "against", "tolerance", "mode", "judge"),
        *("max_cost", "max_tokens", "fresh", "keep"),
    ),
    "runs": ("max_runs",),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ues", "UES: verify coding agents and their skills").addoption
    add(
        "--ues-suite",
        action="append",
        default=[],
        metavar="NAME|PATH",
        help="Run a suite: skills for the project's own, a folder under suites/, a bundled suite "
        "such as v11, or a case file or folder. Repeatable.",
    )
    add(
        "--ues-case",
        action="append",
        default=[],
        metavar="ID",
        help="Run only this case of the suites, as suite/file::case. Repeatable.",
    )
    add(
        "--ues-skills",
        action="append",
        default=[],
        metavar="DIR",
        help="A folder of the skills under test. By default they are found in the project. "
        "Repeatable.",
    )
    add(
        "--ues-router",
        choices=("lexical", "semantic", "model"),
        help="Judge triggers offline, in place of the recorded verdicts.",
    )
    add(
        "--ues-profile",
        choices=("v10", "v11"),
        default="v11",
        help="v10 turns all context features off. Default: v11.",
    )
    add(
        "--ues-without",
        action="append",
        default=[],
        metavar="FEATURE",
        help="Turn one context feature off. Repeatable.",
    )
    add("--ues-model", metavar="ID", help="The model to call. None is called unless it is named.")
    add("--ues-summary", metavar="FILE", help="Write the JSON summary that ues-ablation reads.")
    add("--ues-report", metavar="FILE", help="Write a report: HTML or Markdown, by its suffix.")
    add("--ues-update", action="store_true", help="Write screenshots and accept today's misses.")
    _add_live_options(add)


def _add_live_options(add: Callable[..., None]) -> None:
    add("--ues-agent", metavar="NAME", help="Run this agent on tasks and trigger cases.")
    add(
        "--ues-runs",
        metavar="N|auto",
        help="Trials of each live case, up to 1,000. auto adds trials until the verdict is "
        "settled. Default: 1.",
    )
    add(
        "--ues-max-runs",
        type=int,
        metavar="N",
        help="With --ues-runs auto: take no more trials than --ues-runs N would. Default: 50.",
    )
    add(
        "--ues-against",
        metavar="REF",
        help="Also run the skills and instructions of this git ref, or profile:v10, and exit 0 "
        "only if the working tree is better or no worse.",
    )
    add(
        "--ues-tolerance",
        type=float,
        metavar="SHARE",
        help="The largest drop in pass rate that counts as no worse. Default: 0.10.",
    )
    add(
        "--ues-mode",
        choices=("ues", "baseline", "both"),
        help="Run tasks with the skills (ues), without them (baseline), or both. Default: both, "
        "and ues with --ues-against.",
    )
    add(
        "--ues-judge",
        metavar="MODEL",
        help="Who judges expectations in prose: a model, or a signed-in client as "
        "agent:PROFILE[:MODEL].",
    )
    add("--ues-max-cost", type=float, metavar="USD", help="Stop the live run at this cost.")
    add("--ues-max-tokens", type=int, metavar="N", help="Stop the live run at this many tokens.")
    add(
        "--ues-fresh",
        action="store_true",
        default=None,
        help="Run every live case again: resume no stopped run, and reuse no verdict.",
    )
    add(
        "--ues-keep",
        action="store_true",
        default=None,
        help="Keep each trial's workspace, and name it in the failure.",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """An unknown option or a broken conftest ends a run early, and must leave nothing to gate."""
    given = early_config.known_args_namespace
    if getattr(given, "ues_suite", None) and "PYTEST_XDIST_WORKER" not in os.environ:
        from pytest_ues.outputs import Outputs
        from ues.errors import UesError

        with suppress(UesError):  # a file that is not ours stays, and is reported later
            Outputs(early_config, given).remove_earlier()


def pytest_configure(config: pytest.Config) -> None:
    _register_parts(config)
    option = config.option
    for needed, names in NEEDS.items():
        for name in () if getattr(option, f"ues_{needed}") else names:
            if getattr(option, f"ues_{name}") not in (None, []):
                raise pytest.UsageError(f"--ues-{name.replace('_', '-')} needs --ues-{needed}")
    if (option.ues_suite or option.ues_agent) and not option.help:
        from pytest_ues.wiring import register

        register(config)


def _register_parts(config: pytest.Config) -> None:
    """Not by `pytest_plugins`, which reads every installed package's entry points for each name."""
    parts = ["fixtures", "visual"]
    if hasattr(config, "workerinput") or config.getoption("tx", None):
        parts.append("transfer")
    for part in parts:
        config.pluginmanager.register(import_module(f"pytest_ues.{part}"))
