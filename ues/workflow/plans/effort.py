"""What kind of work a task is, and a rough cost of doing it."""

import re
from typing import Literal

from ues.routing.task_policy import TaskPolicy, task_policy
from ues.workflow.plans.paths import path_parts
from ues.workflow.plans.plan import Task

Kind = Literal["deterministic", "vision", "llm"]

MAX_COST = 12

_CHECK = r"(?:tests?|test suites?|pytest|lint(?:ers?|ing)?|type[- ]?check(?:s|er|ing)?|mypy|tsc)"
_RUNS_A_CHECK = re.compile(
    rf"""^\W*(?:
        (?:re-?)?(?:run|execute)\b.*\b(?:{_CHECK}|format(?:ters?|ting)?|compiler?|build)\b
      | (?:lint|type[- ]?check)\b
      | (?:format|compile)\W*$
      | (?:format|compile)\s+(?:(?:the|all|and)\s+)*(?:code|sources?|files|project|repo|lint)\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_NEEDS_JUDGMENT = re.compile(
    r"\b(?:add|creat|debug|design|fix|implement|investigat|migrat|refactor|repair|review|updat"
    r"|writ)(?:e|es|s|ing)?\b"
    r"|(?:^|\b(?:and|then) )(?:change|configure|delete|edit|enable|modify|remove|rename|replace)\b",
    re.IGNORECASE,
)
_MENTIONS_VISUALS = re.compile(
    r"\b(?:visual(?:ly)?|screenshots?|pixels?|figma|layouts?)\b", re.IGNORECASE
)


def kind_of(task: Task) -> Kind:
    if task.deterministic or (task.deterministic is None and _only_runs_a_check(task)):
        return "deterministic"
    return "vision" if task.visual_check or _MENTIONS_VISUALS.search(task.wording) else "llm"


def _only_runs_a_check(task: Task) -> bool:
    """Acceptance is not read: nearly every task that needs an agent also asks that tests pass."""
    if task.files.written:
        return False
    texts = (task.title, task.summary)
    return any(map(_RUNS_A_CHECK.search, texts)) and not any(map(_NEEDS_JUDGMENT.search, texts))


def policy_of(task: Task) -> TaskPolicy:
    return task_policy(task.wording, risk=task.risk, changed_files=len(task.files.written))


def cost_of(task: Task, kind: Kind) -> int:
    if kind == "deterministic":
        return 1
    files = len(set(map(path_parts, task.files.written)))
    checks = min(3, len(task.acceptance)) + min(2, len(task.verification))
    return min(MAX_COST, 2 + files + checks + (3 if task.risk in ("high", "critical") else 0))
