"""Sets of cases that a count on the page stands for. The count is the size of the set."""

from typing import NamedTuple


class Group(NamedTuple):
    label: str
    """What its cases have in common. A page's address names the group by it."""
    cases: list[int]
    """Places in `Report.cases`."""
