"""The fast comparison gives what a plain Pillow decode gives."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ues import compare_images
from ues.visual import bands, scanlines


def filtered(pixels, filters):
    height, _, channels = pixels.shape
    own = pixels.reshape(height, -1).astype(int)
    padded = np.pad(own, ((1, 0), (channels, 0)))
    left, up, corner = padded[1:, :-channels], padded[:-1, channels:], padded[:-1, :-channels]
    near = np.stack([left, up, corner])
    paeth = np.take_along_axis(near, abs(left + up - corner - near).argmin(axis=0)[None], 0)[0]
    guesses = np.stack([own * 0, left, up, (left + up) // 2, paeth])
    rows = own - guesses[filters, np.arange(height)]
    return np.column_stack([filters, rows]).astype(np.uint8).tobytes()


def by_pillow(expected, actual, threshold):
    one, other = (
        np.asarray(Image.open(io.BytesIO(png)).convert("RGBA"), int) for png in (expected, actual)
    )
    distance = abs(one - other)
    distance[(one[..., 3] == 0) | (other[..., 3] == 0), :3] = 0
    return distance.max(axis=2) > threshold


@settings(max_examples=400)
@given(
    seed=st.integers(0, 2**32),
    size=st.tuples(st.integers(1, 60), st.integers(1, 30)),
    channels=st.sampled_from([(3, 3), (3, 3), (4, 4), (3, 4)]),
    kinds=st.lists(st.integers(0, 4), min_size=1, max_size=6),
    threshold=st.sampled_from([0, 16, 200]),
    strip_bytes=st.sampled_from([1, 500, 1 << 20]),
)
def test_it_equals_pillow(make_png, seed, size, channels, kinds, threshold, strip_bytes):
    rng = np.random.default_rng(seed)
    width, height = size
    # Like a page: few colours, and rows and columns that repeat.
    colours = rng.choice([0, 8, 16, 17, 128, 250, 255], (4, 4, 4)).astype(np.uint8)
    before = colours[np.sort(rng.integers(0, 4, height))][:, np.sort(rng.integers(0, 4, width))]
    before[..., 3] |= 255 if 3 in channels else 0
    after = before.copy()
    for y, x, tall, wide in rng.integers(0, max(size), (rng.integers(0, 3), 4)):
        after[y % height : y + tall, x % width : x + wide, rng.integers(4)] += rng.choice(
            colours.ravel()
        )
    filters = rng.choice(kinds, height)
    other_filters = np.where(rng.random(height) < 0.1, rng.integers(0, 5, height), filters)
    expected, actual = (
        make_png(width, height, filtered(image[..., :count], row), colour={3: 2, 4: 6}[count])
        for image, count, row in zip(
            (before, after), channels, (filters, other_filters), strict=True
        )
    )
    mask = by_pillow(expected, actual, threshold)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bands, "STRIP_BYTES", strip_bytes)
        patch.setattr(bands, "MIN_DROPPED", 1)
        patch.setattr(scanlines, "MIN_SHARED_BYTES", 300)
        diff = compare_images(expected, actual, threshold=threshold)

    assert diff.different_pixels == mask.sum()
    box = Image.fromarray(mask).getbbox()
    assert diff.bounds == (box and (box[0], box[1], box[2] - box[0], box[3] - box[1]))
    if diff.changes:
        assert np.array_equal(diff.changes.mask(width, height), mask)


def test_equal_filtered_rows_under_a_change_still_count(make_png):
    """Under Up, one changed row changes every row below it without touching their bytes."""
    below = b"\2\0\0\0" * 9
    diff = compare_images(
        make_png(1, 10, b"\0\0\0\0" + below), make_png(1, 10, b"\0\0\0\xff" + below)
    )
    assert (diff.different_pixels, diff.bounds) == (10, (0, 0, 1, 10))


@given(seed=st.integers(0, 2**32), strip_bytes=st.sampled_from([1, 1500, 1 << 20]))
@settings(max_examples=200)
def test_it_equals_pillow_on_sparse_filtered_bytes(make_png, seed, strip_bytes):
    """Zeros after the Average filter decode to a fading tail, not to one colour."""
    rng = np.random.default_rng(seed)
    width, height = 120, 12
    rows = np.zeros((height, 1 + 3 * width), np.uint8)
    rows[:, 0] = rng.choice(5, height, p=[0.05, 0.15, 0.2, 0.4, 0.2])
    pair = []
    for _ in range(2):
        rows[rng.integers(0, height, 4), rng.choice([1, 2, 6, 200], 4)] = rng.integers(0, 256, 4)
        pair.append(make_png(width, height, rows.tobytes()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bands, "STRIP_BYTES", strip_bytes)
        patch.setattr(bands, "MIN_DROPPED", 1)
        diff = compare_images(*pair, threshold=0)
    assert np.array_equal(diff.changes.mask(width, height), by_pillow(*pair, 0))
