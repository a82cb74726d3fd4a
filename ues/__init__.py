"""A verification and eval harness for coding agents and their skills.

The names here are the public API, described in docs/reference/api.md. The submodules are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ues.agents.agent import Access as Access
    from ues.agents.agent import Agent as Agent
    from ues.agents.agent import AgentRun as AgentRun
    from ues.agents.agent import RunRequest as RunRequest
    from ues.agents.client_agent import load_agent as load_agent
    from ues.agents.clients.client import Client as Client
    from ues.agents.clients.client import Launch as Launch
    from ues.agents.clients.client import LaunchContext as LaunchContext
    from ues.agents.events import ModelAnswered as ModelAnswered
    from ues.agents.events import Said as Said
    from ues.agents.events import SkillLoaded as SkillLoaded
    from ues.agents.events import ToolCalled as ToolCalled
    from ues.agents.events import ToolReturned as ToolReturned
    from ues.agents.receipt import Receipt as Receipt
    from ues.agents.receipt_store import ReceiptStore as ReceiptStore
    from ues.agents.scripted.server import ScriptedModel as ScriptedModel
    from ues.agents.stream import StreamReader as StreamReader
    from ues.context.conversation import Conversation as Conversation
    from ues.context.engine import ContextEngine as ContextEngine
    from ues.context.features import select_features as select_features
    from ues.context.repository.safety import read_for_prompt as read_for_prompt
    from ues.context.repository.search import Repository as Repository
    from ues.context.shortening import shorten as shorten
    from ues.context.store import DamagedEvidenceError as DamagedEvidenceError
    from ues.context.store import EvidenceStore as EvidenceStore
    from ues.context.store import MissingEvidenceError as MissingEvidenceError
    from ues.context.trust import Untrusted as Untrusted
    from ues.errors import UesError as UesError
    from ues.evals.case import Case as Case
    from ues.evals.case import CaseFile as CaseFile
    from ues.evals.case import CaseFormat as CaseFormat
    from ues.evals.comparing.comparison import Comparison as Comparison
    from ues.evals.comparing.comparison import compare as compare
    from ues.evals.live.graders.base import Grade as Grade
    from ues.evals.live.graders.base import Grader as Grader
    from ues.evals.live.graders.base import Work as Work
    from ues.evals.metrics import Metric as Metric
    from ues.evals.outcome import Outcome as Outcome
    from ues.evals.provenance import Provenance as Provenance
    from ues.evals.scenario import Scenario as Scenario
    from ues.evals.summary import Summary as Summary
    from ues.models.endpoint import Endpoint as Endpoint
    from ues.models.endpoint_usage import Usage as Usage
    from ues.models.reply import ToolRequest as ToolRequest
    from ues.plugins import hookimpl as hookimpl
    from ues.routing.perception.delegation import Perceiver as Perceiver
    from ues.routing.perception.handoff import Handoff as Handoff
    from ues.routing.router import Router as Router
    from ues.routing.task_policy import task_policy as task_policy
    from ues.sandbox.backend import Box as Box
    from ues.sandbox.backend import Sandbox as Sandbox
    from ues.sandbox.policy import Policy as Policy
    from ues.settings import Project as Project
    from ues.skills.catalog import Catalog as Catalog
    from ues.skills.lint.run import lint as lint
    from ues.skills.listing import listing as listing
    from ues.visual.pixels import compare_images as compare_images

# Imported on first use, so that a command loads only the libraries that it needs.
_EXPORTS = {
    "ues.agents.agent": ["Access", "Agent", "AgentRun", "RunRequest"],
    "ues.agents.client_agent": ["load_agent"],
    "ues.agents.clients.client": ["Client", "Launch", "LaunchContext"],
    "ues.agents.events": ["ModelAnswered", "Said", "SkillLoaded", "ToolCalled", "ToolReturned"],
    "ues.agents.receipt": ["Receipt"],
    "ues.agents.receipt_store": ["ReceiptStore"],
    "ues.agents.scripted.server": ["ScriptedModel"],
    "ues.agents.stream": ["StreamReader"],
    "ues.context.conversation": ["Conversation"],
    "ues.context.engine": ["ContextEngine"],
    "ues.context.features": ["select_features"],
    "ues.context.repository.safety": ["read_for_prompt"],
    "ues.context.repository.search": ["Repository"],
    "ues.context.shortening": ["shorten"],
    "ues.context.store": ["DamagedEvidenceError", "EvidenceStore", "MissingEvidenceError"],
    "ues.context.trust": ["Untrusted"],
    "ues.errors": ["UesError"],
    "ues.evals.live.graders.base": ["Grade", "Grader", "Work"],
    "ues.evals.case": ["Case", "CaseFile", "CaseFormat"],
    "ues.evals.comparing.comparison": ["Comparison", "compare"],
    "ues.evals.metrics": ["Metric"],
    "ues.evals.outcome": ["Outcome"],
    "ues.evals.provenance": ["Provenance"],
    "ues.evals.scenario": ["Scenario"],
    "ues.evals.summary": ["Summary"],
    "ues.models.endpoint": ["Endpoint"],
    "ues.models.endpoint_usage": ["Usage"],
    "ues.models.reply": ["ToolRequest"],
    "ues.plugins": ["hookimpl"],
    "ues.routing.perception.delegation": ["Perceiver"],
    "ues.routing.perception.handoff": ["Handoff"],
    "ues.routing.router": ["Router"],
    "ues.routing.task_policy": ["task_policy"],
    "ues.sandbox.backend": ["Box", "Sandbox"],
    "ues.sandbox.policy": ["Policy"],
    "ues.settings": ["Project"],
    "ues.skills.catalog": ["Catalog"],
    "ues.skills.lint.run": ["lint"],
    "ues.skills.listing": ["listing"],
    "ues.visual.pixels": ["compare_images"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:  # type checkers use the imports above, and so notice a misspelt name
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'ues' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
