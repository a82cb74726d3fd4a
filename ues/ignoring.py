"""Git's ignore rules, for patterns in the settings and for folders where git cannot be asked.

pathspec does not serve: it lets a file back in below an ignored folder, raises on lines that git
passes over, and tries patterns one by one, which takes longer than the rest of a search.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ues.files import MEGABYTE, read_bytes

_GLOB_PART = re.compile(r"(?<![^/])\*\*+(?:/|$)|\*|\?|\[[!^]?+\]?+[^\]]*\]|\\.|.")
_TRAILING_SPACES = re.compile(r"(?<!\\) +$")


@dataclass(frozen=True)
class _Pattern:
    ignores: bool
    anchored: bool
    regex: str


@dataclass(frozen=True)
class _Run:
    """Neighbouring lines of one file that all ignore, or all let back in."""

    folder: str
    ignores: bool
    by_name: re.Pattern[str]
    by_path: re.Pattern[str]


@dataclass(frozen=True)
class IgnoreRules:
    """The rules in force in `folder`, a path from the top that is empty or ends in a slash."""

    folder: str = ""
    runs: tuple[_Run, ...] = ()

    @classmethod
    def above(cls, root: Path) -> "IgnoreRules":
        """Those that reach `root` from the git repository that it is in, if any."""
        top = next((each for each in (root, *root.parents) if (each / ".git").exists()), None)
        if top is None:
            return cls()
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        rules = cls().reading((config / "git/ignore").resolve()).reading(top / ".git/info/exclude")
        for name in root.relative_to(top).parts:
            rules = rules.reading(top / rules.folder / ".gitignore")
            if rules.hides(f"{name}/"):
                return cls()  # an ignored folder that was asked for is a project of its own
            rules = rules.inside(name)
        return rules

    def reading(self, file: Path) -> "IgnoreRules":
        if os.path.islink(file) or not os.path.isfile(file):  # noqa: PTH113, PTH114 (never raise)
            return self
        text = read_bytes(file, limit=MEGABYTE).decode("utf-8-sig", "replace")
        return self.adding(text.splitlines())

    def adding(self, lines: Iterable[str]) -> "IgnoreRules":
        runs = list(self.runs)
        for ignores, run in groupby(_patterns(lines), lambda pattern: pattern.ignores):
            patterns = list(run)
            by_name, by_path = (
                re.compile("|".join(each.regex for each in patterns if each.anchored == anchored))
                for anchored in (False, True)
            )
            runs.append(_Run(self.folder, ignores, by_name, by_path))
        return IgnoreRules(self.folder, tuple(runs))

    def inside(self, name: str) -> "IgnoreRules":
        return IgnoreRules(f"{self.folder}{name}/", self.runs)

    def hides(self, name: str) -> bool:
        """The name of a folder ends in a slash."""
        for run in reversed(self.runs):
            if run.by_name.fullmatch(name) or run.by_path.fullmatch(
                self.folder + name, len(run.folder)
            ):
                return run.ignores
        return False

    def hides_path(self, path: str) -> bool:
        """Whether it hides the last name of a POSIX path, or a folder on the way there."""
        *folders, name = path.split("/")
        rules = self
        for folder in folders:
            if rules.hides(f"{folder}/"):
                return True
            rules = rules.inside(folder)
        return bool(name) and rules.hides(name)


def _patterns(lines: Iterable[str]) -> Iterator[_Pattern]:
    for line in lines:
        glob = _TRAILING_SPACES.sub("", line).removeprefix("!")
        if line.startswith("#") or not glob.strip("/"):
            continue
        body = glob.removesuffix("/")
        regex = "".join(map(_translate, _GLOB_PART.findall(body.removeprefix("/"))))
        ending = "/" if glob.endswith("/") else "/?"
        yield _Pattern(not line.startswith("!"), "/" in body, f"{regex}(?<=[^/]){ending}")


def _translate(part: str) -> str:
    if part.startswith("**"):
        return "(?:[^/]+/)*" if part.endswith("/") else ".+"
    if part == "*":
        return "[^/]*"
    if part == "?":
        return "[^/]"
    if part == "[":
        return "(?!)"  # never closed, and git then matches nothing
    if part.startswith("["):
        negated = part[1] in "!^"
        members = re.findall(r"(.)(?:-(.))?", part[1 + negated : -1])
        spans = "".join(f"{re.escape(low)}-{re.escape(max(low, high))}" for low, high in members)
        return f"[^/{spans}]" if negated else f"[{spans}]"
    return re.escape(part[-1])
