"""Which tasks may not run side by side.

A set of tasks is an integer with a bit for each task. Striking out all that conflict with a
chosen task is then one operation, even when thousands of them write the same file.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ues.workflow.plans.paths import PathParts, path_parts
from ues.workflow.plans.plan import Task

TaskSet = int


def set_of(indexes: Iterable[int]) -> TaskSet:
    return sum(1 << index for index in indexes)


def first(tasks: TaskSet) -> int:
    return (tasks & -tasks).bit_length() - 1


def members(tasks: TaskSet) -> Iterator[int]:
    while tasks:
        yield first(tasks)
        tasks &= tasks - 1


class _PathIndex:
    """The tasks that use each place in one way, reading or writing."""

    def __init__(self, places_by_task: Iterable[Iterable[PathParts]]) -> None:
        self._at: dict[PathParts, TaskSet] = defaultdict(int)
        self._below: dict[PathParts, TaskSet] = defaultdict(int)
        for index, places in enumerate(places_by_task):
            for place in places:
                self._at[place] |= 1 << index
                for depth in range(len(place)):
                    self._below[place[:depth]] |= 1 << index

    def overlapping(self, places: Iterable[PathParts]) -> TaskSet:
        """The users of these places, of a folder that holds one, or of a file in one."""
        found = 0
        for place in places:
            found |= self._below.get(place, 0)
            for depth in range(len(place) + 1):
                found |= self._at.get(place[:depth], 0)
        return found


class Conflicts:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._read = [set(map(path_parts, task.files.read)) for task in tasks]
        # A task that declares nothing may touch anything, so it counts as writing the root.
        self._written = [
            set(map(path_parts, task.files.written)) or (set() if task.files.read else {()})
            for task in tasks
        ]
        self._readers = _PathIndex(self._read)
        self._writers = _PathIndex(self._written)

    def other_writers(self, index: int, path: str) -> TaskSet:
        """The other tasks that may write `path`."""
        return self._writers.overlapping([path_parts(path)]) & ~(1 << index)

    def of(self, index: int) -> TaskSet:
        """The other tasks that write what this one uses, or use what it writes."""
        read, written = self._read[index], self._written[index]
        found = self._writers.overlapping(read | written) | self._readers.overlapping(written)
        return found & ~(1 << index)
