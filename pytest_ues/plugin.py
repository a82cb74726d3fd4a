"""The entry point. Every pytest run loads it, so it imports nothing until a suite is named."""

import pytest

pytest_plugins = ["pytest_ues.fixtures"]

KINDS = {
    "browser": "a page checked in a real browser",
    "contract": "a scenario that checks behaviour",
    "episode": "a recorded task whose requests are built and measured",
    "lint": "a skill checked for what keeps it from loading",
    "recall": "a skill's recall against its floor",
    "routing": "a prompt and the skills that it must reach",
    "trigger": "a prompt and the skills that must and must not fire",
    "visual": "a recorded capture checked against a spec or an image",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ues", "UES: verify coding agents and their skills").addoption
    add(
        "--ues-suite",
        action="append",
        default=[],
        metavar="NAME|PATH",
        help="Run a suite: v11, skills, a folder under suites/, or a case file. Repeatable.",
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
        help="The catalog. By default it is found in the project. Repeatable.",
    )
    add(
        "--ues-router",
        choices=("lexical", "semantic", "model"),
        help="Who predicts triggers. Default: lexical.",
    )
    add(
        "--ues-profile",
        choices=("v10", "v11"),
        default="v11",
        help="v10 turns the V11 context features off. Default: v11.",
    )
    add(
        "--ues-without",
        action="append",
        default=[],
        metavar="FEATURE",
        help="Turn one V11 context feature off. Repeatable.",
    )
    add("--ues-model", metavar="ID", help="The model to call. None is called unless it is named.")
    add("--ues-summary", metavar="FILE", help="Write the JSON summary that ues-ablation reads.")
    add("--ues-update", action="store_true", help="Write screenshots and accept today's misses.")


def pytest_configure(config: pytest.Config) -> None:
    if not config.option.ues_suite:
        for name in ("ues_summary", "ues_case"):
            if config.getoption(name):
                raise pytest.UsageError(f"--{name.replace('_', '-')} needs --ues-suite")
    elif not config.option.help:
        from pytest_ues.wiring import register

        for kind, meaning in KINDS.items():
            config.addinivalue_line("markers", f"ues_{kind}: {meaning}")
        register(config)
