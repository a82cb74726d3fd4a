"""Asks an agent's model one question, through the user's own sign-in and with no tools."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from ues.agents.agent import Agent, AgentRun, RunRequest


def ask(
    agent: Agent, instructions: str, question: str, *, cancelled: Callable[[], bool] | None = None
) -> AgentRun:
    """The answer is the run's `text`, unless its receipt has the status `error`.

    `instructions` replace the client's system prompt. An agent that has no such mode gets them
    in front of the question, in an empty workspace.
    """
    if not agent.profile.new_client().answers_questions:
        question = f"{instructions}\n\n{question}"
    with tempfile.TemporaryDirectory(
        prefix="ues-question-", dir=agent.profile.workspace, ignore_cleanup_errors=True
    ) as workspace:
        request = RunRequest(
            prompt=question,
            workspace=Path(workspace),
            id=os.urandom(8).hex(),
            instructions=instructions,
        )
        return agent.run(request, cancelled=cancelled)
