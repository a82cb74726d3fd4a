"""Every kind of PNG is read rightly, and a damaged one is refused."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from ues import UesError, compare_images
from ues.browser.pixel_check import PixelCheck
from ues.files import write_atomically
from ues.visual.png import Png
from ues.visual.raster import Raster, encode
from ues.visual.verification import Checkpoint

ADAM7 = [
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
]


def chunks_of(data):
    found, start = {}, 8
    while start < len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        found[kind] = found.get(kind, b"") + data[start + 8 : start + 8 + length]
        start += length + 12
    return found


def unfiltered(stream, length, step, above):
    kind, row = stream.read(1)[0], bytearray(stream.read(length))
    for index in range(length):
        a, c = (row[index - step], above[index - step]) if index >= step else (0, 0)
        b = above[index]
        paeth = min((a, b, c), key=lambda value, guess=a + b - c: abs(guess - value))
        row[index] = (row[index] + (0, a, b, (a + b) // 2, paeth)[kind]) % 256
    return row


def by_the_standard(data):
    """A decoder that shares nothing with ours or with Pillow."""
    chunks = chunks_of(data)
    width, height, depth, colour, _, _, interlaced = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]
    stream = io.BytesIO(zlib.decompress(chunks[b"IDAT"]))
    image = np.zeros((height, width, 4), np.uint8)
    for left, top, across, down in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        columns = range(left, width, across)
        length = -(-len(columns) * channels * depth // 8)
        row = bytes(length)
        for y in range(top, height, down) if columns else ():
            row = unfiltered(stream, length, max(channels * depth // 8, 1), row)
            bits = "".join(f"{byte:08b}" for byte in row)
            samples = [int(bits[at : at + depth], 2) for at in range(0, len(bits), depth)]
            for index, x in enumerate(columns):
                pixel = samples[index * channels : (index + 1) * channels]
                image[y, x] = as_rgba(pixel, depth, colour, chunks)
    return image


def as_rgba(pixel, depth, colour, chunks):
    transparency = chunks.get(b"tRNS", b"")
    if colour == 3:
        [index] = pixel
        return [
            *chunks[b"PLTE"][index * 3 : index * 3 + 3],
            transparency.ljust(256, b"\xff")[index],
        ]
    scaled = [value >> 8 if depth == 16 else value * 255 // (2**depth - 1) for value in pixel]
    if colour in (0, 2):
        scaled.append(0 if struct.pack(f">{len(pixel)}H", *pixel) == transparency else 255)
    return scaled if len(scaled) == 4 else [scaled[0]] * 3 + scaled[1:]


def test_every_pngsuite_image_is_read_as_the_standard_says(shared_data):
    files = sorted((shared_data / "pngsuite").glob("*.png"))
    assert len(files) == 161
    for file in files:
        right = by_the_standard(file.read_bytes())
        raster = Raster(Png.load(file))
        assert np.array_equal(raster.read(raster.bounds), right), file.name
        assert compare_images(file, encode(right), threshold=0).passed, file.name


def test_a_transparent_colour_is_matched_on_all_sixteen_bits(make_png):
    rows = b"\0" + struct.pack(">6H", 0x1234, 0, 0, 0x1235, 0, 0)
    png = make_png(2, 1, rows, depth=16, extra={b"tRNS": struct.pack(">3H", 0x1234, 0, 0)})
    raster = Raster(Png.load(png))
    assert raster.read(raster.bounds)[0, :, 3].tolist() == [0, 255]


def test_pillow_reads_what_we_write():
    pixels = np.random.default_rng(0).integers(0, 256, (9, 7, 4), np.uint8)
    assert np.array_equal(Image.open(io.BytesIO(encode(pixels))), pixels)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda png: png[:-30], "cut short"),
        (lambda png: png[:-12], "cut short"),
        (lambda png: png[:45] + bytes([png[45] ^ 1]) + png[46:], "checksum"),
        (lambda png: png.replace(b"\r\n", b"\n"), "line endings"),
        (lambda png: b"\xff\xd8\xff\xe0JFIF", "not a PNG"),
        (lambda png: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (lambda png: b"", "empty"),
    ],
)
def test_a_damaged_file_is_refused_even_against_itself(tmp_path, make_png, damage, cause):
    good = make_png(4, 4, bytes(13) * 4)
    bad = tmp_path / "bad.png"
    bad.write_bytes(damage(good))
    for pair in ((bad, bad), (good, bad), (bad, good)):
        with pytest.raises(UesError, match=rf"bad\.png: .*{cause}"):
            compare_images(*pair)


@pytest.mark.parametrize("rows", [bytes(13) * 3, bytes(13) * 3 + b"\x09" + bytes(12)])
@pytest.mark.parametrize("other_is_rgba", [False, True])
def test_damage_under_a_right_checksum_is_refused(make_png, rows, other_is_rgba):
    other = make_png(4, 4, bytes(17) * 4, colour=6) if other_is_rgba else make_png(4, 4, bytes(52))
    with pytest.raises(UesError, match="the actual image: is a damaged PNG"):
        compare_images(other, make_png(4, 4, rows))


@pytest.mark.parametrize(
    ("rows", "colour"),
    [(bytes(39), 2), (bytes(65), 2), (bytes(39) + b"\x09" + bytes(12), 2), (bytes(19) + b"\1", 3)],
)
def test_equal_files_that_no_decoder_reads_neither_pass_nor_become_a_baseline(
    cli, write, make_png, rows, colour
):
    bad = write("bad.png", make_png(4, 4, rows, colour=colour, extra={b"PLTE": bytes(3)}))
    with pytest.raises(UesError, match="is a damaged PNG"):
        compare_images(bad, bad)
    done = cli("visual", "compare", bad, bad)
    assert (done.code, "is a damaged PNG" in done.err) == (2, True)
    check = PixelCheck(bad.with_name("baseline.png"), {}, accept=write_atomically)
    with pytest.raises(UesError, match="is a damaged PNG"):
        check.of_image(Checkpoint(), bad.read_bytes())
    assert not check.expected.exists()
    with pytest.raises(UesError, match="is a damaged PNG"):
        PixelCheck(bad, {}).of_image(Checkpoint(), bad.read_bytes())


def test_an_image_that_lacks_its_palette_is_refused_even_against_itself(make_png):
    bad = make_png(1, 1, bytes(2), colour=3)
    with pytest.raises(UesError, match="no palette"):
        compare_images(bad, bad)


def test_an_image_past_the_limit_is_refused_before_it_is_decoded(make_png):
    huge = make_png(20_000, 20_000, b"\0")
    with pytest.raises(UesError, match="20000x20000, past the limit of 100,000,000 pixels"):
        compare_images(huge, huge)


def test_an_animation_is_not_judged_by_its_first_frame(make_png):
    animated = make_png(1, 1, bytes(4), extra={b"acTL": bytes(8)})
    with pytest.raises(UesError, match="animated"):
        compare_images(animated, animated)


def assembled(chunks):
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in [*chunks, (b"IEND", b"")]
    )


def header(colour, side=1):
    return b"IHDR", struct.pack(">IIBBBBB", side, side, 8, colour, 0, 0, 0)


ONE_BYTE = b"IDAT", zlib.compress(bytes(2))
BLACK = b"PLTE", bytes(3)


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        ([header(3), BLACK, BLACK, ONE_BYTE], "PLTE chunk repeats"),
        ([header(0), ONE_BYTE, (b"tRNS", bytes(2))], "tRNS chunk repeats or is out of order"),
        ([header(0), (b"tRNS", bytes(6)), ONE_BYTE], "does not fit"),
        ([header(3), BLACK, (b"tRNS", bytes(2)), ONE_BYTE], "does not fit"),
        ([(b"CgBI", bytes(4)), header(0), ONE_BYTE], "'CgBI'"),
        ([header(6, 10_000), ONE_BYTE], "do not fill"),
        ([header(0), (b"IDAT", b"")], "do not fill"),
        ([header(0), *[(b"IDAT", b"")] * 200_000], "limit of 200,000"),
    ],
    ids=range(8),
)
def test_a_file_that_readers_disagree_on_is_refused_even_against_itself(chunks, cause):
    bad = assembled(chunks)
    with pytest.raises(UesError, match=cause):
        compare_images(bad, bad)


def test_a_mutated_file_is_refused_or_read_as_pillow_reads_it():
    rng, read = np.random.default_rng(0), 0
    noise = Image.fromarray(rng.integers(0, 4, (5, 6, 4), np.uint8))
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA"] * 150:
        noise.convert(mode).save(stream := io.BytesIO(), "PNG")
        chunks = chunks_of(stream.getvalue())
        del chunks[b"IEND"]
        chunks[b"IDAT"] = zlib.decompress(chunks[b"IDAT"])
        body = bytearray(chunks[kind := list(chunks)[rng.integers(len(chunks))]])
        body[rng.integers(len(body))] = rng.choice([0, 1, 2, 3, 4, 6, 8, 255])
        chunks[kind] = bytes(body[: len(body) - (rng.random() < 0.1)])
        png = assembled((chunks | {b"IDAT": zlib.compress(chunks[b"IDAT"])}).items())
        try:
            raster = Raster(Png.load(png))
            ours = raster.read(raster.bounds)
        except UesError:
            continue
        read += 1
        assert np.array_equal(ours, Image.open(io.BytesIO(png)).convert("RGBA"))
    assert 200 < read < 800
