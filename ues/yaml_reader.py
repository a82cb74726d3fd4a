"""PyYAML's C loader, held to limits and refusing what would silently lose data."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import yaml

from ues.errors import InputError

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
_MAX_OUTLINED_VALUES = 400_000
_AS_INDENT = bytes.maketrans(b"\t\0?:-", b" " * 5)
_DEEP_INDENT = b" " * 25
_TEXT, _LIST = "tag:yaml.org,2002:str", "tag:yaml.org,2002:seq"


class _Loader(yaml.CSafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and value[:1] not in self.yaml_implicit_resolvers:
            return _TEXT  # no number, boolean or null starts so
        return super().resolve(kind, value, implicit)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag == _TEXT and isinstance(node.value, str):
            return node.value  # most values, which the general way makes slow
        if node.tag == _LIST and isinstance(node, yaml.SequenceNode):
            return [self.construct_object(each, deep) for each in node.value]
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in keys:
                    problem = f"the key {key.value!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                keys.add(key.value)
        return super().construct_mapping(node, deep)


# All data can be written as JSON: dates and bytes stay as typed, and a set is a mapping.
_Loader.yaml_constructors = _Loader.yaml_constructors | {
    "tag:yaml.org,2002:timestamp": _Loader.construct_yaml_str,
    "tag:yaml.org,2002:binary": _Loader.construct_yaml_str,
    "tag:yaml.org,2002:set": _Loader.construct_yaml_map,
}


def parse_yaml(source: bytes | str, file: Path, *, first_line: int = 1) -> Any:
    try:
        check_limits(source)
        return yaml.load(source, _Loader)
    except yaml.MarkedYAMLError as error:
        line = first_line + error.problem_mark.line if error.problem_mark else None
        cause = " ".join(part for part in (error.context, error.problem) if part)
        raise InputError(file, f"not valid YAML: {cause}", line=line) from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(file, f"not valid YAML: {str(error).splitlines()[0]}") from error
    except (LookupError, TypeError) as error:  # how PyYAML fails on `!!bool maybe`
        raise InputError(file, "not valid YAML: a value does not suit its tag") from error


def check_limits(source: bytes | str) -> None:
    """Deep nesting crashes the C loader, and aliases of aliases grow without bound."""
    text = source.encode(errors="replace") if isinstance(source, str) else source
    brackets = text.count(b"[") + text.count(b"{")
    is_shallow = brackets < MAX_DEPTH // 4 and _DEEP_INDENT not in text.translate(_AS_INDENT)
    if is_shallow and b"&" not in text:
        return  # as for most files, which then need no second pass
    sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    values = aliased = 0
    for event in yaml.parse(source, _Loader):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, values))
            sizes[event.anchor] = MAX_ALIASED_VALUES + 1  # an alias to here is a loop
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = unclosed.pop()
            sizes[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            values += sizes.get(event.anchor, 0)
            aliased += sizes.get(event.anchor, 0)
        if len(unclosed) > MAX_DEPTH or aliased > MAX_ALIASED_VALUES:
            problem = (
                f"past the limit of {MAX_DEPTH} levels, "
                f"or of {MAX_ALIASED_VALUES:,} values repeated through aliases"
            )
            mark = cast(yaml.Mark, event.start_mark)
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class Outline:
    """The line of each value in a YAML text, and so in a JSON text too."""

    def __init__(self, source: bytes) -> None:
        self._root: yaml.Node | None = None
        # Errors in a huge file, and in the little JSON that is not YAML, name a place but no line.
        if source.count(b",") + source.count(b"\n") <= _MAX_OUTLINED_VALUES:
            with suppress(yaml.YAMLError):
                check_limits(source)
                self._root = yaml.compose(source, _Loader)

    def line(self, steps: Iterable[str | int]) -> int | None:
        node, start = self._root, None
        for step in steps:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                start = node = node.value[step]
            elif isinstance(node, yaml.MappingNode):
                pairs = (pair for pair in node.value if pair[0].value == step)
                start, node = next(pairs, (start, None))
        return start.start_mark.line + 1 if start else None
