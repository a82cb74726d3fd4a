"""Find the code that a task needs: rank files from the index, then the sections of the best."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ues.context.repository import packing
from ues.context.repository.cache import Cache
from ues.context.repository.declared import declared_files
from ues.context.repository.evidence import BUCKETS, Bucket, Evidence, LineRange, Withheld
from ues.context.repository.file_ranking import FileRanking, rank_files
from ues.context.repository.file_signals import Matches, history_signals
from ues.context.repository.history import recent_commits
from ues.context.repository.index import Index, updated
from ues.context.repository.query import MAX_TASK_CHARACTERS, named_places, parse_task
from ues.context.repository.roles import Role
from ues.context.repository.safety import read_for_prompt
from ues.context.repository.scoring import Signals, weighed
from ues.context.repository.section_ranking import rank_sections, reasons
from ues.context.repository.section_signals import (
    Candidate,
    place_signals,
    text_signals,
    use_signals,
)
from ues.context.repository.source import Source
from ues.context.repository.terms import Integers, Vocabulary
from ues.context.repository.walk import walk
from ues.context.repository.weights import SECTION_WEIGHTS
from ues.errors import InputError, UesError, suggestion

_USUAL_ROOM = 12_000
_MAX_REMEMBERED_FILES = 300


@dataclass(frozen=True)
class _Reading:
    """How much of a ranking is read, for the usual room. Parsing is most of a search's time."""

    files: int
    least_bytes: int
    """Small files are read beyond `files`, until they come to this."""
    most_bytes: int

    def of(self, sizes: Integers, reach: float) -> int:
        """How many files of these sizes. One huge file does not crowd out all others."""
        totals = np.cumsum(np.clip(sizes, _LEAST_COST_BYTES, self.most_bytes // 4))
        least, most = np.searchsorted(
            totals, [self.least_bytes * reach, self.most_bytes * reach], "right"
        )
        return int(min(max(self.files * reach, least), most))


_LEAST_COST_BYTES = 1000
_READINGS: dict[Bucket, _Reading] = {
    "references": _Reading(files=9, least_bytes=60_000, most_bytes=260_000),
    "tests": _Reading(files=2, least_bytes=6_000, most_bytes=40_000),
}


@dataclass(frozen=True)
class Survey:
    """All that is known for a task, before any room is divided."""

    files: FileRanking
    candidates: list[Candidate]
    signals: Signals
    withheld: tuple[Withheld, ...]
    about_tests: bool


class Repository:
    """With `cache=False` the index stays in memory and nothing is written."""

    def __init__(self, root: Path | str, cache: bool = True) -> None:
        self.root = Path(os.path.realpath(root))
        if not self.root.is_dir():
            raise InputError(Path(root), "is not a folder")
        self._cache = Cache(self.root, enabled=cache)
        self._vocabulary = Vocabulary()
        self._index: Index | None = None
        self._sources: dict[str, tuple[str, Source]] = {}

    def find(
        self,
        task: str,
        *,
        budget: int | Mapping[str, int],
        declared: Iterable[str] = (),
        seen: Iterable[LineRange] = (),
        history: bool = True,
        least_worth: float | None = None,
    ) -> Evidence:
        """`budget` is the room for the excerpts' text in characters, in all or by bucket.

        `declared` are files or folders that a plan names. No line in `seen` is given again.
        A section that scores under `least_worth` times its bucket's best is not packed; with 0 the
        room is filled, even from files that do not match.
        """
        total = _total(budget)
        seen = list(seen)
        explored = len({lines.path for lines in seen})
        reach = max(total / _USUAL_ROOM, 1) ** 0.5 + explored / 12
        survey = self.survey(
            task, declared=declared, history=history, reach=reach, any_file=least_worth == 0
        )
        if not survey.candidates:
            return Evidence((), (), survey.withheld)
        ranked = rank_sections(survey.candidates, survey.signals)
        room = budget if isinstance(budget, Mapping) else packing.divide(total, survey.about_tests)
        chosen, left = packing.choose(packing.unseen(ranked, seen), room, least_worth)
        excerpts = packing.excerpts(chosen, lambda run: reasons(run, survey.signals, survey.files))
        return Evidence(excerpts, packing.pointers(left), survey.withheld)

    def survey(
        self,
        task: str,
        *,
        declared: Iterable[str] = (),
        history: bool = True,
        reach: float = 1,
        any_file: bool = False,
    ) -> Survey:
        """`reach` scales how many files are read."""
        index = self.index()
        planned, withheld = declared_files(self.root, index.paths if index else (), declared)
        if not index:
            return Survey(
                FileRanking({}, np.zeros(0), np.zeros(0, bool)), [], {}, tuple(withheld), False
            )
        if len(task) > MAX_TASK_CHARACTERS:  # a long log has its cause at one end or the other
            task = f"{task[: MAX_TASK_CHARACTERS // 2]}\n{task[-MAX_TASK_CHARACTERS // 2 :]}"
        query = parse_task(task, self._vocabulary)
        matches = Matches(index, query)
        places = named_places(task, index.paths)
        commits = recent_commits(self.root, self._cache) if history else []
        past = history_signals(commits, index, query, self._vocabulary) if commits else {}
        files = rank_files(matches, places, planned, past)
        candidates = self._read(index, planned, "declared", withheld)
        order = np.argsort(-np.round(files.log_shares, 5), kind="stable")
        order = order[(files.plausible[order] | any_file) & ~np.isin(order, planned)]
        for bucket, reading in _READINGS.items():
            own = order[(index.roles[order] == Role.TEST) == (bucket == "tests")]
            own = own[: reading.of(index.stamps[own, 0], reach)]
            candidates += self._read(index, own.tolist(), bucket, withheld)
        signals: Signals = {}
        if candidates:
            signals = text_signals(candidates, query, matches.rarity)
            signals |= place_signals(candidates, files.log_shares, places)
            signals |= use_signals(candidates, weighed(signals, SECTION_WEIGHTS))
        about_tests = query.about_tests or any(index.roles[file] == Role.TEST for file in places)
        return Survey(files, candidates, signals, tuple(withheld), about_tests)

    def index(self) -> Index | None:
        """Brought up to date with the files. None if there are none."""
        if not (files := walk(self.root)):
            return None
        old = self._index
        if old is None and (saved := self._cache.load("index")):
            old = Index.from_bytes(saved)
        index = self._index = updated(old, self.root, files, self._vocabulary)
        if index is not old:
            self._cache.save("index", index.to_bytes())
        return index

    def _read(
        self, index: Index, files: Sequence[int], bucket: Bucket, withheld: list[Withheld]
    ) -> list[Candidate]:
        """Text always comes from the file itself; only its cutting is remembered."""
        if len(self._sources) > _MAX_REMEMBERED_FILES:
            self._sources = {}
        candidates = []
        for file in files:
            path = index.paths[file]
            try:
                text = read_for_prompt(self.root, path)
            except InputError as error:
                withheld.append(Withheld(path, error.cause))
                continue
            if text.strip():
                known = self._sources.get(path)
                if known is None or known[0] != text:
                    known = self._sources[path] = text, Source.cut(path, text, self._vocabulary)
                candidates.append(Candidate(file, known[1], bucket))
        return candidates


def _total(budget: int | Mapping[str, int]) -> int:
    room = budget if isinstance(budget, Mapping) else {"references": budget}
    for bucket, size in room.items():
        if bucket not in BUCKETS:
            raise UesError(f"unknown bucket {bucket!r}{suggestion(bucket, BUCKETS)}")
        if size < 0:
            raise UesError(f"a budget cannot be negative: {budget}")
    return sum(room.values())
