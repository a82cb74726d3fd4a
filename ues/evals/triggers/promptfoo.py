"""promptfoo keeps a prompt in pieces: a template, variables and defaults. This joins them."""

import re
from typing import Any

from ues.documents import Document
from ues.evals.triggers import formats
from ues.evals.triggers.fields import getter
from ues.evals.triggers.shapes import PROMPTFOO
from ues.files import MAX_FILE_BYTES, MEGABYTE, read_text

_FILE_PREFIX = "file://"
_DATA_SUFFIXES = {*formats.SUFFIXES} - {*formats.TABLE_SUFFIXES}
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def with_prompts(document: Document) -> Document:
    """The document with a `prompt`, the default assertions and `live` in each of its tests."""
    config = document.data
    defaults = _linked(document, config.get("defaultTest"))
    defaults = defaults if isinstance(defaults, dict) else {}
    templates = [_template(document, prompt) for prompt in _listed(config.get("prompts"))]
    tests = [
        test for entry in _listed(config["tests"]) for test in _listed(_linked(document, entry))
    ]
    if len(tests) * max(len(templates), 1) > formats.MAX_CASES:
        raise document.error(
            f"its prompts times its tests are past the limit of {formats.MAX_CASES:,} cases"
        )
    joined, room = [], MAX_FILE_BYTES
    for test in tests:
        if not isinstance(test, dict):
            raise document.error(f"a test should be an object, not {test!r:.60}", "tests")
        variables = _variables(document, defaults) | _variables(document, test)
        checks = _flat(_listed(defaults.get("assert")) + _listed(test.get("assert")))
        if any(_lacks_its_skill(check) for check in checks):
            cause = f"a skill assertion has no value, in the test {test!r:.60}"
            raise document.error(cause, "tests")
        by_pattern = any(isinstance(name, dict) for name in _named_in(checks))
        for template in templates or ["{{prompt}}"]:
            room -= _filled_size(template, variables)
            if room < 0:
                raise document.error(
                    f"its prompts, filled in, are past the limit of {MAX_FILE_BYTES // MEGABYTE} MB"
                )
            prompt = _fill(template, variables)
            is_live = by_pattern or prompt is None
            joined.append(test | {"prompt": prompt, "assert": checks, "live": is_live})
    in_place = len(joined) == len(tests) and tests == config["tests"]
    return Document(document.file, {"tests": joined}, document.source if in_place else b"")


def _flat(checks: list[Any]) -> list[Any]:
    """All the members of an `assert-set` must hold, unless it has a threshold."""
    flat = []
    for check in checks:
        is_set = isinstance(check, dict) and check.get("type") == "assert-set"
        flat += (
            _flat(_listed(check.get("assert"))) if is_set and "threshold" not in check else [check]
        )
    return flat


def _lacks_its_skill(check: Any) -> bool:
    is_about_skills = isinstance(check, dict) and str(check.get("type")).endswith("skill-used")
    return is_about_skills and not check.get("value")


def _named_in(checks: list[Any]) -> list[Any]:
    paths = PROMPTFOO.include + PROMPTFOO.exclude
    return [name for path in paths for name in getter((path,))({"assert": checks}) or ()]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _linked(document: Document, value: Any) -> Any:
    """The data of the files that a `file://` value names; any other value is itself."""
    if not (isinstance(value, str) and value.startswith(_FILE_PREFIX)):
        return value
    pattern = value.removeprefix(_FILE_PREFIX)
    folder = document.file.parent
    is_glob = "*" in pattern and not pattern.startswith("/")
    try:
        files = sorted(folder.glob(pattern)) if is_glob else [folder / pattern]
    except ValueError as error:
        raise document.error(f"{value}: {error}") from error
    if not files:
        raise document.error(f"no file matches {value}")
    if any(file.suffix not in _DATA_SUFFIXES for file in files):
        return {}  # a script or a sheet: it counts as one test that was not run
    parts = [formats.load(file, ()).data for file in files]
    return parts[0] if len(parts) == 1 else [test for part in parts for test in _listed(part)]


def _variables(document: Document, test: dict[str, Any]) -> dict[str, Any]:
    variables = _linked(document, test.get("vars"))
    if not isinstance(variables, dict):
        return {}
    return {name: _text(document, value) for name, value in variables.items()}


def _template(document: Document, prompt: Any) -> Any:
    return _text(document, prompt.get("raw", prompt.get("id")) if type(prompt) is dict else prompt)


def _text(document: Document, value: Any) -> Any:
    """Only plain text is followed: a script or a chat file yields its prompt by being run."""
    if isinstance(value, str) and value.startswith(_FILE_PREFIX):
        file = document.file.parent / value.removeprefix(_FILE_PREFIX)
        return read_text(file) if file.suffix in (".txt", ".md") else None
    return value


def _filled_size(template: Any, variables: dict[str, Any]) -> int:
    text = template if isinstance(template, str) else ""
    values = (variables.get(name) for name in _VARIABLE.findall(text))
    return len(text) + sum(len(value) for value in values if isinstance(value, str))


def _fill(template: Any, variables: dict[str, Any]) -> str | None:
    """None where promptfoo itself is needed to tell the prompt: filters, loops, lists."""
    if not isinstance(template, str) or re.search(r"\{[{%]", _VARIABLE.sub("", template)):
        return None
    names = _VARIABLE.findall(template)
    if not all(isinstance(variables.get(name), str | int | float) for name in names):
        return None
    return _VARIABLE.sub(lambda match: str(variables[match[1]]), template)
