"""Adds or removes one member of a JSON object, and leaves every other byte as it is.

The text must be valid JSON, and `start` the place of the object's opening brace.
"""

import json
import re
from typing import NamedTuple

_BETWEEN = re.compile(r"[\s,:]*")


class Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def find(text: str, start: int, key: str) -> Member | None:
    return next((member for member in _members(text, start) if member.key == key), None)


def with_member(text: str, start: int, key: str, value: object) -> str:
    member = f"{json.dumps(key)}: {json.dumps(value)}"
    first = _skip(text, start + 1)
    if text[first] == "}":
        return text[: start + 1] + member + text[start + 1 :]
    return f"{text[:first]}{member},{text[start + 1 : first]}{text[first:]}"


def without_member(text: str, start: int, key: str) -> str:
    """Undoes `with_member`, and also works after another program has laid the file out anew."""
    members = _members(text, start)
    index = [member.key for member in members].index(key)
    if index + 1 < len(members):
        return text[: members[index].start] + text[members[index + 1].start :]
    return text[: members[index - 1].end if index else start + 1] + text[members[index].end :]


def _members(text: str, start: int) -> list[Member]:
    decoder, members = json.JSONDecoder(), []
    position = _skip(text, start + 1)
    while text[position] != "}":
        key, key_end = decoder.raw_decode(text, position)
        value_start = _skip(text, key_end)
        _, end = decoder.raw_decode(text, value_start)
        members.append(Member(key, position, value_start, end))
        position = _skip(text, end)
    return members


def _skip(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position
