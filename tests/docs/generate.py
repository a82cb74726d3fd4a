"""Write the parts of the reference that come from the code: `python -m tests.docs.generate`.

A page marks such a part with `<!-- generated: FUNCTION ARGUMENTS -->` and `<!-- end -->`. The words
come from each option's help, and from the docstring under each field of a model.
"""

import inspect
import json
import re
from functools import cache
from types import SimpleNamespace

import click
from pydantic.alias_generators import to_camel

from pytest_ues.plugin import pytest_addoption
from tests.docs.manual import PAGES, ROOT
from ues import schemas
from ues.cli import ablation, main
from ues.visual.environment import Environment

PART = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "table"}
NUMBER = re.compile(r"(INTEGER|FLOAT)( RANGE)?$")
ENVIRONMENT = Environment.model_fields.keys() - {"trace"}
"""The flags that every command that opens a page has."""
schema_of = cache(schemas.schema_of)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def meaning(name, text, default=None, repeatable=False):
    assert text, f"{name} needs a help text or a docstring"
    text = re.sub(
        r"`[^`]*`|(--[a-z][a-z-]*)", lambda hit: f"`{hit[1]}`" if hit[1] else hit[0], text
    )
    if repeatable and "Repeatable" not in text:
        text += " Repeatable."
    is_shown = isinstance(default, str | int | float | list) and default not in ("", [])
    if is_shown and default is not False and "Default:" not in text:
        text += f" Default: `{default if isinstance(default, str) else json.dumps(default)}`."
    return text


def commands():
    parts = [
        part
        for heading, names in main.COMMANDS.items()
        for part in (f"## {heading}", *(_command(main.ues, "ues", name) for name in names))
    ]
    return "\n\n".join([*parts, "## The gate", _describe(ablation.command, "ues-ablation")])


def _command(group, path, name):
    return _describe(group.get_command(click.Context(group), name), f"{path} {name}")


def _describe(command, path):
    context = click.Context(command)
    text = meaning(path, inspect.cleandoc(command.help or ""))
    if isinstance(command, click.Group):
        below = (_command(command, path, name) for name in command.list_commands(context))
        return "\n\n".join([f"### `{path}`", text, *below])
    options = [
        each
        for each in command.params
        if isinstance(each, click.Option) and not each.hidden and each.opts != ["--json"]
    ]
    shared = ENVIRONMENT if {each.name for each in options} >= ENVIRONMENT else set()
    if shared:
        text += " It also takes the flags of [the environment](browser.md#the-environment)."
    rows = [
        (f"`{NUMBER.sub('N', each.get_help_record(context)[0])}`", _option_meaning(path, each))
        for each in options
        if each.name not in shared
    ]
    usage = " ".join([path, *command.collect_usage_pieces(context)[1:]])
    level = "####" if path.count(" ") > 1 else "###"
    parts = [f"{level} `{path}`", usage != path and f"Usage: `{usage}`", text]
    return "\n\n".join(filter(None, [*parts, rows and table(("Option", "Meaning"), rows)]))


def _option_meaning(path, option):
    text = meaning(f"{path} {option.opts[0]}", option.help, option.default, option.multiple)
    low, high = getattr(option.type, "min", None), getattr(option.type, "max", None)
    return text + " Required." * option.required + f" From {low} to {high}." * (high is not None)


def pytest_options():
    rows = []

    def add(flag, *, help, metavar="", choices=(), **_):
        rows.append((f"`{flag} {metavar or '|'.join(choices)}".strip() + "`", meaning(flag, help)))

    pytest_addoption(SimpleNamespace(getgroup=lambda *_: SimpleNamespace(addoption=add)))
    return table(("Option", "Meaning"), rows)


def keys(name, model=None):
    """The keys of one model in the schema `name`; by default those at the top of the file."""
    schema = schema_of(name)
    own = schema["$defs"][model] if model else schema
    fields = own["properties"]
    repeats = {"$schema"} | {to_camel(key) for key in fields if "_" in key}
    rows = [
        (
            f"`{key}`",
            _kind(field, schema["$defs"]),
            meaning(f"{model or name}.{key}", field.get("description"), field.get("default"))
            + " Required." * (key in own.get("required", ())),
        )
        for key, field in fields.items()
        if key not in repeats
    ]
    return table(("Key", "Value", "Meaning"), rows)


def _kind(field, definitions):
    if "$ref" in field:
        return _kind(definitions[field["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in field:
        kinds = (_kind(each, definitions) for each in field["anyOf"] if each.get("type") != "null")
        return " or ".join(dict.fromkeys(kinds))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    if field.get("type") == "array":
        has_choices = "enum" in field.get("items", {})
        return f"list of {_kind(field['items'], definitions)}" if has_choices else "list"
    return TYPES.get(field.get("type"), field.get("type", "any"))


def current(page):
    """The page's text, with each generated part as the code has it now."""
    functions = {each.__name__: each for each in (commands, pytest_options, keys)}

    def fill(part):
        name, *arguments = part[2].split()
        return f"{part[1]}\n{functions[name](*arguments)}\n\n{part[3]}"

    return PART.sub(fill, page.file.read_text("utf-8"))


if __name__ == "__main__":
    for each in PAGES:
        each.file.write_text(current(each), encoding="utf-8", newline="\n")
    main.ues(["schema", "--out", str(ROOT / "docs/schemas")])
