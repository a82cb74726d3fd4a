"""The paths that a task declares: their normal form, and which files they cover."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable
from itertools import takewhile
from pathlib import PureWindowsPath

PathParts = tuple[str, ...]
"""The parts of a path from the repository's root; the root itself has none."""

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"\*\*/|\*\*|\{[^{}]*\}|.", re.DOTALL)
_SETTINGS = "ues.toml"


def normalised(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/"))


def leaves_repository(path: str) -> bool:
    clean = normalised(path)
    return bool(PureWindowsPath(clean).anchor) or clean.partition("/")[0] in ("..", "~")


def is_pattern(path: str) -> bool:
    return not set(path).isdisjoint("*?{")


def path_parts(path: str) -> PathParts:
    """Split a path for conflict tests. Letter case is ignored, and a pattern means its folder."""
    parts = unicodedata.normalize("NFC", normalised(path)).casefold().split("/")
    return tuple(takewhile(lambda part: part != "." and not is_pattern(part), parts))


class Scope:
    """The files that may be written. Each path is a file, a folder or a pattern."""

    def __init__(
        self, declared: Iterable[str], protected: Iterable[str] = (), always: Iterable[str] = ()
    ) -> None:
        declared = list(map(normalised, declared))
        self._allowed = _matcher(declared)
        self._protected = _matcher([*map(normalised, protected), *({_SETTINGS} - set(declared))])
        self._always = set(always)

    def __contains__(self, path: str) -> bool:
        is_allowed = self._allowed.fullmatch(path) and not self._protected.fullmatch(path)
        return bool(is_allowed) or path in self._always


def _matcher(paths: list[str]) -> re.Pattern[str]:
    choices = "|".join(".*" if path == "." else _pattern(path) for path in dict.fromkeys(paths))
    return re.compile(f"(?:{choices or '(?!)'})(?:/.*)?", re.DOTALL)


def _pattern(path: str) -> str:
    def translated(token: str) -> str:
        if len(token) > 1 and token.startswith("{"):
            return f"(?:{'|'.join(map(_pattern, token[1:-1].split(',')))})"
        return _WILDCARDS.get(token) or re.escape(token)

    return "".join(map(translated, _TOKEN.findall(path)))
