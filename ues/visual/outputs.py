"""The kinds of image that commands write, and how an earlier one is message from a user's own."""

from pathlib import Path

from ues.errors import InputError
from ues.outputs import OutputKind
from ues.visual.png import PALETTE, RGBA, SIGNATURE, Png, assemble, is_stamped

_FILTER_UP = 2


def _is_our_image(file: Path, content: bytes) -> bool:
    if is_stamped(content):
        return True
    # Crops and diffs from 0.1.0 have no stamp, but only our encoder gives these exact bytes.
    try:
        png = Png.load(content, label=str(file))
        rows = png.inflate() if png.colour in (RGBA, PALETTE) else b""
    except InputError:
        return False
    return set(rows[:: len(rows) // png.height or 1]) == {_FILTER_UP} and content == assemble(
        png.size, png.colour, memoryview(rows), level=1, palette=png.palette
    )


def _is_png(_: Path, content: bytes) -> bool:
    return content.startswith(SIGNATURE)


IMAGE = OutputKind("PNG image", (".png",), _is_our_image)
"""A crop, a diff or a screenshot. Write it `stamped`."""

ANY_IMAGE = OutputKind("PNG image", (".png",), _is_png)
"""An image that is known to be ours by where it lies: in our cache, or beside our diff."""

NAMED_BASELINE = OutputKind("PNG image", (".png",), _is_png, needs_backup=lambda _: True)
"""The file that `--baseline` names. It may be a design and not a screenshot, so it is backed up."""
