"""The report as Markdown, short enough for a comment on a pull request."""

import re
from typing import Any

from ues.evals.report.content import Report
from ues.evals.report.visual_failure import plain_message
from ues.evals.report.wording import MAX_TEXT_CHARS, templates
from ues.redaction import Redactor
from ues.text import cut_end

MAX_CHARS = 60_000
"""GitHub takes 65,536 in a comment."""
MAX_LINE_CHARS = 400
MAX_BLOCK_CHARS = 1200
# Inline markup, what starts a link, and what starts a block.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]|:(?=//)|(?<=www)\.|^[-+=/]|(?<=\d)[.)](?= )", re.I)
# GitHub and GitLab find mentions and references after they undo escapes, so these are broken up.
_REFERENCE = re.compile(r"[@#!]|%(?=\S)")
_WORD_JOINER = "&#8288;"
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


class _Escaped(str):
    """Markdown that is already safe."""


def to_markdown(report: Report) -> str:
    redact = Redactor(limit=MAX_TEXT_CHARS)

    def finalize(value: Any) -> str:
        return value if isinstance(value, _Escaped) else escaped_line(redact(str(value)))

    def block(text: str) -> _Escaped:
        text = _cut(redact(text), MAX_BLOCK_CHARS)
        fence = "`" * (1 + max([2, *map(len, re.findall("`+", text))]))
        return _Escaped(f"{fence}text\n{text}\n{fence}")

    environment = templates(finalize, autoescape=False)
    environment.filters |= {"block": block, "plain_message": plain_message}
    template = environment.get_template("report.md")
    for most in (20, 5, 1):
        if len(text := template.render(report=report, most=most)) <= MAX_CHARS:
            break
    return text


def escaped_line(text: str) -> str:
    """Users' text as one line of Markdown that links to nothing and mentions nobody."""
    line = _MARKUP.sub(r"\\\g<0>", _cut(" ".join(text.split()), MAX_LINE_CHARS))
    return _REFERENCE.sub(rf"\g<0>{_WORD_JOINER}", line)


def _cut(text: str, limit: int) -> str:
    return cut_end(_CONTROLS.sub(" ", text), limit)
