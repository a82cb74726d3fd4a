"""Registers the built-in metrics and case formats. A format's reader is imported on first use."""

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from ues.errors import InputError
from ues.plugins import hookimpl

if TYPE_CHECKING:
    from ues.evals.case import Case, CaseFile, CaseFormat
    from ues.evals.metrics import Metric


@hookimpl
def ues_metrics() -> dict[str, "Metric"]:
    from ues.evals.metrics import BUILT_IN_METRICS, SCORE

    return {**BUILT_IN_METRICS, SCORE.name: SCORE}


@hookimpl
def ues_case_formats() -> dict[str, "CaseFormat"]:
    from ues.evals.case import CaseFormat

    def listed_under(key: str, module: str) -> CaseFormat:
        return CaseFormat(
            matches=lambda file: key in file.data and not _is_other_kind(file, key),
            read=_reader_in(module),
            is_certain=lambda file: "id" in file.keys_under(key),
        )

    return {
        "triggers": CaseFormat(
            matches=None,
            read=lambda file: file.skill_cases.read(file.path),
            suffixes=(".json", ".json5", ".yaml", ".yml", ".jsonl", ".ndjson", ".csv", ".tsv"),
        ),
        "visual": listed_under("visual", "ues.evals.visual_cases"),
        "contracts": listed_under("tasks", "ues.evals.contracts"),
        "pages": listed_under("pages", "ues.evals.browser_cases"),
        "episodes": listed_under("episodes", "ues.evals.episodes"),
        "live": CaseFormat(
            matches=holds_live_tasks,
            read=_read_live_tasks,
            # Without an agent, another tool's tasks are only counted.
            is_certain=lambda file: bool(file.planner) or "grader" in file.keys_under("tasks"),
        ),
        # Without an agent, these are read as trigger cases.
        "plugin-eval": CaseFormat(
            matches=_is_plugin_eval,
            read=lambda file: import_module("ues.evals.live.plugin_eval.cases").read_cases(file),
            suffixes=("prompt.md", "case.yaml"),
        ),
        "harbor": CaseFormat(
            matches=_is_harbor_task,
            read=lambda file: import_module("ues.evals.live.harbor.trial").read_cases(file),
            suffixes=("task.toml",),
            is_certain=lambda file: bool(file.planner),
            owns_folder=True,
        ),
    }


def holds_live_tasks(file: "CaseFile") -> bool:
    """Contracts are listed under `tasks` too, and trigger cases under `evals`."""
    tasks, evals = file.keys_under("tasks"), file.keys_under("evals")
    if tasks & {"prompt", "grader", "fixture", "plan"}:
        return not _holds_trigger_cases(file, "tasks")
    return "prompt" in evals and not _holds_trigger_cases(file, "evals")


def _is_plugin_eval(file: "CaseFile") -> bool:
    from ues.evals.triggers.plugin_evals import CASE_FILE, PROMPT_FILE, is_case

    if not file.planner or file.path.name not in (PROMPT_FILE, CASE_FILE):
        return False
    is_ours = file.path.name == CASE_FILE and file.data.keys() & {"tasks", "cases"}
    return not is_ours and (is_case(file.path) or is_case(file.path.with_name(PROMPT_FILE)))


def _is_harbor_task(file: "CaseFile") -> bool:
    beside = (file.path.with_name(name) for name in ("instruction.md", "environment", "steps"))
    return file.path.name == "task.toml" and any(path.exists() for path in beside)


def _is_other_kind(file: "CaseFile", key: str) -> bool:
    is_plan = "goal" in file.data and "verification" in file.keys_under(key)
    return is_plan or _holds_trigger_cases(file, key)


def _holds_trigger_cases(file: "CaseFile", key: str) -> bool:
    from ues.evals.triggers.vocabulary import meaning

    keys = file.keys_under(key)
    return not keys & {"grader", "graders", "check"} and any(meaning(k).is_sure for k in keys)


def _read_live_tasks(file: "CaseFile") -> Iterable["Case"]:
    if file.planner is None:
        raise InputError(file.path, "holds live tasks: name --ues-agent and --ues-model")
    return file.planner.read(file.document)


def _reader_in(module: str) -> Callable[["CaseFile"], Iterable["Case"]]:
    return lambda file: import_module(module).read_cases(file.document, file.options)
