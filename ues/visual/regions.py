"""Separates changed pixels into regions, and ties each region to the elements under it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ues.visual.box import Box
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
    from skimage.measure import label, regionprops

    # A packed byte holds the eight pixels of one row of a cell.
    per_row = np.bitwise_count(np.packbits(mask, axis=1))
    per_cell = np.add.reduceat(per_row, np.arange(0, len(mask), CELL), axis=0, dtype=np.uint8)
    labels, total = label(per_cell > 0, connectivity=2, return_num=True)  # type: ignore[no-untyped-call]
    sizes = np.bincount(labels.ravel(), weights=per_cell.ravel())[1:]
    found = regionprops(labels)  # type: ignore[no-untyped-call]
    regions = []
    for index in np.argsort(-sizes, kind="stable")[:limit]:
        top, left, bottom, right = (side * CELL for side in found[index].bbox)
        part = mask[top:bottom, left:right]
        cells = found[index].image.repeat(CELL, axis=0).repeat(CELL, axis=1)
        own = cells[: part.shape[0], : part.shape[1]]
        own &= part
        rows, columns = np.flatnonzero(own.any(axis=1)), np.flatnonzero(own.any(axis=0))
        x, y = int(columns[0]), int(rows[0])
        box = Box(left + x, top + y, int(columns[-1]) - x + 1, int(rows[-1]) - y + 1)
        regions.append(Region(box, int(sizes[index])))
    return regions, total


def elements_under(region: Box, elements: Sequence[tuple[str, Box]]) -> list[str]:
    """The labels of the elements that fit the region best, so that a button beats its page."""
    fits = {}
    for name, box in elements:
        if (shared := region.intersection(box).area) > 0:
            fits[name] = shared / (region.area + box.area - shared)
    best = sorted(fits, key=lambda name: -fits[name])[:MAX_ELEMENTS_NAMED]
    return [name for name in best if fits[name] >= fits[best[0]] / 2]
