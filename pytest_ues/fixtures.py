"""Fixtures for users' own tests. Each imports the runtime only when a test asks for it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ues import EvidenceStore, Router
    from ues.evals.live.direct import DirectAgent


@pytest.fixture(scope="session")
def ues_router(pytestconfig: pytest.Config) -> "Router":
    """A router over the project's skills, as --ues-skills and --ues-router choose."""
    from pytest_ues.options import run_options
    from ues import Router
    from ues.evals.triggers.suite import SkillCases

    options = run_options(pytestconfig)
    catalog = SkillCases(options).catalog
    return Router.for_project(
        catalog, options.project, kind=options.router, model=options.router_model
    )


@pytest.fixture
def ues_store(tmp_path: Path) -> "EvidenceStore":
    """An empty evidence store of this test's own."""
    from ues import EvidenceStore

    return EvidenceStore(tmp_path)


@pytest.fixture
def ues_agent(request: pytest.FixtureRequest) -> Iterator["DirectAgent"]:
    """The agent that --ues-agent names: `ues_agent.run(prompt, fixture=..., skills=[...])`."""
    from pytest_ues.live import PLUGIN_NAME
    from ues.evals.live.direct import DirectAgent

    session = request.config.pluginmanager.get_plugin(PLUGIN_NAME)
    if session is None:
        pytest.fail("this test runs an agent: name --ues-agent and --ues-model", pytrace=False)
    agent = DirectAgent(session.run, request.path)
    yield agent
    agent.close()
    request.node.user_properties += [("ues_source", receipt.source) for receipt in agent.receipts]
