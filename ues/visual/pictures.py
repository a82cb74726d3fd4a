"""The images that a failure leaves to look at: expected, actual, diff, and crops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ues.errors import counted, location
from ues.outputs import check_output, write_output
from ues.visual.box import Box
from ues.visual.changes import between
from ues.visual.outputs import ANY_IMAGE, IMAGE
from ues.visual.pixels import PixelDiff
from ues.visual.png import Png, stamped
from ues.visual.raster import Mask, Pixels, Raster, encode, strips
from ues.visual.regions import elements_under, separate

MAX_CROPS = 5
MAX_CROP_WIDTH, MAX_CROP_HEIGHT = 800, 400
_MARGIN = 16
_ELEMENT_MARGIN = 48
_GUTTER = 8
_GUTTER_COLOUR = (128, 128, 128, 255)
_CHANGED = 255
# The diff shows the page as pale grey, and what changed as red.
_DIFF_PALETTE = bytes(170 + level // 3 for level in range(_CHANGED) for _ in "rgb") + b"\xff\0\0"


@dataclass(frozen=True)
class Crop:
    box: dict[str, float | None]
    pixels: int
    elements: list[str]
    crop: str
    """An image of the region as expected, as it is, and as a diff."""
    area: Box = field(repr=False)


@dataclass(frozen=True)
class FailureImages:
    images: dict[str, str]
    """The files of `expected`, `actual` and `diff`."""
    region_count: int
    regions: list[Crop]

    def describe_regions(self) -> list[str]:
        lines = [
            f"region {number}: {crop.area}, {counted(crop.pixels, 'pixel')}"
            + (f", on {', '.join(crop.elements)}" if crop.elements else "")
            for number, crop in enumerate(self.regions, 1)
        ]
        more = self.region_count - len(self.regions)
        return [*lines, f"and {counted(more, 'smaller region')}"] if more else lines

    def describe_files(self) -> list[str]:
        files = self.images | {f"region {n}": one.crop for n, one in enumerate(self.regions, 1)}
        return [f"{name + ':':10}{location(Path(file))}" for name, file in files.items()]


def write_pictures(
    diff: PixelDiff, stem: Path, elements: Sequence[tuple[str, Box]] = ()
) -> FailureImages:
    """Write `<stem>.expected.png` and the rest. `elements` are labelled boxes in image pixels."""
    mask = _mask(diff)
    regions, count = separate(mask, MAX_CROPS)
    names = ["diff", "expected", "actual", *(f"region-{n + 1}" for n in range(len(regions)))]
    files = {name: stem.with_name(f"{stem.name}.{name}.png") for name in names}
    copy = ANY_IMAGE if files["diff"].exists() else IMAGE
    kinds = dict.fromkeys(names, IMAGE) | {"expected": copy, "actual": copy}
    for name in names:
        check_output(files[name], kinds[name], inputs=[diff.expected.file, diff.actual.file])

    def write(name: str, content: bytes) -> str:
        write_output(files[name], content, kinds[name])
        return str(files[name])

    canvas = Box(0, 0, mask.shape[1], mask.shape[0])
    views = [_view(region.box.padded(_MARGIN), canvas, mask) for region in regions]
    # One image is decoded at a time, to bound the memory that a long page takes.
    before = _cut(Raster(diff.expected), views)
    actual = Raster(diff.actual)
    after, marked = _cut(actual, views), _marked(actual, mask)
    del actual
    colours = np.frombuffer(_DIFF_PALETTE, np.uint8).reshape(-1, 3)
    colours = np.pad(colours, ((0, 0), (0, 1)), constant_values=255)
    crops = []
    for index, (region, view) in enumerate(zip(regions, views, strict=True)):
        panels = _joined([before[index], after[index], colours[marked[view.slices()]]])
        file = write(f"region-{index + 1}", stamped(encode(panels)))
        under = elements_under(region.box, elements)
        crops.append(Crop(region.box.sides(), region.pixels, under, file, region.box))
    diff_file = write("diff", stamped(encode(marked, _DIFF_PALETTE)))
    copies = {name: write(name, getattr(diff, name).data) for name in ("expected", "actual")}
    return FailureImages(copies | {"diff": diff_file}, count, crops)


def write_outlines(screenshot: Png, boxes: dict[Path, Box]) -> list[Path]:
    """Crop around each box, with the box outlined. One that is off the image is left out."""
    raster = Raster(screenshot)
    written = []
    for file, box in boxes.items():
        if box.intersection(raster.bounds).area > 0:
            view = _view(box.padded(_ELEMENT_MARGIN), raster.bounds)
            pixels = raster.read(view)
            outline = np.zeros(pixels.shape[:2], np.bool_)
            outline[box.padded(2).in_image(view, 1).slices()] = True
            outline[box.in_image(view, 1).slices()] = False
            pixels[outline] = (255, 0, 0, 255)
            write_output(file, stamped(encode(pixels)), IMAGE)
            written.append(file)
    return written


def _mask(diff: PixelDiff) -> Mask:
    expected, actual = diff.expected, diff.actual
    if diff.changes:
        return diff.changes.mask(*expected.size)
    # The sizes differ. The diff has the actual image's, so that it never outgrows both.
    changes = between(Raster(expected), Raster(actual), diff.threshold)
    mask = changes.mask(*actual.size)
    mask[min(expected.height, actual.height - (actual.height < expected.height)) :] = True
    mask[:, min(expected.width, actual.width - (actual.width < expected.width)) :] = True
    return mask


def _view(box: Box, canvas: Box, mask: Mask | None = None) -> Box:
    """The box in whole pixels, cut to a size that is quick to write and to see."""
    rows, columns = box.intersection(canvas).slices()
    height = min(rows.stop - rows.start, MAX_CROP_HEIGHT)
    width = min(columns.stop - columns.start, MAX_CROP_WIDTH)
    left = columns.start
    if mask is not None:
        first_change = int(mask[rows.start : rows.start + height, columns].any(axis=0).argmax())
        left = min(left + max(first_change - _MARGIN, 0), columns.stop - width)
    return Box(left, rows.start, width, height)


def _cut(raster: Raster, views: list[Box]) -> list[Pixels]:
    """What lies past the edge of the image is transparent."""
    parts = []
    for view in views:
        part = np.zeros((int(view.height), int(view.width), 4), np.uint8)
        if view.intersection(raster.bounds).area:
            pixels = raster.read(view)
            part[: pixels.shape[0], : pixels.shape[1]] = pixels
        parts.append(part)
    return parts


def _marked(raster: Raster, mask: Mask) -> Pixels:
    marked = np.empty(mask.shape, np.uint8)
    for strip in strips(raster.bounds):
        part = strip.slices()
        green = np.minimum(raster.read(strip)[..., 1], _CHANGED - 1)
        marked[part] = green | mask[part] * np.uint8(_CHANGED)
    return marked


def _joined(panels: list[Pixels]) -> Pixels:
    height, width = panels[0].shape[:2]
    axis = 0 if width > 2 * height or width > MAX_CROP_WIDTH / 2 else 1
    shape = (_GUTTER, width, 4) if axis == 0 else (height, _GUTTER, 4)
    gutter = np.full(shape, _GUTTER_COLOUR, np.uint8)
    return np.concatenate([part for panel in panels for part in (gutter, panel)][1:], axis=axis)
