"""A case file of a known shape as its entries, with the checks that need the whole file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ues.documents import YAML_SUFFIXES, Document
from ues.errors import InputError, misspells, suggestion
from ues.evals.triggers import promptfoo
from ues.evals.triggers.entries import Entry, EntryError, EntryReader, id_of
from ues.evals.triggers.fields import WHOLE, Steps, getter, keys_of, list_at
from ues.evals.triggers.formats import MAX_CASES, TABLE_SUFFIXES
from ues.evals.triggers.recognition import holds_cases
from ues.evals.triggers.shapes import FILE_KEYS, NEWEST_VERSION, PROMPTFOO, Paths, Shape

DEFAULT_MAX_SKILLS = 6

_BEFORE_HASH = re.compile(rb"""(?m)^ *(?:- +)?(?:\w+: +)?([^\s"'#][^\n#]*) #\w""")


@dataclass
class CaseFile:
    document: Document
    shape: Shape
    skill: str = ""
    max_skills: int = DEFAULT_MAX_SKILLS
    entries: list[Entry] = field(default_factory=list)
    live_only: int = 0
    unread_keys: set[str] = field(default_factory=set)
    """One of them may be a label, so the header names them."""


def read(document: Document, shape: Shape) -> CaseFile:
    """A fault in our own shape refuses the file. In another tool's, it spoils that case alone."""
    if shape is PROMPTFOO:
        document = promptfoo.with_prompts(document)
    skill = getter(shape.skill)(document.data)
    case_file = CaseFile(document, shape, skill if isinstance(skill, str) else "")
    if shape.own_keys and isinstance(document.data, dict):
        case_file.max_skills = _own_header(document)
    _refuse_misspelt_list(document, shape)
    _read_entries(case_file)
    if not case_file.entries and not case_file.live_only:
        raise InputError(document.file, "has no cases")
    _account_for_other_lists(case_file)
    if set(shape.instead) & set(shape.skill):
        _tell_subject_from_winner(case_file)
    _make_ids_unique(case_file)
    return case_file


def _read_entries(case_file: CaseFile) -> None:
    document, shape = case_file.document, case_file.shape
    reader, cut_short = (
        EntryReader(shape, _spare_columns(document, shape)),
        _cut_at_a_hash(document),
    )
    for steps, item, said in _items(document, shape):
        if isinstance(item, dict) and shape.unlabelled != "live-only":
            case_file.unread_keys.update(map(str, item.keys() - shape.keys))
        try:
            entry = reader.entry(item, steps, said)
            if entry and entry.prompt in cut_short:
                raise EntryError("the prompt is cut at ' #', where YAML starts a comment; quote it")
        except EntryError as fault:
            if shape.own_keys:
                raise document.error(str(fault), *steps) from None
            entry = Entry(reader.id(item, repr(item)), steps, fault=str(fault))
        if entry:
            case_file.entries.append(entry)
        else:
            case_file.live_only += 1


def _spare_columns(document: Document, shape: Shape) -> frozenset[str]:
    """People keep remarks and owners beside their cases. What may be a label is still refused."""
    if not (shape.own_keys and document.file.suffix.lower() in TABLE_SUFFIXES and document.data):
        return frozenset()
    unknown = document.data[0].keys() - shape.own_keys
    return frozenset(column for column in unknown if not suggestion(column, shape.labels))


def _refuse_misspelt_list(document: Document, shape: Shape) -> None:
    """One list of the two is enough, so a typo in the other's key would drop all its cases."""
    paths = [keys_of(path) for path in shape.positives + shape.negatives]
    known = {path[-1] for path in paths}
    for *above, _ in paths:
        table = getter((".".join(above) or WHOLE,))(document.data)
        for key in table if isinstance(table, dict) else ():
            if key not in known and misspells(key, {k for k in known if k not in table}):
                raise document.error(f"unknown key {key!r}{suggestion(key, known)}", *above, key)


def _account_for_other_lists(case_file: CaseFile) -> None:
    """Nothing says whether a second list of cases is more of them, their opposites or retired."""
    document, shape = case_file.document, case_file.shape
    if shape.files or not isinstance(document.data, dict):
        return
    read = {list_at(document.data, paths)[0] for paths in _lists(shape)}
    for key, items in document.data.items():
        if isinstance(items, list) and (key,) not in read:
            if holds_cases(items, shape):
                cause = (
                    "is a second list of cases; give it a file, or map the first in cases.shapes"
                )
                raise document.error(cause, key)
            if items and shape.unlabelled != "live-only":
                case_file.unread_keys.add(str(key))


def _cut_at_a_hash(document: Document) -> set[str]:
    """Unquoted `fix bug #12` is valid YAML for `fix bug`. A comment has a space after its `#`."""
    if b" #" not in document.source or document.file.suffix.lower() not in YAML_SUFFIXES:
        return set()
    return {text.decode(errors="replace").strip() for text in _BEFORE_HASH.findall(document.source)}


def _lists(shape: Shape) -> tuple[Paths, Paths, Paths]:
    return shape.cases, shape.positives, shape.negatives


def _items(document: Document, shape: Shape) -> Iterator[tuple[Steps, Any, bool | None]]:
    """Each entry, with where it lies and what its list says of it."""
    for paths, said in zip(_lists(shape), (None, True, False), strict=True):
        steps, items = list_at(document.data, paths)
        named = tuple(path for path in paths if path != WHOLE)
        if items is None and (value := getter(named)(document.data)) is not None:
            raise document.error(f"should be a list, not {value!r:.60}", *keys_of(named[0]))
        if items and len(items) > MAX_CASES:
            raise document.error(f"is past the limit of {MAX_CASES:,} cases", *steps)
        for index, item in enumerate(items or ()):
            yield (*steps, index), item, said


def _own_header(document: Document) -> int:
    """Checks the top of a file in our own shape, and gives its limit of skills."""
    document.refuse_newer("version", NEWEST_VERSION)
    header = document.data
    version = header.get("version", NEWEST_VERSION)
    if str(version).removesuffix(".0") not in map(str, range(1, NEWEST_VERSION + 1)):
        cause = f"version {version!r} is unknown; this UES reads versions 1 to {NEWEST_VERSION}"
        raise document.error(cause, "version")
    for key in header.keys() - FILE_KEYS:
        raise document.error(f"unknown key {key!r}{suggestion(str(key), FILE_KEYS)}", key)
    if "cases" in header and "scenarios" in header:
        raise document.error("has both 'cases' and 'scenarios'; give each a file of its own")
    limit = header.get("maxSkills", DEFAULT_MAX_SKILLS)
    if not re.fullmatch(r"[1-9]\d{0,5}(\.0)?", str(limit)):
        raise document.error(f"should be a whole number from 1, not {limit!r:.60}", "maxSkills")
    return int(float(limit))


def _tell_subject_from_winner(case_file: CaseFile) -> None:
    """Beside a no, `expected_skill` is who should win, unless it is the skill of every yes."""
    subjects = {entry.skill for entry in case_file.entries if entry.should_trigger}
    if len(subjects) == 1 and (subject := subjects.pop()):
        case_file.skill = case_file.skill or subject
        case_file.entries = [
            entry._replace(include=()) if entry.include == (subject,) else entry
            for entry in case_file.entries
        ]


def _make_ids_unique(case_file: CaseFile) -> None:
    """In our own shape an id that the author gave twice is a mistake. Other tools allow it."""
    entries, document = case_file.entries, case_file.document
    first_use: dict[str, Entry] = {}
    given = {entry.id for entry in entries}
    repeats: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    for index, entry in enumerate(entries):
        first = first_use.setdefault(entry.id, entry)
        if first is entry:
            continue
        if case_file.shape.own_keys and entry.id != id_of(entry.prompt):
            line = document.line(*first.steps)
            where = f"on line {line}" if line else f"by entry {first.steps[-1]}"
            raise document.error(f"duplicate id {entry.id!r}, first used {where}", *entry.steps)
        # A run keeps one case for each id, so the new one must not be an id of the author's.
        numbered = (f"{entry.id}~{number}" for number in repeats[entry.id])
        entries[index] = entry._replace(id=next(new for new in numbered if new not in given))
