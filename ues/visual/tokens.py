"""Design tokens of a style sheet, and the compact evidence that a model is shown of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tinycss2

from ues.errors import InputError
from ues.files import MEGABYTE, read_bytes
from ues.visual.box import plain

MAX_CSS_BYTES = 16 * MEGABYTE
MAX_SPACING_PX = 128
MAX_SUMMARY_VALUE_CHARS = 200
# How many of each kind are kept as tokens, and how many in the summary.
_LIMITS = {
    "colors": (128, 24),
    "spacingCandidates": (32, 20),
    "radii": (64, 16),
    "fontSizes": (64, 16),
    "shadows": (64, 12),
}
_SUMMARY_VARIABLES = 40
_COLOUR_FUNCTIONS = {"rgb", "rgba", "hsl", "hsla", "hwb", "lab", "lch", "oklab", "oklch", "color"}
_HEX_DIGITS = frozenset("0123456789abcdef")
_ROOT_SELECTORS = {":root", "html", ":host", "body"}


@dataclass(frozen=True)
class TokenReport:
    tokens: dict[str, Any]
    evidence: dict[str, Any]
    """A short summary for a model."""


@dataclass
class DesignTokens:
    variables: dict[str, str] = field(default_factory=dict)
    uses: dict[str, Counter[Any]] = field(
        default_factory=lambda: {kind: Counter() for kind in _LIMITS}
    )
    _ranks: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls, file: Path) -> "DesignTokens":
        source = read_bytes(file, limit=MAX_CSS_BYTES)
        rules, _ = tinycss2.parse_stylesheet_bytes(source, skip_comments=True)
        tokens = cls()
        try:
            declarations = list(_declarations(rules, rank=0, conditional=False))
            for declaration, rank in declarations:
                tokens._add(declaration, rank)
        except RecursionError as error:
            raise InputError(file, "is nested too deeply") from error
        fault = next((rule for rule in rules if rule.type == "error"), None)
        if fault and not declarations:
            raise InputError(file, f"is not CSS: {fault.message}", line=fault.source_line)
        return tokens

    def report(self) -> TokenReport:
        stats = {
            "variableCount": len(self.variables),
            "colorCount": len(self.uses["colors"]),
            "lengthCount": len(self.uses["spacingCandidates"]),
        }
        lists = {kind: self._most_used(kind, limits[0]) for kind, limits in _LIMITS.items()}
        brief = {kind: self._most_used(kind, limits[1]) for kind, limits in _LIMITS.items()}
        pairs = [
            [name, value[:MAX_SUMMARY_VALUE_CHARS]]
            for name, value in list(self.variables.items())[:_SUMMARY_VARIABLES]
        ]
        return TokenReport(
            tokens={"schemaVersion": 1, "variables": self.variables, **lists, "stats": stats},
            evidence={"schemaVersion": 1, "summary": {"variables": pairs, **brief}, "stats": stats},
        )

    def _most_used(self, kind: str, limit: int) -> list[Any]:
        """In the order of first use; past the limit, the rarest are left out."""
        kept = dict(self.uses[kind].most_common(limit))
        values = [value for value in self.uses[kind] if value in kept]
        return sorted(values) if kind == "spacingCandidates" else values

    def _add(self, declaration: Any, rank: int) -> None:
        name: str = declaration.lower_name
        if name.startswith("--"):
            # The page's own value wins over that of a theme, a component or a media query.
            if rank >= self._ranks.get(declaration.name, 0):
                self._ranks[declaration.name] = rank
                self.variables[declaration.name] = _written(declaration.value)
        elif (kind := _kind_of(name)) and (value := _written(declaration.value)) != "none":
            self.uses[kind][value] += 1
        self._add_values(declaration.value)

    def _add_values(self, values: list[Any]) -> None:
        for token in values:
            if token.type == "hash":
                digits = token.value.lower()
                if len(digits) in (3, 4, 6, 8) and _HEX_DIGITS.issuperset(digits):
                    self.uses["colors"][f"#{digits}"] += 1
            elif token.type == "dimension":
                if token.lower_unit == "px" and 0 <= token.value <= MAX_SPACING_PX:
                    self.uses["spacingCandidates"][plain(token.value)] += 1
            elif token.type == "function" and token.lower_name in _COLOUR_FUNCTIONS:
                self.uses["colors"][_written([token], lower=True)] += 1
            elif token.type == "function":
                self._add_values(token.arguments)
            elif token.type == "() block":
                self._add_values(token.content)


def _declarations(nodes: list[Any], *, rank: int, conditional: bool) -> Iterator[tuple[Any, int]]:
    """Each declaration, ranked 1 if it is made for the whole page under no condition."""
    for node in nodes:
        if node.type == "declaration":
            yield node, rank
        elif node.type in ("qualified-rule", "at-rule") and node.content:
            inner = tinycss2.parse_blocks_contents(node.content, skip_whitespace=True)
            if node.type == "at-rule":
                at_root = node.lower_at_keyword == "theme"
                limited = conditional or node.lower_at_keyword not in ("layer", "theme")
            else:
                selectors = _written(node.prelude).split(",")
                at_root = not _ROOT_SELECTORS.isdisjoint(part.strip() for part in selectors)
                limited = conditional
            yield from _declarations(inner, rank=int(at_root and not limited), conditional=limited)


def _kind_of(name: str) -> str | None:
    if name.startswith("border-") and name.endswith("-radius"):
        return "radii"
    return {"font-size": "fontSizes", "box-shadow": "shadows"}.get(name)


def _written(values: list[Any], *, lower: bool = False) -> str:
    text = " ".join(tinycss2.serialize(values).split())
    # The names of custom properties keep their case.
    return text.lower() if lower and "--" not in text else text
