"""A comparison as text, JSON, CSV, Markdown or HTML."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic.alias_generators import to_camel
from tabulate import tabulate

from ues.errors import counted
from ues.evals.comparing import wording
from ues.evals.comparing.comparison import Arm, Comparison, Difference
from ues.evals.comparing.plot import plot_of
from ues.evals.comparing.wording import MOST_MOVED, SYNTHETIC, Table
from ues.outputs import OutputKind
from ues.redaction import Redactor

SUFFIXES = {
    ".txt": "text",
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
}
_OPENING = re.compile(
    rb'(?:## )?UES comparison\r?\n|name,file,mode,conditions,|\{[^{]*"kind": "ues-comparison"'
    rb"|<!doctype html>.{,2000}<title>UES comparison</title>",
    re.DOTALL,
)
_CSV_DIFFERENCE = ("base", "answer", "design", "change", "lower_bound", "upper_bound")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _is_comparison(_: Path, content: bytes) -> bool:
    return bool(_OPENING.match(content))


COMPARISON = OutputKind("comparison", tuple(SUFFIXES), _is_comparison)


def render(comparison: Comparison, name: str) -> str:
    """`name` is one of the values of `SUFFIXES`."""
    masked = Comparison.model_validate(Redactor().data(comparison.model_dump()))
    return _FORMATS[name](masked)


def _to_json(comparison: Comparison) -> str:
    return comparison.model_dump_json(indent=2) + "\n"


def _to_text(comparison: Comparison) -> str:
    return "\n\n".join(["UES comparison", *_blocks(comparison, _one_line, "simple")]) + "\n"


def _to_markdown(comparison: Comparison) -> str:
    from ues.evals.report.markdown import escaped_line

    return "\n\n".join(["## UES comparison", *_blocks(comparison, escaped_line, "pipe")]) + "\n"


def _blocks(comparison: Comparison, escape: Callable[[str], str], style: str) -> Iterator[str]:
    def table(content: Table) -> str:
        header, *rows = ([*map(escape, row)] for row in (content.header, *content.rows))
        alignment = ["left"] + ["right"] * (len(header) - 1)
        return tabulate(rows, header, style, disable_numparse=True, colalign=alignment)

    if comparison.synthetic:
        yield SYNTHETIC
    yield table(wording.arms_table(comparison))
    for each in comparison.differences:
        yield escape(
            f"{each.arm} against {each.base}: {each.answer.upper()}, {wording.interval(each)}"
        )
        if each.moved:
            yield table(wording.moved_table(each))
        if (more := len(each.moved) - MOST_MOVED) > 0:
            yield f"{counted(more, 'more task')} moved; the JSON and the HTML list all."
    facts = [f"{arm.name}: {arm.conditions}" for arm in comparison.arms]
    notes = [*facts, *comparison.notes, wording.legend(comparison)]
    yield "\n".join(f"- {escape(note)}" for note in notes)


def _one_line(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def _to_csv(comparison: Comparison) -> str:
    """A row for each arm, and one more for each further base that it is compared with."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(to_camel, [*Arm.model_fields, *_CSV_DIFFERENCE, "measure", "synthetic"]))
    for arm in comparison.arms:
        own: list[Difference | None] = [d for d in comparison.differences if d.arm == arm.name]
        for difference in own or [None]:
            cells = [value for _, value in arm]
            cells += [difference and getattr(difference, name) for name in _CSV_DIFFERENCE]
            writer.writerow(map(_cell, [*cells, comparison.measure, comparison.synthetic]))
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = _one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _to_html(comparison: Comparison) -> str:
    from ues.evals.report.html import static_page

    bounds = (b for each in comparison.differences for b in (each.lower_bound, each.upper_bound))
    reach = 1.15 * max(2 * comparison.tolerance, 0.05, *(abs(bound or 0) for bound in bounds))
    return static_page(
        "comparison", comparison=comparison, plot=plot_of(comparison), wording=wording, reach=reach
    )


_FORMATS: dict[str, Callable[[Comparison], str]] = {
    "text": _to_text,
    "json": _to_json,
    "csv": _to_csv,
    "markdown": _to_markdown,
    "html": _to_html,
}
