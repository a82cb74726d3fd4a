"""Which shape a parsed file has. It is cases only if it has prompts and labels."""

from typing import Any

from ues.errors import misspells, suggestion
from ues.evals.triggers.fields import getter, list_at
from ues.evals.triggers.shapes import FILE_KEYS, PROMPTFOO, ROUTING, SHAPES, TRIGGERS, Shape

# A case that has one of these is the record of a run.
_RESULT_KEYS = {"trigger_rate", "triggered", "observed_owner", "actual_skill", "passed"}


def recognise(data: object) -> Shape | None:
    fitting = (shape for shape in SHAPES if _fits(data, shape))
    return next(fitting, None) or _misspelt(data) or _misnamed_prompt(data) or _misnamed_list(data)


def nearly_ours(data: object) -> Shape | None:
    """Our own shape, if only typos keep the file from it: reading it so names the typo."""
    if isinstance(data, dict) and not all(suggestion(str(key), FILE_KEYS) for key in data):
        return None
    shape = ROUTING if isinstance(data, dict) and "scenarios" in data else TRIGGERS
    items = getter(shape.cases)(data)
    first = items[0] if isinstance(items, list) and items else {}
    keys = first if isinstance(first, dict) else {"": None}
    is_near = all(suggestion(str(key), shape.own_keys) for key in keys)
    return shape if is_near and isinstance(data, dict | list) else None


def was_emptied(data: object) -> bool:
    """It has a list of cases, and none in it."""
    return list_at(data, (*TRIGGERS.cases, *ROUTING.cases, "queries"))[1] == []


def how_to_map(data: object) -> str:
    """For a file that must be cases, and has no known shape."""
    lists = data.items() if isinstance(data, dict) else [("", data)]
    seen = [
        (f"the list {key!r}" if key else "its list")
        + f" has the keys {', '.join(map(str, items[0])):.200}"
        for key, items in lists
        if isinstance(items, list) and items and isinstance(items[0], dict)
    ]
    return (
        f"has no prompts and labels in a shape that UES knows{f' ({seen[0]})' if seen else ''}; "
        "map its fields under [[cases.shapes]] in ues.toml (`ues init` writes an example), "
        "or list it in cases.ignore"
    )


def _fits(data: Any, shape: Shape) -> bool:
    if shape is PROMPTFOO:
        return isinstance(data, dict) and "tests" in data and _is_promptfoo(data)
    if shape.positives or shape.negatives:
        return isinstance(getter(shape.positives + shape.negatives)(data), list)
    return holds_cases(list_at(data, shape.cases)[1] or [], shape)


def holds_cases(items: list[Any], shape: Shape) -> bool:
    has_prompt, has_label = getter(shape.prompt + shape.live_if), getter(shape.labels)
    return any(
        has_prompt(item) is not None and has_label(item) is not None and not _RESULT_KEYS & {*item}
        for item in items
    )


def _is_promptfoo(config: dict[str, Any]) -> bool:
    tests = str(config["tests"])
    return "prompts" in config or "providers" in config or "skill-used" in tests


def _misspelt(data: object) -> Shape | None:
    """Our own shape, if a case has a prompt and a label, but one of their keys is misspelt."""
    items = getter(TRIGGERS.cases)(data)
    cases = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    beside_prompt = {key for case in cases if "prompt" in case for key in case}
    beside_label = {key for case in cases if case.keys() & TRIGGERS.labels for key in case}
    is_slip = any(misspells(key, TRIGGERS.labels) for key in beside_prompt) or any(
        misspells(key, TRIGGERS.prompt) for key in beside_label
    )
    return TRIGGERS if is_slip else None


def _misnamed_prompt(data: object) -> Shape | None:
    """Our own shape, if one other word stands for `prompt` in a case."""
    if not isinstance(data, dict) or data.keys() - FILE_KEYS:
        return None
    keys = _first_keys(data.get("cases"))
    has_other_word = "prompt" not in keys and len(keys - TRIGGERS.own_keys) == 1
    return TRIGGERS if has_other_word and not keys.isdisjoint(TRIGGERS.labels) else None


def _misnamed_list(data: object) -> Shape | None:
    """Our own shape, if the one unknown key of a file holds a list of our cases."""
    if not isinstance(data, dict) or len(unknown := data.keys() - FILE_KEYS) != 1:
        return None
    keys = _first_keys(data[unknown.pop()])
    for shape in (TRIGGERS, ROUTING):
        if "prompt" in keys and keys <= shape.own_keys and not keys.isdisjoint(shape.labels):
            return shape
    return None


def _first_keys(items: object) -> set[Any]:
    first = items[0] if isinstance(items, list) and items else None
    return set(first) if isinstance(first, dict) else set()
