"""A rectangle, in CSS pixels for an element and in image pixels for a change."""

import math
from typing import NamedTuple


class Box(NamedTuple):
    """A side that was not measured is NaN, so that every comparison with it fails."""

    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def measured(self) -> bool:
        return not any(map(math.isnan, self))

    def intersection(self, other: "Box") -> "Box":
        x, y = max(self.x, other.x), max(self.y, other.y)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def union(self, other: "Box") -> "Box":
        x, y = min(self.x, other.x), min(self.y, other.y)
        return Box(x, y, max(self.right, other.right) - x, max(self.bottom, other.bottom) - y)

    def protrusion(self, outer: "Box") -> float:
        """How far this box sticks out of `outer`; zero or less if it lies inside."""
        return max(
            outer.x - self.x, outer.y - self.y, self.right - outer.right, self.bottom - outer.bottom
        )

    def padded(self, margin: float) -> "Box":
        x, y, width, height = self
        return Box(x - margin, y - margin, width + 2 * margin, height + 2 * margin)

    def in_image(self, shown: "Box", scale: float) -> "Box":
        """Where this part of a page lies in a screenshot of the part `shown`."""
        x, y = self.x - shown.x, self.y - shown.y
        return Box(x * scale, y * scale, self.width * scale, self.height * scale)

    def slices(self) -> tuple[slice, slice]:
        """The rows and columns of every pixel that the box touches."""
        return (
            slice(max(math.floor(self.y), 0), max(math.ceil(self.bottom), 0)),
            slice(max(math.floor(self.x), 0), max(math.ceil(self.right), 0)),
        )

    def sides(self) -> dict[str, float | None]:
        return {side: plain(value) for side, value in self._asdict().items()}

    def __str__(self) -> str:
        x, y, width, height = map(plain, self)
        return f"{width}x{height} at {x},{y}"


def plain(number: float) -> float | None:
    """A measure as people write it: `12` for 12.0, at most three decimals, and None for NaN."""
    if math.isnan(number):
        return None
    rounded = round(number, 3)
    return int(rounded) if rounded == int(rounded) else rounded
