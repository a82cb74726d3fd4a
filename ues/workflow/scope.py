"""The files that an executor may write."""

import re
from collections.abc import Iterable

from ues.workflow.paths import normalised
from ues.workflow.plan import Task

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\*\*/|\*\*|\{[^{}]*\}|.", re.DOTALL)
_SETTINGS = "ues.toml"


class Scope:
    """Each declared path is a file, a folder with all that it holds, or a pattern."""

    def __init__(self, declared: Iterable[str], never: Iterable[str] = ()) -> None:
        self.declared = tuple(dict.fromkeys(map(normalised, declared)))
        self._never = set(map(normalised, never)) | ({_SETTINGS} - set(self.declared))
        choices = "|".join(".*" if path == "." else _pattern(path) for path in self.declared)
        self._allowed = re.compile(f"(?:{choices or '(?!)'})(?:/.*)?", re.DOTALL)

    @classmethod
    def of(cls, task: Task, never: Iterable[str] = ()) -> "Scope":
        """A task that declares nothing runs alone, and may write anything."""
        written = task.files.written or (() if task.files.read else (".",))
        return cls(written, (*never, *yardsticks(task)))

    def __contains__(self, path: str) -> bool:
        return path not in self._never and bool(self._allowed.fullmatch(path))


def yardsticks(task: Task) -> tuple[str, ...]:
    """What the task's looks are judged by."""
    visual = task.visual
    return tuple(filter(None, (visual.spec, visual.baseline, visual.reference))) if visual else ()


def named_files(task: Task) -> list[str]:
    """These count as part of the workspace even if git ignores them."""
    return [normalised(path) for path in (*task.files.written, *task.files.read)]


def _pattern(path: str) -> str:
    def translated(token: str) -> str:
        if len(token) > 1 and token.startswith("{"):
            return f"(?:{'|'.join(map(_pattern, token[1:-1].split(',')))})"
        return _WILDCARDS.get(token) or re.escape(token)

    return "".join(map(translated, _TOKEN.findall(path)))
