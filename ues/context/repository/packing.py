"""Fill the buckets by value per character, and point at what is left."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby

from ues.context.repository.evidence import BUCKETS, Bucket, Excerpt, LineRange, Pointer
from ues.context.repository.outline import SECTION_CHARACTERS
from ues.context.repository.section_ranking import Ranked

MAX_POINTERS = 12
_POINTERS_PER_FILE = 2
_DECLARED_SHARE = 0.6
_TESTS_SHARE = 0.05
_TESTS_SHARE_IF_ABOUT_TESTS = 0.3
# A section that is worth less than this share of its bucket's best is left out, even with room.
_LEAST_WORTH: dict[Bucket, float] = {"declared": 0.0, "tests": 0.02, "references": 0.001}


def divide(budget: int, about_tests: bool) -> dict[str, int]:
    declared = int(budget * _DECLARED_SHARE)
    tests = int(budget * (_TESTS_SHARE_IF_ABOUT_TESTS if about_tests else _TESTS_SHARE))
    tests = max(tests, min(SECTION_CHARACTERS, budget // 8))
    return {"declared": declared, "tests": tests, "references": budget - declared - tests}


def unseen(ranked: Iterable[Ranked], seen: Iterable[LineRange]) -> Iterator[Ranked]:
    """The parts of sections that lie outside every seen range."""
    by_path: dict[str, list[range]] = {}
    for lines in seen:
        by_path.setdefault(lines.path, []).append(range(lines.start_line - 1, lines.end_line))
    for each in ranked:
        if not (ranges := by_path.get(each.candidate.source.path)):
            yield each
            continue
        numbers = range(each.section.start, each.section.end)
        for was_seen, run in groupby(numbers, lambda line: any(line in one for one in ranges)):
            if not was_seen:
                part = list(run)
                yield _narrowed(each, part[0], part[-1] + 1)


def _narrowed(whole: Ranked, start: int, end: int) -> Ranked:
    size = sum(map(len, whole.candidate.source.lines[start:end]))
    return replace(whole, section=replace(whole.section, start=start, end=end), size=size)


def choose(
    ranked: Iterable[Ranked], room: Mapping[str, int], least_worth: float | None = None
) -> tuple[list[Ranked], list[Ranked]]:
    """The sections to pack, and all the others, best first."""
    waiting: dict[Bucket, list[Ranked]] = {bucket: [] for bucket in BUCKETS}
    slight = []
    for each in ranked:
        bucket = each.candidate.bucket
        least = _LEAST_WORTH[bucket] if least_worth is None or bucket == "declared" else least_worth
        if waiting[bucket] and each.score < waiting[bucket][0].score * least:
            slight.append(each)
        else:
            waiting[bucket].append(each)
    chosen: list[Ranked] = []

    def fill(bucket: Bucket, free: int, *, skipping: bool) -> int:
        left: list[Ranked] = []
        for each in waiting[bucket]:
            if each.size <= free and (skipping or not left):
                chosen.append(each)
                free -= each.size
            else:
                left.append(each)
        waiting[bucket] = left
        return free

    spare = sum(fill(bucket, room.get(bucket, 0), skipping=False) for bucket in BUCKETS)
    for bucket in ("declared", "references", "tests"):
        spare = fill(bucket, spare, skipping=True)
    return chosen, sorted(chain(slight, *waiting.values()), key=_best_first)


def _best_first(each: Ranked) -> tuple[float, int]:
    return -round(each.score, 9), each.place


def excerpts(
    chosen: Iterable[Ranked], explain: Callable[[Sequence[Ranked]], tuple[str, ...]]
) -> tuple[Excerpt, ...]:
    """Neighbouring sections become one excerpt."""
    runs: list[list[Ranked]] = []
    for each in sorted(chosen, key=lambda each: (each.place, each.section.start)):
        last = runs[-1][-1] if runs else None
        if last and last.candidate is each.candidate and last.section.end == each.section.start:
            runs[-1].append(each)
        else:
            runs.append([each])
    runs.sort(key=lambda run: min(map(_best_first, run)))
    merged = (_excerpt(run, explain(run)) for run in runs)
    return tuple(excerpt for excerpt in merged if not excerpt.text.isspace())


def _excerpt(run: Sequence[Ranked], reasons: tuple[str, ...]) -> Excerpt:
    candidate, start, end = run[0].candidate, run[0].section.start, run[-1].section.end
    return Excerpt(
        candidate.source.path,
        start + 1,
        end,
        "".join(candidate.source.lines[start:end]),
        candidate.bucket,
        round(max(each.score for each in run), 4),
        reasons,
        tuple(dict.fromkeys(filter(None, map(_symbol, run)))),
    )


def pointers(left: Iterable[Ranked]) -> tuple[Pointer, ...]:
    """One for each definition, over all of it."""
    found: dict[tuple[str, str], Pointer] = {}
    for each in left:
        if each.score < _LEAST_WORTH["references"]:
            break
        source, span = each.candidate.source, each.section.owner or each.section
        if sum(path == source.path for path, _ in found) == _POINTERS_PER_FILE:
            continue
        end = min(span.end, len(source.lines))
        pointer = Pointer(
            source.path,
            span.start + 1,
            end,
            _symbol(each),
            each.candidate.bucket,
            round(each.score, 4),
        )
        found.setdefault((pointer.path, pointer.symbol), pointer)
        if len(found) == MAX_POINTERS:
            break
    return tuple(found.values())


def _symbol(each: Ranked) -> str:
    return ".".join(each.section.owner.names) if each.section.owner else ""
