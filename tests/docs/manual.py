"""The pages of the manual, as blocks of code, commands and links.

A fence may carry the fields of `Block` as marks, which GitHub does not show: ```sh needs="ssh".
"""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    title: str = ""
    """The file that a reader saves it as."""
    needs: str = ""
    """What keeps a test from running it, such as a real model."""
    fails: str = ""
    """Why one of its commands exits 1."""
    prints: str = ""
    """The `text` block right after it."""

    def commands(self):
        """Each command, with the lines of output that the page shows for it."""
        if self.language == "python":
            return [(shlex.join(["python", "-c", self.text]), self.prints.splitlines())]
        lines = [line for line in self.text.replace("\\\n", "").splitlines() if line.strip()]
        if self.language == "sh":
            return [(line, []) for line in lines if not line.startswith("#")]
        commands = []
        for line in lines if self.language == "console" else ():
            if line.startswith("$ "):
                commands.append((line.removeprefix("$ "), []))
            else:
                commands[-1][1].append(line)
        return commands


@dataclass(frozen=True)
class Page:
    file: Path

    @property
    def name(self):
        """With its folder, since a how-to and its reference may share a file name."""
        return self.file.name if self.file.parent == ROOT else "/".join(self.file.parts[-2:])

    @cached_property
    def tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.file.read_text("utf-8"))

    @property
    def blocks(self):
        for token, following in zip_longest(self.tokens, self.tokens[1:]):
            if token.type == "fence":
                language, *marks = shlex.split(token.info)
                prints = following.content if following and following.info == "text" else ""
                fields = dict(mark.split("=", 1) for mark in marks)
                yield Block(language, token.content, prints=prints, **fields)

    def inline(self, *types):
        return [
            each for token in self.tokens for each in token.children or () if each.type in types
        ]

    @property
    def anchors(self):
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        headings = (text.content for mark, text in pairs if mark.type == "heading_open")
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


PAGES = [Page(file) for file in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))]
