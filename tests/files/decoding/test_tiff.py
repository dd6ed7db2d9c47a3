import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from lookalike.files.images import ImageError, each_page, load_image, sample_digest, stored_samples
from tests.image_files import GREY, PHOTO, gap, saved, tiff

pytestmark = pytest.mark.filterwarnings("error")


def written(*pages):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for samples, options in pages:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "compression", ["zstd", "lzw", "lzma", "packbits", "lerc", "png", "jpegxl", "jpeg2000"]
)
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_compressions(compression, scale):
    file = tiff(PHOTO * scale, photometric="rgb", compression=compression, tile=(48, 48))
    assert np.array_equal(load_image(file).pixels, PHOTO)
    with pytest.raises(ImageError, match="damaged"):
        load_image(file[: len(file) * 3 // 4])


def test_floats_with_their_predictor():
    file = tiff(np.float32(PHOTO / 255), photometric="rgb", compression="lzw", predictor=3)
    assert np.array_equal(load_image(file).pixels, PHOTO)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *[(mode, "tiff_lzw") for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "LAB")],
        *[(mode, "jpeg") for mode in ("L", "RGB", "CMYK", "YCbCr")],
        ("1", "group4"),
    ],
)
def test_ordinary_files_agree_with_pillow(mode, compression):
    file = saved(Image.fromarray(PHOTO).convert(mode), "TIFF", compression=compression)
    assert np.array_equal(load_image(file).pixels, Image.open(io.BytesIO(file)).convert("RGB"))


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_bands_show_as_colours_and_all_count(scale, planes, count):
    def file(bands):
        stored = bands * scale if planes == "contig" else np.moveaxis(bands * scale, -1, 0)
        return tiff(stored, photometric="minisblack", planarconfig=planes)

    bands = np.dstack([PHOTO, PHOTO[::-1], GREY])[..., :count]
    image = load_image(file(bands))
    assert np.array_equal(image.pixels[..., :count], bands[..., :3])
    assert (image.pages, image.hidden_bands) == (1, max(0, count - 3))
    changed = bands.copy()
    changed[5, 5, -1] ^= 1
    assert sample_digest(file(changed)) != sample_digest(file(bands))


FULL, PREVIEW = (PHOTO, {}), (PHOTO[::4, ::4], {"subfiletype": 1})
LAYOUTS = {
    "preview first": [PREVIEW, FULL],
    "child of its preview": [(PREVIEW[0], {"subfiletype": 1, "subifds": 1}), FULL],
    "pyramid": [FULL, (PHOTO[::2, ::2], {"subfiletype": 1}), PREVIEW],
    "pyramid of children": [(PHOTO, {"subifds": 1}), PREVIEW],
    "with a mask": [FULL, (GREY > 0, {"subfiletype": 4, "photometric": "mask"})],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_previews_are_not_pages(layout):
    image = load_image(written(*layout))
    assert (image.size, image.pages) == ((128, 96), 1)
    assert np.array_equal(image.pixels, PHOTO)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}, "byteorder": ">"},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"truncate": True},
        {"volumetric": True, "tile": (16, 16, 16)},
        {"ome": True},
    ],
)
def test_every_frame_of_a_stack_is_found(options):
    frames = np.stack([np.roll(GREY, shift, 0) for shift in range(5)]) * np.uint16(257)
    file = tiff(frames, **options)
    assert load_image(file).pages == 5
    assert np.array_equal(np.stack(list(each_page(file)))[..., 0], frames)


KINDS = {
    "signed bytes": ((GREY - 128.0).astype(np.int8), {}),
    "inverted floats": (np.float32(1 - GREY / 255), {"photometric": "miniswhite"}),
    "inverted float levels": (255.0 - GREY, {"photometric": "miniswhite"}),
    "inverted bytes": (255 - GREY, {"photometric": "miniswhite"}),
    "inverted signed bytes": ((127.0 - GREY).astype(np.int8), {"photometric": "miniswhite"}),
    "half floats": (np.float16(GREY / 255), {}),
    "palette": (255 - GREY, {"colormap": np.tile(np.arange(255, -1, -1, np.uint16) * 257, (3, 1))}),
}


@pytest.mark.parametrize(("samples", "options"), KINDS.values(), ids=KINDS)
def test_kinds_of_sample(samples, options):
    assert np.array_equal(load_image(tiff(samples, compression="zstd", **options)).pixels[..., 0], GREY)


@pytest.mark.parametrize("kind", ["signed bytes", "palette"])
def test_a_mask_keeps_its_values(kind):
    samples, options = KINDS[kind]
    assert np.array_equal(stored_samples(tiff(samples, **options))[0][..., 0], samples)


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_premultiplied_alpha(scale):
    straight = np.dstack([PHOTO, np.full_like(GREY, 128)])
    premultiplied = np.dstack([PHOTO // 2, straight[..., 3]]) * scale
    file = tiff(premultiplied, photometric="rgb", extrasamples=["assocalpha"])
    assert gap(load_image(file).pixels, load_image(straight).pixels) < 1


def test_the_digest_is_of_the_picture_and_not_of_its_format():
    palette = Image.fromarray(GREY).convert("P")
    sources = [GREY, tiff(GREY), saved(palette, "GIF"), saved(palette.convert("RGBA"), "PNG")]
    for orientation, undo in {
        2: GREY[:, ::-1],
        6: np.rot90(GREY),
        7: GREY[::-1, ::-1].T,
        8: np.rot90(GREY, 3),
    }.items():
        sources.append(tiff(undo, extratags=[(274, "H", 1, orientation)]))
        assert np.array_equal(load_image(sources[-1]).pixels[..., 0], GREY)
    assert len(set(map(sample_digest, sources))) == 1
    clips = [saved(GREY, "GIF", save_all=True, append_images=[Image.fromarray(GREY // n)]) for n in (2, 3)]
    assert len(set(map(sample_digest, [GREY, *clips]))) == 3


def test_a_tile_cannot_get_round_the_pixel_limit():
    file = bytearray(tiff(GREY, compression="jpeg"))
    start = file.index(b"\xff\xc0") + 5
    file[start : start + 4] = (60000).to_bytes(2) * 2
    with pytest.raises(ImageError, match="over the limit"):
        load_image(bytes(file))


def test_a_preview_that_is_not_marked_as_one_comes_second():
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(PHOTO[::8, ::8])
        writer.write(PHOTO)
    image = load_image(file.getvalue())
    assert image.pages == 2 and np.array_equal(image.pixels, PHOTO)
