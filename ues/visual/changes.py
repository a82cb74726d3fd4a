"""Which pixels differ between two images, kept only for the rows where some do."""

from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ues.visual.box import Box
from ues.visual.raster import Mask, Pixels, Raster, strips

Indexes: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Patch:
    """Row `i` of the mask stands for `heights[i]` equal rows of the image, from `tops[i]` down.

    Column `j` stands for `widths[j]` equal columns.
    """

    mask: Mask
    tops: Indexes
    heights: Indexes
    widths: Indexes

    @classmethod
    def at(cls, mask: Mask, top: int) -> "Patch":
        heights, widths = (np.ones(side, np.intp) for side in mask.shape)
        return cls(mask, np.arange(top, top + len(mask)), heights, widths)

    def count(self) -> int:
        per_row = np.bitwise_count(np.packbits(self.mask, axis=1)).sum(axis=1, dtype=np.intp)
        wide = np.flatnonzero(self.widths > 1)
        per_row += self.mask[:, wide] @ (self.widths[wide] - 1)
        return int(per_row @ self.heights)

    def bounds(self) -> Box:
        rows, columns = np.flatnonzero(self.mask.any(axis=1)), np.flatnonzero(self.mask.any(axis=0))
        top, bottom = int(self.tops[rows[0]]), int(self.tops[rows[-1]] + self.heights[rows[-1]])
        left, right = (int(self.widths[:edge].sum()) for edge in (columns[0], columns[-1] + 1))
        return Box(left, top, right - left, bottom - top)


@dataclass(frozen=True, slots=True)
class Changes:
    patches: list[Patch]
    """None of them is empty."""

    @classmethod
    def of_mask(cls, mask: Mask) -> "Changes":
        return cls([Patch.at(mask, 0)] if mask.any() else [])

    def count(self) -> int:
        return sum(patch.count() for patch in self.patches)

    def bounds(self) -> Box | None:
        boxes = [patch.bounds() for patch in self.patches]
        return reduce(Box.union, boxes) if boxes else None

    def mask(self, width: int, height: int) -> Mask:
        whole = np.zeros((height, width), np.bool_)
        for patch in self.patches:
            columns = slice(patch.widths.sum())
            whole[patch.tops, columns] = patch.mask.repeat(patch.widths, axis=1)
            for row in np.flatnonzero(patch.heights > 1):
                top = patch.tops[row]
                whole[top : top + patch.heights[row], columns] = whole[top, columns]
        return whole


def exceeding(one: Pixels, other: Pixels, threshold: int) -> Mask:
    """The pixels of two RGBA arrays where some channel differs by more than `threshold`."""
    distance = np.maximum(one, other)
    least = np.minimum(one, other)
    distance -= least
    distance[least[..., 3] == 0, :3] = 0  # a colour that is fully transparent is no colour
    # The four flags of a pixel, read as one number, are zero only if none is set.
    differs: Mask = (distance > threshold).view(np.uint32)[..., 0] != 0
    return differs


def between(expected: Raster, actual: Raster, threshold: int) -> Changes:
    """The changes in the area that both images cover."""
    patches = []
    for strip in strips(expected.bounds.intersection(actual.bounds)):
        mask = exceeding(expected.read(strip), actual.read(strip), threshold)
        if mask.any():
            patches.append(Patch.at(mask, int(strip.y)))
    return Changes(patches)
