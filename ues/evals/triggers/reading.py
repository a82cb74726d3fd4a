"""From a case file to labelled prompts. Names are still as the author wrote them."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ues.documents import YAML_SUFFIXES, Document
from ues.errors import InputError, misspells, suggestion
from ues.evals.triggers import promptfoo
from ues.evals.triggers.fields import WHOLE, getter, keys_of
from ues.evals.triggers.formats import TABLE_SUFFIXES
from ues.evals.triggers.shapes import FILE_KEYS, NEWEST_VERSION, NOTHING, PROMPTFOO, Shape

DEFAULT_MAX_SKILLS = 6
MAX_PROMPT_CHARS = 100_000

_YES = {"true", "yes", "y", "1", "trigger", "should_trigger", "positive"}
_NO = {"false", "no", "n", "0", "no-trigger", "no_trigger", "should_not_trigger", "negative"}
_NO_SKILL = {"", "none", "null"}
_NAME_SEPARATORS = re.compile(r"[,;|\n]")
_BEFORE_HASH = re.compile(rb"""(?m)^ *(?:- +)?(?:\w+: +)?([^\s"'#][^\n#]*) #\w""")
_WORDS = re.compile(r"[^\W_]+")
# A case that has one of these is the record of a run.
_RESULT_KEYS = {"trigger_rate", "triggered", "observed_owner", "actual_skill", "passed"}

Steps = tuple[str | int, ...]


class Entry(NamedTuple):
    id: str
    steps: Steps
    prompt: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    should_trigger: bool | None = None
    """About a skill that the entry has yet to be tied to."""
    skill: str = ""
    split: str = ""
    fault: str = ""
    """Why the entry cannot be judged."""


@dataclass
class CaseFile:
    document: Document
    shape: Shape
    skill: str = ""
    max_skills: int = DEFAULT_MAX_SKILLS
    entries: list[Entry] = field(default_factory=list)
    live_only: int = 0
    unread_columns: frozenset[str] = frozenset()


class _FaultError(Exception):
    """Something is wrong with one entry."""


def recognise(document: Document, shapes: Sequence[Shape]) -> Shape | None:
    """A file is cases only if it has prompts and labels."""
    return next((shape for shape in shapes if _fits(document.data, shape)), None)


def read(document: Document, shape: Shape) -> CaseFile:
    """A fault in our own shape refuses the file. In another tool's, it spoils that case alone."""
    if shape is PROMPTFOO:
        document = promptfoo.with_prompts(document)
    skill = getter(shape.skill)(document.data)
    case_file = CaseFile(document, shape, skill if isinstance(skill, str) else "")
    if shape.own_keys and isinstance(document.data, dict):
        case_file.max_skills = _own_header(document)
    case_file.unread_columns = _spare_columns(document, shape)
    _refuse_misspelt_list(document, shape)
    reader, cut_short = _EntryReader(shape, case_file.unread_columns), _cut_at_a_hash(document)
    for steps, item, said in _items(document, shape):
        try:
            entry = reader.entry(item, steps, said)
            if entry and entry.prompt in cut_short:
                raise _FaultError(
                    "the prompt is cut at ' #', where YAML starts a comment; quote it"
                )
        except _FaultError as fault:
            if shape.own_keys:
                raise document.error(str(fault), *steps) from None
            entry = Entry(reader.id(item, repr(item)), steps, fault=str(fault))
        if entry:
            case_file.entries.append(entry)
        else:
            case_file.live_only += 1
    if not case_file.entries and not case_file.live_only:
        raise InputError(document.file, "has no cases")
    if set(shape.instead) & set(shape.skill):
        _tell_subject_from_winner(case_file)
    _make_ids_unique(case_file)
    return case_file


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


def _cut_at_a_hash(document: Document) -> set[str]:
    """Unquoted `fix bug #12` is valid YAML for `fix bug`. A comment has a space after its `#`."""
    if b" #" not in document.source or document.file.suffix.lower() not in YAML_SUFFIXES:
        return set()
    return {text.decode(errors="replace").strip() for text in _BEFORE_HASH.findall(document.source)}


def _fits(data: Any, shape: Shape) -> bool:
    if shape is PROMPTFOO:
        return isinstance(data, dict) and "tests" in data and _is_promptfoo(data)
    if shape.positives or shape.negatives:
        return isinstance(getter(shape.positives + shape.negatives)(data), list)
    items = _list_at(data, shape.cases)[1]
    has_prompt, has_label = getter(shape.prompt + shape.live_if), getter(shape.labels)
    return any(
        has_prompt(item) is not None and has_label(item) is not None and not _RESULT_KEYS & {*item}
        for item in items or ()
    )


def _is_promptfoo(config: dict[str, Any]) -> bool:
    tests = str(config["tests"])
    return "prompts" in config or "providers" in config or "skill-used" in tests


def _list_at(data: Any, paths: tuple[str, ...]) -> tuple[Steps, list[Any] | None]:
    for path in paths:
        if isinstance(items := getter((path,))(data), list):
            return tuple(keys_of(path)), items
    return (), None


def _items(document: Document, shape: Shape) -> Iterator[tuple[Steps, Any, bool | None]]:
    """Each entry, with where it lies and what its list says of it."""
    lists = ((shape.cases, None), (shape.positives, True), (shape.negatives, False))
    for paths, said in lists:
        steps, items = _list_at(document.data, paths)
        named = tuple(path for path in paths if path != WHOLE)
        if items is None and (value := getter(named)(document.data)) is not None:
            raise document.error(f"should be a list, not {value!r:.60}", *keys_of(named[0]))
        for index, item in enumerate(items or ()):
            yield (*steps, index), item, said


def _own_header(document: Document) -> int:
    """Checks the top of a file in our own shape, and gives its limit of skills."""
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


class _EntryReader:
    def __init__(self, shape: Shape, unread_columns: frozenset[str]) -> None:
        self._shape = shape
        self._allowed = shape.own_keys | unread_columns
        self._prompt, self._id = getter(shape.prompt), getter(shape.id)
        self._skill, self._split = getter(shape.skill), getter(shape.split)
        self._include, self._exclude = getter(shape.include), getter(shape.exclude)
        self._winner, self._instead = getter(shape.winner), getter(shape.instead)
        self._should_trigger, self._live = getter(shape.should_trigger), getter(shape.live_if)

    def entry(self, item: Any, steps: Steps, said: bool | None) -> Entry | None:
        """None for a case that only an agent can run."""
        shape = self._shape
        if isinstance(item, str) and said is not None:
            return self._bare_prompt(_checked_prompt(item), steps, said)
        if shape.own_keys:
            _check_keys(item, self._allowed)
        if self._live(item):
            return None
        include, exclude = _names(self._include(item)), _names(self._exclude(item))
        if shape.winner and self._has_winner(item):
            winners = [name for name in _names(self._winner(item)) if name.lower() not in _NO_SKILL]
            include, exclude = (*include, *winners), exclude if winners else (NOTHING,)
        if said is None and (answer := self._should_trigger(item)) is not None:
            said = _yes_or_no(answer)
        skill = next(iter(_names(self._skill(item))), "") if said is not None else ""
        if said is False and (instead := _names(self._instead(item))):
            include += tuple(name for name in instead if name.lower() not in _NO_SKILL)
            skill = "" if skill in instead else skill
        if said is False and shape.no_means == "nothing":
            said, exclude = None, (NOTHING,)
        fault = ""
        if said is None and not include and not exclude:
            if shape.partly_labelled:
                return None
            keys = " or ".join(repr(keys_of(path)[-1]) for path in shape.labels)
            fault = f"expects nothing, so it could never fail; give it {keys}"
        prompt = _checked_prompt(self._prompt(item))
        case_id, split = self.id(item, prompt), str(self._split(item) or "")
        return Entry(case_id, steps, prompt, include, exclude, said, skill, split, fault)

    def id(self, item: Any, prompt: str) -> str:
        given = self._id(item)
        if isinstance(given, str | int | float) and (name := " ".join(str(given).split())):
            return _whole_characters(name)
        return _id_of(prompt)

    def _bare_prompt(self, prompt: str, steps: Steps, said: bool) -> Entry:
        if not said and self._shape.no_means == "nothing":
            return Entry(_id_of(prompt), steps, prompt, exclude=(NOTHING,))
        return Entry(_id_of(prompt), steps, prompt, should_trigger=said)

    def _has_winner(self, item: Any) -> bool:
        """A null winner is a label too: nothing may fire."""
        present = isinstance(item, dict) and not item.keys().isdisjoint(self._shape.winner)
        return present or self._winner(item) is not None


def _id_of(prompt: str) -> str:
    """Made from the prompt, and not its position, so that other cases do not move it."""
    prompt = unicodedata.normalize("NFKC", prompt)
    checksum = zlib.crc32(prompt.encode(errors="replace")) & 0xFFFFFF
    return "-".join([*_WORDS.findall(prompt[:40].lower())[:5], f"{checksum:06x}"])


def _check_keys(item: Any, allowed: frozenset[str]) -> None:
    if not isinstance(item, dict):
        raise _FaultError(f"should be an object with keys, not {item!r:.60}")
    if not allowed.issuperset(item):
        key = next(key for key in item if key not in allowed)
        hint = suggestion(str(key), allowed) or f"; the keys are {', '.join(sorted(allowed))}"
        raise _FaultError(f"unknown key {key!r}{hint}")


def _checked_prompt(prompt: Any) -> str:
    if prompt is None:
        raise _FaultError("has no prompt")
    if not isinstance(prompt, str):
        raise _FaultError(f"the prompt should be text, not {prompt!r:.60}; quote it")
    if len(prompt) > MAX_PROMPT_CHARS:
        raise _FaultError(f"the prompt is past the limit of {MAX_PROMPT_CHARS:,} characters")
    if not (prompt := prompt.strip()):
        raise _FaultError("the prompt is empty")
    return _whole_characters(prompt)


def _whole_characters(text: str) -> str:
    """JSON can spell half an emoji, as a cut text leaves it, and UTF-8 cannot carry that."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _names(value: Any) -> tuple[str, ...]:
    """A list of names, or one text with separators, as a table's cell has."""
    if value is None:
        return ()
    if isinstance(value, str):
        value = _NAME_SEPARATORS.split(value)
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise _FaultError(f"should name skills, not {value!r:.60}")
    return tuple(filter(None, map(str.strip, value)))


def _yes_or_no(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in _YES and word not in _NO:
        raise _FaultError(f"the label should be true or false, not {value!r:.60}")
    return word in _YES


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
    repeats: dict[str, int] = {}
    for index, entry in enumerate(entries):
        first = first_use.setdefault(entry.id, entry)
        if first is entry:
            continue
        if case_file.shape.own_keys and entry.id != _id_of(entry.prompt):
            line = document.line(*first.steps)
            where = f"on line {line}" if line else f"by entry {first.steps[-1]}"
            raise document.error(f"duplicate id {entry.id!r}, first used {where}", *entry.steps)
        repeats[entry.id] = repeats.get(entry.id, 1) + 1
        entries[index] = entry._replace(id=f"{entry.id}~{repeats[entry.id]}")
