"""Find the code that a task needs: rank files from the index, then the sections of the best."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ues.context.repository import packing
from ues.context.repository.cache import Cache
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
from ues.context.repository.shortlist import reach_for, shortlist
from ues.context.repository.source import Source
from ues.context.repository.terms import Vocabulary
from ues.context.repository.walk import walk
from ues.context.repository.weights import SECTION_WEIGHTS
from ues.errors import InputError, UesError, suggestion
from ues.paths import resolve_inside

MAX_DECLARED_FILES = 200
_MAX_REMEMBERED_FILES = 300


@dataclass(frozen=True)
class Survey:
    """All that is known for a task, before any room is divided."""

    files: FileRanking
    candidates: list[Candidate]
    signals: Signals
    withheld: tuple[Withheld, ...]
    about_tests: bool


class Repository:
    """Searches a folder. With `cache=False` the index stays in memory and nothing is written."""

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
        """Find the excerpts that a task needs.

        `budget` is the room for their text in characters, in total or by bucket.
        `declared` are files or folders that a plan names. No line in `seen` is given again.
        A section that scores under `least_worth` times its bucket's best is not packed; with 0 the
        room is filled, even from files that do not match.
        """
        total = _total(budget)
        seen = list(seen)
        reach = reach_for(total, len({lines.path for lines in seen}))
        survey = self.survey(
            task, declared=declared, history=history, reach=reach, any_file=least_worth == 0
        )
        if not survey.candidates:
            return Evidence((), (), survey.withheld)
        ranked = rank_sections(survey.candidates, survey.signals)
        room = budget if isinstance(budget, Mapping) else packing.divide(total, survey.about_tests)
        chosen, left = packing.choose(packing.unseen(ranked, seen), room, least_worth)
        excerpts = packing.excerpts(chosen, lambda run: reasons(run, survey.signals, survey.files))
        texts = {each.source.path: "".join(each.source.lines) for each in survey.candidates}
        return Evidence(excerpts, packing.pointers(left), survey.withheld, texts)

    def survey(
        self,
        task: str,
        *,
        declared: Iterable[str] = (),
        history: bool = True,
        reach: float = 1,
        any_file: bool = False,
    ) -> Survey:
        """Rank files and score their sections. `reach` scales how many files are read."""
        index = self.index()
        planned, withheld = _declared_files(self.root, index.paths if index else (), declared)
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
        files = rank_files(matches, [*places, *planned], past)
        order = np.argsort(-np.round(files.log_shares, 5), kind="stable")
        order = order[(files.plausible[order] | any_file) & ~np.isin(order, planned)]
        wanted: dict[int, Bucket] = dict.fromkeys(planned, "declared")
        wanted.update(shortlist(index, order, list(places), reach))
        candidates = []
        for file, bucket in wanted.items():
            try:
                source = self._source(index.paths[file])
            except InputError as error:
                withheld.append(Withheld(index.paths[file], error.cause))
                continue
            if source:
                traced = source.sections_at(places.get(file, ()))
                candidates.append(Candidate(file, source, bucket, traced))
        signals: Signals = {}
        if candidates:
            signals = text_signals(candidates, query, matches.rarity)
            signals |= place_signals(candidates, files.log_shares)
            signals |= use_signals(candidates, weighed(signals, SECTION_WEIGHTS))
        about_tests = query.about_tests or any(index.roles[file] == Role.TEST for file in places)
        return Survey(files, candidates, signals, tuple(withheld), about_tests)

    def index(self) -> Index | None:
        """The index, brought up to date with the files. None if there are none."""
        if not (files := walk(self.root)):
            return None
        old, is_first = self._index, self._index is None
        if is_first and (saved := self._cache.load("index")):
            old = Index.from_bytes(saved)
        index = self._index = updated(old, self.root, files, self._vocabulary)
        # Saving costs more than the next process pays to index a few edits again.
        if is_first and index is not old:
            self._cache.save("index", index.to_bytes())
        return index

    def _source(self, path: str) -> Source | None:
        """None if blank. Text always comes from the file itself; only its cutting is remembered."""
        text = read_for_prompt(self.root, path)
        if not text.strip():
            return None
        if len(self._sources) > _MAX_REMEMBERED_FILES:
            self._sources = {}
        known = self._sources.get(path)
        if known is None or known[0] != text:
            known = self._sources[path] = text, Source.cut(path, text, self._vocabulary)
        return known[1]


def _total(budget: int | Mapping[str, int]) -> int:
    room = budget if isinstance(budget, Mapping) else {"references": budget}
    for bucket, size in room.items():
        if bucket not in BUCKETS:
            raise UesError(f"unknown bucket {bucket!r}{suggestion(bucket, BUCKETS)}")
        if size < 0:
            raise UesError(f"a budget cannot be negative: {budget}")
    return sum(room.values())


def _declared_files(
    root: Path, paths: Sequence[str], declared: Iterable[str]
) -> tuple[list[int], list[Withheld]]:
    """The declared files, as indexes into `paths`. A folder stands for the files in it."""
    files: dict[int, None] = {}
    withheld = []
    for spelling in declared:
        within = []
        if real := resolve_inside(root, spelling.replace("\\", "/")):
            prefix = "".join(f"{step}/" for step in real.relative_to(root).parts)
            within = [file for file, path in enumerate(paths) if f"{path}/".startswith(prefix)]
        if not within:
            withheld.append(Withheld(spelling, "is missing, ignored or outside the repository"))
        elif len(files.keys() | within) > MAX_DECLARED_FILES:
            withheld.append(Withheld(spelling, f"goes past {MAX_DECLARED_FILES} declared files"))
        else:
            files |= dict.fromkeys(within)
    return list(files), withheld
