"""How both formats word names and figures."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ues.errors import counted
from ues.evals.report.content import STANDINGS
from ues.evals.triggers.figures import fires_text, percent, precision_text

MAX_TEXT_CHARS = 20_000


def templates(finalize: Callable[[Any], Any], *, autoescape: bool) -> Environment:
    """Whatever a template prints goes through `finalize`, so that no text can be forgotten."""
    environment = Environment(
        loader=PackageLoader("ues.evals.report"),
        autoescape=autoescape,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "counted": counted,
        "figure": figure,
        "percent": percent,
        "precision_text": precision_text,
        "fires_text": fires_text,
        "spaced": spaced,
        "whole": lambda value: "not measured" if value is None else f"{value:,.0f}",
    }
    environment.globals["STANDINGS"] = STANDINGS
    return environment


def figure(value: float | None) -> str:
    """With enough digits to tell a small cost from none."""
    if value is None:
        return "not measured"
    if value > 1:
        return format(value, ",.0f" if value >= 100 else ".4g")
    return format(value, ".2g" if 0 < value < 0.01 else ".3f")


@cache
def spaced(name: str) -> str:
    """`totalTokens` as `total tokens`. Any other text stays as redaction knows it."""
    is_name = re.fullmatch(r"[a-z]+([A-Z][a-z]+)+", name)
    return re.sub("([A-Z])", r" \1", name).lower() if is_name else name
