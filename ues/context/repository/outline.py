"""A file as sections: whole small definitions, and runs of statements within large ones."""

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from itertools import accumulate, pairwise

from tree_sitter import Language, Node, Parser, Point, Tree

SECTION_CHARACTERS = 450
_LARGEST_PARSED = 400_000
_DEEPEST = 60
_BLOCK_BYTES = 4096
_MOST_READS_OF_A_BLOCK = 50

_GRAMMARS = {
    suffix: grammar
    for suffixes, grammar in (
        (("py", "pyi"), ("python", "language")),
        (("js", "jsx", "mjs", "cjs"), ("javascript", "language")),
        (("ts", "mts", "cts"), ("typescript", "language_typescript")),
        (("tsx",), ("typescript", "language_tsx")),
        (("go",), ("go", "language")),
        (("rs",), ("rust", "language")),
        (("java",), ("java", "language")),
    )
    for suffix in suffixes
}
_DEFINITION = re.compile(
    r"(?:(?:generator_)?function|method|constructor|(?:abstract_)?class|interface|enum|record|struct"
    r"|trait|impl|mod|macro|union|type|type_alias|annotation_type)_(?:definition|declaration|item)"
)
_WRAPPERS = {"decorated_definition", "export_statement"}
_PREAMBLES = {"comment", "line_comment", "block_comment", "attribute_item", "decorator"}
_BINDINGS = {"lexical_declaration", "variable_declaration", "expression_statement"}
_FUNCTIONS = {"arrow_function", "function_expression", "class"}
_TEST_CALLS = {"it", "test", "describe"}
_HEADING = re.compile(r"#{1,6} +(.+)")


@dataclass(frozen=True)
class Definition:
    """A function, class or heading. Lines count from 0, and `end` is the first one after it."""

    names: tuple[str, ...]
    """Those of the definitions around it, then its own."""
    start: int
    end: int


@dataclass(frozen=True)
class Section:
    start: int
    end: int
    owner: Definition | None


@dataclass
class _Structure:
    definitions: list[Definition] = field(default_factory=list)
    """Outer ones come before those within them."""
    breaks: set[int] = field(default_factory=set)
    """Lines on which a section may start."""


def split_lines(text: str) -> list[str]:
    """Lines with their endings. As in git and editors, a form feed ends none."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def outline(path: str, lines: list[str]) -> list[Section]:
    """Sections in order, which together hold every line once."""
    suffix = path.rpartition(".")[2].lower()
    offsets = [0, *accumulate(map(len, lines))]
    source = "".join(lines).encode()
    structure = _Structure()
    if suffix in _GRAMMARS and (tree := _parse(source, suffix)):
        _visit(tree.root_node, source, (), structure, 0)
    else:
        _scan_text(lines, structure, headings=suffix in {"md", "mdx", "markdown"})
    owners: list[Definition | None] = [None] * len(lines)
    for definition in structure.definitions:
        end = min(definition.end, len(lines))
        while end < len(lines) and lines[end].isspace():
            end += 1
        owners[definition.start : end] = [definition] * (end - definition.start)
    changes = [line for line in range(1, len(lines)) if owners[line] is not owners[line - 1]]
    breaks = sorted(structure.breaks)
    return [
        Section(start, end, owners[first])
        for first, last in pairwise([0, *changes, len(lines)])
        for start, end in pairwise([*_starts(first, last, breaks, offsets), last])
        if start < end
    ]


def _starts(first: int, last: int, breaks: list[int], offsets: list[int]) -> list[int]:
    """Halve a stretch of lines at the break nearest its middle, until each part is small."""
    size = offsets[last] - offsets[first]
    if size <= SECTION_CHARACTERS or last - first < 2:
        return [first]
    middle = min(max(bisect_left(offsets, offsets[first] + size // 2), first + 1), last - 1)
    place = bisect_left(breaks, middle)
    margin = size // 8
    near = [
        line
        for line in breaks[max(place - 1, 0) : place + 1]
        if offsets[first] + margin < offsets[min(line, last)] < offsets[last] - margin
    ]
    if not near and size <= 2 * SECTION_CHARACTERS:
        return [first]
    cut = min(near, key=lambda line: abs(line - middle), default=middle)
    return _starts(first, cut, breaks, offsets) + _starts(cut, last, breaks, offsets)


@cache
def _language(suffix: str) -> Language:
    package, function = _GRAMMARS[suffix]
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


def _parse(source: bytes, suffix: str) -> Tree | None:
    """None if it takes too long. Counting reads, unlike a timer, gives the same on any machine."""
    if len(source) > _LARGEST_PARSED:
        return None
    reads_left = _MOST_READS_OF_A_BLOCK * (len(source) // _BLOCK_BYTES + 10)

    def read(offset: int, _: Point) -> bytes:
        # Each comment that is never closed sends the lexer to the end of the file and back.
        nonlocal reads_left
        reads_left -= 1
        return source[offset : offset + _BLOCK_BYTES] if reads_left > 0 else b""

    tree = Parser(_language(suffix)).parse(read)
    return tree if reads_left > 0 else None


def _visit(
    parent: Node, source: bytes, names: tuple[str, ...], structure: _Structure, depth: int
) -> None:
    preamble = None
    previous_end = -1
    for node in parent.named_children:
        first, last = node.start_point[0], node.end_point[0]
        start = first if preamble is None else preamble
        if node.type in _PREAMBLES:
            preamble = start if first > previous_end else preamble
            continue
        preamble, previous_end = None, last
        structure.breaks.add(start)
        if node.type in _WRAPPERS and node.named_child_count:
            node = node.named_children[-1]
        if name := _defined_name(node, source):
            structure.definitions.append(Definition((*names, name), start, last + 1))
            structure.breaks.add(first)
        if node.end_byte - node.start_byte > SECTION_CHARACTERS and depth < _DEEPEST:
            _visit(node, source, (*names, name) if name else names, structure, depth + 1)


def _defined_name(node: Node, source: bytes) -> str:
    if _DEFINITION.fullmatch(node.type):
        # Go names a type one level down, and Rust's `impl` has only the type that it is for.
        holder = (
            node.named_children[0]
            if node.type == "type_declaration" and node.named_children
            else node
        )
        return _text(
            holder.child_by_field_name("name") or holder.child_by_field_name("type"), source
        )
    if node.type in _BINDINGS and node.named_child_count:
        node = node.named_children[0]
    if node.type == "call_expression":
        callee, arguments = map(node.child_by_field_name, ("function", "arguments"))
        if arguments and arguments.named_child_count > 1 and _text(callee, source) in _TEST_CALLS:
            return _text(arguments.named_children[0], source).strip("'\"`")
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if value and value.type in _FUNCTIONS:
        return _text(node.named_children[0], source).rpartition(".")[2]
    return ""


def _text(node: Node | None, source: bytes) -> str:
    """Without type parameters, on one line."""
    text = source[node.start_byte : node.end_byte][:400].decode(errors="ignore") if node else ""
    return " ".join(text.partition("<")[0].split())[:80]


def _scan_text(lines: list[str], structure: _Structure, *, headings: bool) -> None:
    """Paragraphs, under their Markdown headings."""
    titles = []
    fenced = False
    for number, line in enumerate(lines):
        if number and lines[number - 1].isspace() and not line.isspace():
            structure.breaks.add(number)
        fenced ^= line.startswith("```")
        if headings and not fenced and (heading := _HEADING.match(line)):
            titles.append((number, heading[1].strip()[:80]))
    for (start, title), (end, _) in pairwise([*titles, (len(lines), "")]):
        structure.definitions.append(Definition((title,), start, end))
