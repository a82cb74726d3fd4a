"""The files that an executor may write."""

import re
from collections.abc import Iterable

from ues.workflow.paths import normalised
from ues.workflow.plan import Task

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\*\*/|\*\*|\{[^{}]*\}|.", re.DOTALL)
_SETTINGS = "ues.toml"


class Scope:
    """Each path is a file, a folder with all that it holds, or a pattern."""

    def __init__(
        self, declared: Iterable[str], never: Iterable[str] = (), always: Iterable[str] = ()
    ) -> None:
        declared = list(map(normalised, declared))
        self._allowed = _matcher(declared)
        self._never = _matcher([*map(normalised, never), *({_SETTINGS} - set(declared))])
        self._always = set(always)

    @classmethod
    def of(cls, task: Task, never: Iterable[str] = ()) -> "Scope":
        return cls(cls.declared_by(task), (*never, *yardsticks(task)))

    @staticmethod
    def declared_by(task: Task) -> tuple[str, ...]:
        """A task that declares nothing runs alone, and may write anything."""
        return task.files.written or (() if task.files.read else (".",))

    def __contains__(self, path: str) -> bool:
        is_allowed = self._allowed.fullmatch(path) and not self._never.fullmatch(path)
        return bool(is_allowed) or path in self._always


def yardsticks(task: Task) -> tuple[str, ...]:
    """What the task's looks are judged by."""
    visual = task.visual_check
    return tuple(filter(None, (visual.spec, visual.baseline, visual.reference))) if visual else ()


def named_files(task: Task) -> list[str]:
    """These count as part of the workspace even if git ignores them."""
    return [normalised(path) for path in (*task.files.written, *task.files.read)]


def _matcher(paths: list[str]) -> re.Pattern[str]:
    choices = "|".join(".*" if path == "." else _pattern(path) for path in dict.fromkeys(paths))
    return re.compile(f"(?:{choices or '(?!)'})(?:/.*)?", re.DOTALL)


def _pattern(path: str) -> str:
    def translated(token: str) -> str:
        if len(token) > 1 and token.startswith("{"):
            return f"(?:{'|'.join(map(_pattern, token[1:-1].split(',')))})"
        return _WILDCARDS.get(token) or re.escape(token)

    return "".join(map(translated, _TOKEN.findall(path)))
