"""JSON Schemas of the files that users write, made from the models that read them."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, RootModel, create_model
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema

from ues.agents.profile import Profile, Profiles
from ues.agents.scripted.script import Script
from ues.browser.settings import BrowserSettings
from ues.context.settings import ContextSettings
from ues.errors import UesError, suggestion
from ues.evals.browser_cases import PagesFile
from ues.evals.contracts import ContractFile
from ues.evals.episodes.script import EpisodeFile
from ues.evals.live.task_file import TaskFile
from ues.evals.release.settings import ReleaseSettings
from ues.evals.triggers.reading import DEFAULT_MAX_SKILLS
from ues.evals.triggers.section import CasesSection
from ues.evals.visual_cases import VisualFile
from ues.models.endpoint import EndpointSettings
from ues.models.policy import ModelPolicy
from ues.models.prices import Prices
from ues.records import Record
from ues.routing.perception.specialists import PerceptionSettings
from ues.routing.settings import RouterSettings
from ues.skills.sections import LintSection, SkillsSection
from ues.visual.settings import VisualSettings
from ues.visual.spec import VisualSpec
from ues.workflow.plans.plan import Plan
from ues.workflow.settings import WorkflowSettings

SECTIONS: dict[str, type[BaseModel]] = {
    "agents": Profiles,
    "browser": BrowserSettings,
    "cases": CasesSection,
    "context": ContextSettings,
    "endpoint": EndpointSettings,
    "lint": LintSection,
    "perception": PerceptionSettings,
    "prices": Prices,
    "release": ReleaseSettings,
    "router": RouterSettings,
    "skills": SkillsSection,
    "visual": VisualSettings,
    "workflow": WorkflowSettings,
}
_tables: dict[str, Any] = {name: (model, None) for name, model in SECTIONS.items()}
Settings = create_model("Settings", __config__=ConfigDict(extra="forbid"), **_tables)


# Trigger cases are read by their shape and not by a model, so their schema is declared here.
class _Prompt(Record):
    prompt: str = Field(min_length=1)
    split: str = ""
    note: str = ""
    description: str = ""


class TriggerCase(_Prompt):
    id: str | int = ""
    include: list[str] | str = ""
    exclude: list[str] | str = ""


class RoutingScenario(_Prompt):
    name: str | int = ""
    expect: list[str] | str


class TriggerFile(Record):
    version: Literal[1, 2] = 2
    description: str = ""
    max_skills: int = Field(default=DEFAULT_MAX_SKILLS, ge=1)
    cases: tuple[TriggerCase, ...] = ()
    scenarios: tuple[RoutingScenario, ...] = ()


MODELS: dict[str, type[BaseModel]] = {
    "contracts": ContractFile,
    "episodes": EpisodeFile,
    "live-tasks": TaskFile,
    "model-policy": ModelPolicy,
    "model-script": Script,
    "pages": PagesFile,
    "plan": Plan,
    "settings": Settings,
    "triggers": TriggerFile,
    "visual-cases": VisualFile,
    "visual-spec": VisualSpec,
}


@cache
def _field_docstrings(model: type) -> dict[str, str]:
    """Read here, since pydantic's `use_attribute_docstrings` would slow every start."""
    if not model.__module__.startswith("ues.") or model is Settings or issubclass(model, RootModel):
        return {}
    found = {
        name: text for base in model.__bases__ for name, text in _field_docstrings(base).items()
    }
    definition: Any = ast.parse(inspect.getsource(model)).body[0]
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


class _ForEditors(GenerateJsonSchema):
    """Describes each key by its field's docstring, and has no titles that only repeat a key."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        whole = super().model_schema(schema)
        for name, text in _field_docstrings(schema["cls"]).items():
            key = to_camel(name) if self.by_alias else name
            whole.get("properties", {}).get(key, {})["description"] = text
        if not self.by_alias and "properties" in whole:  # settings take either spelling
            whole["properties"] |= {
                to_camel(key): each for key, each in whole["properties"].items()
            }
        if schema["cls"] is Profile:  # a profile's name implies its client
            del whole["required"]
        return {key: value for key, value in whole.items() if key not in ("title", "description")}


def schema_of(name: str) -> dict[str, Any]:
    if name not in MODELS:
        known = ", ".join(MODELS)
        raise UesError(f"no schema is called {name!r}{suggestion(name, MODELS)}; there are {known}")
    model = MODELS[name]
    schema = model.model_json_schema(by_alias=model is not Settings, schema_generator=_ForEditors)
    if model is not Settings:
        schema["properties"]["$schema"] = {"type": "string"}
    return {"$schema": _ForEditors.schema_dialect, "title": f"UES {name}", **schema}
