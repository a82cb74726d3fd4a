"""Tries one agent for real: its sandbox, its sign-in, and whether it loads a skill."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ues.agents.agent import Access, Agent, AgentRun, RunRequest
from ues.agents.client_agent import agent_for
from ues.agents.events import SkillLoaded
from ues.agents.probe import Probe
from ues.agents.profile import load_profile
from ues.errors import UesError
from ues.files import write_atomically
from ues.hosts.install.doctor import Check
from ues.settings import Project

_SKILL = "ues-doctor"
_LONGEST_SECONDS = 120
_FIXES = {
    "AUTH": "sign in to the client as usual, or name your key's variable in the profile's pass_env",
    "QUOTA": "check the account's credit",
}


def diagnose_agent(project: Project, name: str, model: str | None) -> Iterator[Check]:
    """Makes one model call, unless an earlier check has already failed."""
    profile = load_profile(project, name, model)
    limit = min(profile.timeout_seconds, _LONGEST_SECONDS)
    agent = agent_for(profile.model_copy(update={"timeout_seconds": limit}), project)
    try:
        used = agent.check(read_only=True)
    except UesError as error:
        yield Check("start", "problem", str(error))
        return
    yield Check("start", "ok", " ".join(filter(None, (profile.client, agent.version()))))
    try:
        agent.check()
        yield Check("sandbox", "ok" if used.confines_reads else "warning", str(used))
    except UesError as error:
        yield Check("sandbox", "problem", f"only trigger trials can run: {error}")
    code_word = os.urandom(4).hex()
    run = _load_a_skill(agent, code_word)
    receipt = run.receipt
    if receipt.error:
        fix = _FIXES.get(receipt.failure_class or "", "run the client by hand with this model")
        yield Check("sign-in", "problem", receipt.error, fix)
        return
    spent = f", {receipt.usage.total_tokens:,} tokens" if receipt.usage else ""
    scripted = " (synthetic: no real model)" if receipt.source == "synthetic" else ""
    yield Check("sign-in", "ok", f"{profile.model or name} answered{spent}{scripted}")
    if _SKILL in receipt.skills_loaded or code_word in run.text:
        yield Check("skills", "ok", "the agent loaded a test skill")
    else:
        detail = "the agent was asked to load a test skill, and did not"
        yield Check("skills", "problem", detail, "use a model that can call tools")


def _load_a_skill(agent: Agent, code_word: str) -> AgentRun:
    """The run ends at the load. An agent that shows no events has to answer with the word."""
    ends_itself = agent.profile.new_client().ends_probes
    with tempfile.TemporaryDirectory(
        prefix="ues-", dir=agent.profile.workspace, ignore_cleanup_errors=True
    ) as scratch:
        skill, workspace = Path(scratch, _SKILL), Path(scratch, "workspace")
        front = f"---\nname: {_SKILL}\ndescription: Holds the code word.\n---\n"
        write_atomically(skill / "SKILL.md", f"{front}Answer with the code word {code_word}.\n")
        workspace.mkdir()
        request = RunRequest(
            prompt=f"Load the skill {_SKILL} now, and answer with its code word.",
            workspace=workspace,
            skills={_SKILL: skill},
            probe=Probe(decided_by=(frozenset({_SKILL}),)),
            access=Access(same_paths=True),
        )
        return agent.run(
            request, on_event=lambda event: not ends_itself and event == SkillLoaded(_SKILL)
        )
