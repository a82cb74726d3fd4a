"""Which lines of a tool's output matter most."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Literal, TypeVar

Kind = Literal["read", "search", "command"]
Result = TypeVar("Result")

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("read", "read_file", "view", "view_file", "cat"), "read"),
    **dict.fromkeys(("grep", "glob", "search", "rg", "find", "list", "ls"), "search"),
}
_CAUSE = re.compile(
    r"^(?:E |> )|^\s*(?:[+-] |not ok\b|[✖✗×●] |(?i:expected|received|actual|left|right)\b:?)"
    r"|\b(?:FAIL(?:ED|URE)?|ERROR|FATAL|CRITICAL)\b|\w(?:Error|Exception)\b|\bError:"
    r"|\b(?:error|fatal|panic)(?:\[\w+\]| TS\d+)?:|\bpanicked\b|\bnpm ERR!|^_{3,} .* _{3,}$"
    r"|(?i:segmentation fault|permission denied|no such file|command not found|timed out)"
)
_FAILING = re.compile(
    r"\b(?:FAIL(?:ED)?|ERROR|FATAL|Traceback|not ok|panicked|[1-9]\d* (?:failed|failing|errors?))\b"
    r"|(?:Error|Exception|error|panic)(?:\[\w+\])?:|\bexit (?:code|status) [1-9]"
)
_VERDICT = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing|errors?)\b|^(?:# |ℹ )(?:pass|fail) \d"
    r"|^(?:PASS|FAIL|OK)(?::|$)|^(?:Tests|test result):|^BUILD [A-Z]+|\bexit (?:code|status) \d"
)
_PLACE = re.compile(r'File ".*", line \d|[\w/]\.\w{1,5}[:(]\d')
_LIBRARY = re.compile(r"site-packages|node_modules|node:\w|<frozen ")
_ROUTINE = re.compile(r"\bPASSED\b|^\s*(?:ok \d|[✔✓] |--- PASS|=== RUN|PASS\s)|\.\.\. ok$")
_DEFINITION = re.compile(
    r"(?:^|:)\s{0,8}(?:(?:export|default|pub|async|public|private|protected|static) )*"
    r"(?:def|class|function|func|fn|impl|interface|struct|enum|trait|type) |^#{1,4} |^\S.*\{$"
)
_WORD = re.compile(r"[^\W\d_]{4,}")
_NUMBER = re.compile(r"\d+")
_COMMON = frozenset(
    ("about", "after", "also", "been", "does", "from", "have", "into", "only", "should", "that")
) | {"them", "then", "there", "they", "this", "what", "when", "where", "which", "will", "with"}
_STEM_LETTERS = 6
_NEARBY = 0.6
"""The share of a line's worth that its neighbour gets."""
_SAMPLES = 6
"""How many lines that differ only in their numbers are worth showing."""


def kind_of(tool: str) -> Kind:
    return _KINDS.get(tool.lower(), "command")


def reports_failure(text: str) -> bool:
    return _FAILING.search(text) is not None


def worth(lines: Sequence[str], kind: Kind, focus: str) -> list[float]:
    """A score for each line. One of 0 is not worth showing even when there is room."""
    if kind == "search":
        return _of_matches(lines, _relevance(lines, focus))
    # No rule below reads a number's value, and a long log has few distinct lines without them.
    lines = [_NUMBER.sub("0", line) for line in lines]
    relevance = _relevance(lines, focus)
    scores = _of_file(lines, relevance) if kind == "read" else _of_command(lines, relevance)
    alike: Counter[str] = Counter()
    for index, shape in enumerate(_each(lambda line: " ".join(line.split()), lines)):
        # Code repeats short lines such as "}", and reads badly without them.
        if len(shape) > (40 if kind == "read" else 3):
            alike[shape] += 1
            scores[index] *= 1 / alike[shape] if alike[shape] <= _SAMPLES else 0
    if kind == "command":
        for index, verdict in enumerate(_each(_VERDICT.search, lines)):
            if verdict or index >= len(lines) - 2:
                scores[index] = 20 + index / len(lines)
    return scores


def _each(judge: Callable[[str], Result], lines: Sequence[str]) -> list[Result]:
    results = {line: judge(line) for line in set(lines)}
    return [results[line] for line in lines]


def _of_command(lines: Sequence[str], relevance: list[float]) -> list[float]:
    alarms = _each(_alarm, lines)
    for order in (range(1, len(lines)), range(len(lines) - 2, -1, -1)):
        for index in order:
            alarms[index] = max(alarms[index], alarms[index - order.step] * _NEARBY)
    alarms[0] += 2
    judged = zip(alarms, relevance, _each(_interest, lines), strict=True)
    return [(0.5 + alarm + 3 * hit) * interest for alarm, hit, interest in judged]


def _alarm(line: str) -> float:
    if _ROUTINE.search(line):
        return 0
    return 10 if _CAUSE.search(line) else 5 if _PLACE.search(line) else 0


def _interest(line: str) -> float:
    return 0 if _ROUTINE.search(line) else 0.2 if _LIBRARY.search(line) else 1


def _of_file(lines: Sequence[str], relevance: list[float]) -> list[float]:
    """Whole paragraphs that touch the focus, and the outline of the rest."""
    scores: list[float] = []
    for _, run in groupby(range(len(lines)), lambda index: lines[index].isspace()):
        paragraph = list(run)
        best = max(relevance[index] for index in paragraph)
        if scores and lines[paragraph[0]][:1].isspace():  # still inside the same definition
            best = max(best, (scores[-1] - 1) / 4 * _NEARBY)
        for index in paragraph:
            outline = 3 if _DEFINITION.search(lines[index]) else 0
            scores.append(1 + 4 * best + relevance[index] + outline)
    return scores


def _of_matches(lines: Sequence[str], relevance: list[float]) -> list[float]:
    """Every file's first match comes before any file's second, and definitions before uses."""
    in_file: Counter[str] = Counter()
    scores = []
    for line, hit in zip(lines, relevance, strict=True):
        file = line.partition(":")[0]
        in_file[file] += 1
        scores.append(4 / in_file[file] + hit + (2 if _DEFINITION.search(line) else 0))
    return scores


def _relevance(lines: Sequence[str], focus: str) -> list[float]:
    """From 0 to 1, by the words that a line shares with `focus`; a rare one counts for more."""
    wanted = {word[:_STEM_LETTERS] for word in _WORD.findall(focus.lower()) if word not in _COMMON}
    if not wanted:
        return [0.0] * len(lines)

    def shared(line: str) -> set[str]:
        return wanted.intersection(word[:_STEM_LETTERS] for word in _WORD.findall(line.lower()))

    hits = _each(shared, lines)
    spread = Counter(word for words in hits for word in words)
    # Whole numbers add up alike on every version of Python, which keeps prompts reproducible.
    weights = [sum(1000 // spread[word].bit_length() for word in words) for words in hits]
    best = max(weights) or 1
    return [weight / best for weight in weights]
