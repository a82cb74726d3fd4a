"""Separates changed pixels into regions, and ties each region to the elements under it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ues.visual.box import Box
from ues.visual.changes import Indexes
from ues.visual.raster import Mask

CELL = 8
"""Changes in cells that touch are one region, so a changed word is not a region for each letter."""
MAX_ELEMENTS_NAMED = 3


@dataclass(frozen=True)
class Region:
    box: Box
    pixels: int


def separate(mask: Mask, limit: int) -> tuple[list[Region], int]:
    """The largest `limit` regions with exact boxes, and how many there are in all."""
    # A packed byte holds the eight pixels of one row of a cell.
    per_row = np.bitwise_count(np.packbits(mask, axis=1))
    per_cell = np.add.reduceat(per_row, np.arange(0, len(mask), CELL), axis=0, dtype=np.uint8)
    labels = _label(per_cell > 0)
    sizes = np.bincount(labels.ravel(), weights=per_cell.ravel(), minlength=1)
    total = int(np.count_nonzero(sizes))
    regions = []
    for label in np.argsort(-sizes, kind="stable")[: min(limit, total)]:
        cells = labels == label
        coarse = _bounds(cells)
        around = Box(*(side * CELL for side in coarse))
        part = mask[around.slices()]
        own = cells[coarse.slices()].repeat(CELL, axis=0).repeat(CELL, axis=1)
        own = own[: part.shape[0], : part.shape[1]]
        own &= part
        x, y, width, height = _bounds(own)
        regions.append(Region(Box(around.x + x, around.y + y, width, height), int(sizes[label])))
    return regions, total


def _label(cells: Mask) -> Indexes:
    """A number for each cell, shared by those that touch at a side or a corner; 0 for the unset."""
    starts = cells.copy()
    starts[:, 1:] &= ~cells[:, :-1]
    runs = starts.cumsum().reshape(cells.shape) * cells
    # Two runs touch if the one that starts further right has the other above or below its start.
    padded, (rows, columns) = np.pad(runs, 1), np.nonzero(starts)
    other = np.concatenate([padded[rows + dy, columns + dx] for dy in (0, 2) for dx in (0, 1)])
    one = np.tile(runs[starts], 4)[other > 0]
    other = other[other > 0]
    # Union-find on all pairs at once: hang each root under a lower one, and flatten the trees.
    roots = np.arange(len(rows) + 1)
    while (roots[one] != roots[other]).any():
        ends = roots[one], roots[other]
        np.minimum.at(roots, np.maximum(*ends), np.minimum(*ends))
        while (roots[roots] != roots).any():
            roots = roots[roots]
    labels: Indexes = roots[runs]
    return labels


def _bounds(mask: Mask) -> Box:
    rows, columns = (np.flatnonzero(mask.any(axis=axis))[[0, -1]].tolist() for axis in (1, 0))
    return Box(columns[0], rows[0], columns[1] - columns[0] + 1, rows[1] - rows[0] + 1)


def elements_under(region: Box, elements: Sequence[tuple[str, Box]]) -> list[str]:
    """The labels of the elements that fit the region best, so that a button beats its page."""
    fits = {}
    for name, box in elements:
        if (shared := region.intersection(box).area) > 0:
            fits[name] = shared / (region.area + box.area - shared)
    best = sorted(fits, key=lambda name: -fits[name])[:MAX_ELEMENTS_NAMED]
    return [name for name in best if fits[name] >= fits[best[0]] / 2]
