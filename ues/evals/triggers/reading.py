"""A case file of a known shape as its entries, with the checks that need the whole file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from ues.documents import YAML_SUFFIXES, Document
from ues.errors import misspells, suggestion
from ues.evals.triggers import promptfoo
from ues.evals.triggers.entries import Entry, EntryError, EntryReader, id_maker
from ues.evals.triggers.fields import WHOLE, Steps, getter, keys_of, list_at
from ues.evals.triggers.formats import MAX_CASES, TABLE_SUFFIXES
from ues.evals.triggers.recognition import Recognition
from ues.evals.triggers.shapes import (
    BY_STRUCTURE,
    FILE_KEYS,
    NEWEST_VERSION,
    PROMPTFOO,
    ROUTING,
    TRIGGERS,
    Shape,
)
from ues.evals.triggers.vocabulary import meaning

DEFAULT_MAX_SKILLS = 6

_PLACEHOLDER = re.compile(
    r"<[^<>]*>|\[[^][]*\]|\{\{[^{}]*\}\}|\.\.\.|(TODO|TBD|REPLACE[ _-]?ME)(:.*)?", re.S
)
_PLACEHOLDER_NAME = re.compile(r"[<{\[].*[]}>]|(your-|my-)?skill[-_]name|your-skill|TODO", re.I)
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

    @property
    def is_blank(self) -> bool:
        """It has no case yet, or only the placeholders of a template."""
        if not self.live_only and all(_PLACEHOLDER.fullmatch(e.prompt) for e in self.entries):
            return True
        labels = {(entry.skill, *entry.include) for entry in self.entries}
        names = {self.skill}.union(*labels) - {""}
        return bool(names) and all(map(_PLACEHOLDER_NAME.fullmatch, names))


def own_shape(data: Any, *, is_expected: bool) -> Shape | None:
    """Ours, if the file has it or only typos keep it from it: reading it so names the typo."""
    top = data if isinstance(data, dict) else {}
    if "tests" in top and ("prompts" in top or "providers" in top or "skill-used" in str(top)):
        return PROMPTFOO
    for shape in (TRIGGERS, ROUTING):
        items = list_at(data, shape.cases)[1] or ()
        keys = {key for item in items if isinstance(item, dict) for key in item}
        has_label = not keys.isdisjoint(shape.labels)
        if has_label and (top.get("version") == NEWEST_VERSION or "maxSkills" in top):
            return shape
        if has_label and "prompt" in keys and is_expected and shape is TRIGGERS:
            return shape
        if 1 < len(keys) <= len(shape.own_keys) and not any(map(_is_foreign_label, keys)):
            meant = {own for own in shape.own_keys for key in keys if _is_spelling_of(key, own)}
            is_ours = len(meant) == len(keys) and "prompt" in meant
            if is_ours and not meant.isdisjoint(shape.labels):
                return shape
    return None


def _is_foreign_label(key: object) -> bool:
    return meaning(key).is_sure or key == "expected"


def _is_spelling_of(key: object, word: str) -> bool:
    return key == word or (str(key)[:1].lower() == word[0] and misspells(key, [word]))


def read(document: Document, shape: Shape) -> CaseFile:
    """A fault in our own shape refuses the file. In any other, it spoils that case alone."""
    if shape is PROMPTFOO:
        document = promptfoo.with_prompts(document)
    skill = getter(shape.skill)(document.data)
    case_file = CaseFile(document, shape, skill if isinstance(skill, str) else "")
    if shape.own_keys and isinstance(document.data, dict):
        case_file.max_skills = _own_header(document)
    items = list(_items(document, shape))
    if shape.unlabelled != "live-only":
        keys = {key for _, item, _ in items if isinstance(item, dict) for key in item}
        case_file.unread_keys = {*map(str, keys - shape.keys)}
    return _with_entries(case_file, items)


def read_recognised(document: Document, found: Recognition) -> CaseFile:
    case_file = CaseFile(document, BY_STRUCTURE, found.skill, unread_keys=found.unread_keys)
    return _with_entries(case_file, list(found.items()))


def _with_entries(case_file: CaseFile, items: list[tuple[Steps, Any, bool | None]]) -> CaseFile:
    document, shape = case_file.document, case_file.shape
    if len(items) > MAX_CASES:
        raise document.error(f"is past the limit of {MAX_CASES:,} cases")
    reader = EntryReader(shape, _spare_columns(document, shape))
    cut_short = _cut_at_a_hash(document)
    for steps, item, said in items:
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
    _make_ids_unique(case_file)
    return case_file


def _spare_columns(document: Document, shape: Shape) -> frozenset[str]:
    """People keep remarks and owners beside their cases. What may be a label is still refused."""
    if not (shape.own_keys and document.file.suffix.lower() in TABLE_SUFFIXES and document.data):
        return frozenset()
    unknown = document.data[0].keys() - shape.own_keys
    return frozenset(column for column in unknown if not suggestion(column, shape.labels))


def _cut_at_a_hash(document: Document) -> set[str]:
    """Unquoted `fix bug #12` is valid YAML for `fix bug`. A comment has a space after its `#`."""
    if b" #" not in document.source or document.file.suffix.lower() not in YAML_SUFFIXES:
        return set()
    return {text.decode(errors="replace").strip() for text in _BEFORE_HASH.findall(document.source)}


def _items(document: Document, shape: Shape) -> Iterator[tuple[Steps, Any, bool | None]]:
    """Each entry, with where it lies and what its list says of it."""
    for paths, said in ((shape.cases, None), (shape.positives, True), (shape.negatives, False)):
        steps, items = list_at(document.data, paths)
        named = tuple(path for path in paths if path != WHOLE)
        if items is None and (value := getter(named)(document.data)) is not None:
            raise document.error(f"should be a list, not {value!r:.60}", *keys_of(named[0]))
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


def _make_ids_unique(case_file: CaseFile) -> None:
    """In our own shape an id that the author gave twice is a mistake. Other tools allow it."""
    entries, document = case_file.entries, case_file.document
    if len(given := {entry.id for entry in entries}) == len(entries):
        return
    id_of = id_maker()
    first_use: dict[str, Entry] = {}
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
