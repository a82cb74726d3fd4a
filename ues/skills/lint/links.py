"""Links from a SKILL.md to files. A Markdown parser would take longer than all the rest of lint."""

# ruff: noqa: PTH208 - links are many, and a Path for each step of each is slow

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from ues.skills.frontmatter import Frontmatter
from ues.skills.lint.rules import Problem

_TARGET = r"(<[^<>\n]{1,500}>|(?:[^\s()]{1,500}+|\([^\s()]{0,100}\)){1,5})"
_TITLE = r"""(?:[ \t]+(?:"[^"\n]{0,500}"|'[^'\n]{0,500}'))?[ \t]*"""
_LINK = re.compile(rf"\](?:\([ \t]*{_TARGET}{_TITLE}\)|:[ \t]+{_TARGET}{_TITLE}$)", re.MULTILINE)
_DEFINITION_LABEL = re.compile(r" {0,3}\[[^\]^][^\]]*")
# A URL, a slash command such as /minutes, a path in the home folder, or a placeholder.
_NOT_A_FILE = re.compile(r"[\w+.-]++:|//|/[\w-]+(?::|$)|~|[^{}$<>*]*+.|\.\.\.$")
_LIST_ITEM = re.compile(r"\s|[-*+] |\d+[.)] ")
_BEFORE_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+\.) +)?")
_FENCES = {mark: re.compile(f"({mark * 3}+)(.*)") for mark in "`~"}
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")
_NEARBY_CHARS = 2000


class LinkChecker:
    def __init__(self) -> None:
        self._listings: dict[str, dict[str, list[str]]] = {}

    def check(self, frontmatter: Frontmatter, bases: Sequence[Path]) -> Iterator[Problem]:
        """`bases` are the skill's folder, then the roots that a path may also start at."""
        text = frontmatter.body
        settled: set[str] = set()
        blocks: list[int] | None = None
        line, counted_to = frontmatter.head.count("\n") + 1, 0
        for link in _LINK.finditer(text):
            typed = link[1] or link[2]
            if typed in settled or typed.startswith(("https://", "#")):
                continue
            path = typed[1:-1] if typed[0] == "<" and "." in typed else typed
            path = unquote(path.partition("#")[0].partition("?")[0])
            path = path.removeprefix("{baseDir}/").removeprefix("${CLAUDE_SKILL_DIR}/")
            real = path if not path or _NOT_A_FILE.match(path) else self._find(path, bases)
            if real != path:
                blocks = _block_edges(text) if blocks is None else blocks
                if bisect_right(blocks, link.start()) % 2 or not _is_link(link):
                    continue
                line += text.count("\n", counted_to, link.start())
                counted_to = link.start()
                if real is None:
                    yield Problem("broken-link", line, f"the link to {path!r} leads nowhere")
                else:
                    message = f"the link says {path!r}; the file is {real!r}"
                    yield Problem(
                        "link-case", line, message, details={"typed": path, "spelt": real}
                    )
            settled.add(typed)

    def _find(self, path: str, bases: Sequence[Path]) -> str | None:
        """The path as the file system spells it."""
        for base in bases:
            if spelling := self._spelling(str(base), path):
                return spelling
        return None

    def _spelling(self, folder: str, path: str) -> str | None:
        steps = []
        for step in path.split("/"):
            if step == "..":
                folder = folder.rpartition(os.sep)[0]
            elif step not in ("", "."):
                names = self._listing(folder).get(step.lower())
                if not names:
                    return None
                step = step if step in names else names[0]
                folder = f"{folder}{os.sep}{step}"
            steps.append(step)
        return "/".join(steps)

    def _listing(self, folder: str) -> dict[str, list[str]]:
        if folder not in self._listings:
            names = self._listings[folder] = {}
            try:
                for name in sorted(os.listdir(folder + os.sep)):
                    names.setdefault(name.lower(), []).append(name)
            except (OSError, ValueError):
                pass  # a file, or a folder that no host could enter either
        return self._listings[folder]


def _block_edges(text: str) -> list[int]:
    """Where fenced code starts and ends, in turn."""
    edges, opening = [], ""
    # A pattern that starts with fixed text is searched for far faster than one for either fence.
    fences = [
        found for mark, each in _FENCES.items() if mark in text for found in each.finditer(text)
    ]
    for fence in sorted(fences, key=re.Match.start):
        start = fence.start()
        if not _BEFORE_FENCE.fullmatch(text, text.rfind("\n", 0, start) + 1, start):
            continue
        if not opening and "`" not in fence[2]:
            opening = fence[1]
            edges.append(fence.start())
        elif opening and fence[1].startswith(opening) and not fence[2].strip():
            opening = ""
            edges.append(fence.end())
    return edges


def _is_link(link: re.Match[str]) -> bool:
    """It has its opening bracket, and is not in a code span, an indented block or a comment."""
    text, start = link.string, link.start()
    before = text[max(0, start - _NEARBY_CHARS) : start]
    if "!" in before and before.rfind("<!--") > before.rfind("-->"):
        return False
    earlier, _, paragraph = before.rpartition("\n\n")
    line = paragraph.rpartition("\n")[2]
    if link[2]:
        return bool(_DEFINITION_LABEL.fullmatch(line))
    is_indented = paragraph.startswith(("    ", "\t"))
    if "[" not in paragraph or (is_indented and not _LIST_ITEM.match(earlier.rpartition("\n")[2])):
        return False
    if "`" not in line:
        return True
    rest = text[start : start + _NEARBY_CHARS].partition("\n")[0]
    return not any(
        span.start() < len(line) < span.end() for span in _CODE_SPAN.finditer(line + rest)
    )
