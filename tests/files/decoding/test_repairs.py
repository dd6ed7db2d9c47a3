import sys
import zlib
from contextlib import suppress

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from lookalike.files.images import ImageError, load_image, sample_digest, sample_range
from tests.image_files import PHOTO, WIDE_PROFILE, saved, tiff

pytestmark = pytest.mark.filterwarnings("error")
TURNED = Image.Exif()
TURNED[274] = 6


def same(flawed, clean):
    return np.array_equal(load_image(flawed, at_least=40).pixels, load_image(clean, at_least=40).pixels)


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def chunk(kind, body):
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


JPEGS = [{}, {"progressive": True}, {"restart_marker_rows": 1}]
JPEG_FLAWS = {
    "no end marker": lambda file: file[:-2],
    "half an end marker": lambda file: file[:-1],
    "zeros for an end marker": lambda file: file[:-2] + bytes(500),
    "a second file for an end marker": lambda file: file[:-2] + file[:300],
    "junk between segments": lambda file: file[:20] + b"junk\xff\x05junk" + file[20:],
    "short profile": lambda file: file[:2] + segment(0xE2, b"ICC_PROFILE\0") + file[2:],
    "short Adobe segment": lambda file: file[:2] + segment(0xEE, b"Adobe") + file[2:],
    "short Photoshop segment": lambda file: file[:2] + segment(0xED, b"Photoshop 3.0\08BIM\4\4") + file[2:],
}


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("flaw", JPEG_FLAWS)
def test_a_whole_jpeg_loads_despite_its_flaws(flaw, options):
    profile = None if "profile" in flaw else WIDE_PROFILE
    file = saved(PHOTO, "JPEG", exif=TURNED, icc_profile=profile, **options)
    assert same(JPEG_FLAWS[flaw](file), file)


@pytest.mark.parametrize("options", JPEGS)
def test_part_of_a_jpeg_is_refused(options):
    file = saved(PHOTO, "JPEG", **options)
    cuts = [len(file) * share // 20 for share in range(1, 20)]
    if "restart_marker_rows" in options:
        cuts += [file.index(b"\xff\xd3") + extra for extra in range(3)]
    for cut in cuts:
        for part in file[:cut], file[:cut].ljust(len(file), b"\0"):
            with pytest.raises(ImageError):
                load_image(part)


PNG_FLAWS = {
    "bad checksum": chunk(b"tEXt", b"a\0b")[:-1] + b"?",
    "short chunk": chunk(b"pHYs", b"\0"),
    "unknown compression": chunk(b"zTXt", b"a\0\7b"),
    "large text": chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(3 << 20))),
    "large XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b"x" * (3 << 20))),
    "broken EXIF": chunk(b"eXIf", b"junk"),
}


@pytest.mark.parametrize("samples", [PHOTO, PHOTO * np.uint16(257)], ids=["8", "16"])
@pytest.mark.parametrize("flaw", PNG_FLAWS.values(), ids=PNG_FLAWS)
def test_a_whole_png_loads_despite_its_flaws(flaw, samples):
    file, limit = bytes(imagecodecs.png_encode(samples)), PngImagePlugin.MAX_TEXT_CHUNK
    for flawed in (
        file[:33] + flaw + file[33:],
        file[:-12] + flaw + file[-12:],
        file[:-12] + flaw[:10],
        file[:-12],
    ):
        assert np.array_equal(load_image(flawed).pixels, PHOTO)
    with pytest.raises(ImageError, match="damaged"):
        load_image(file[:33] + flaw + file[33 : len(file) // 2])
    assert limit == PngImagePlugin.MAX_TEXT_CHUNK


def test_a_large_profile_is_applied():
    large, small = (saved(PHOTO, "PNG", icc_profile=WIDE_PROFILE.ljust(size, b"\0")) for size in (2 << 20, 0))
    assert same(large, small)
    assert not same(large, PHOTO)


def test_other_formats_load_despite_their_flaws():
    webp, gif = saved(PHOTO, "WEBP", xmp=b"x" * 100), saved(PHOTO, "GIF")
    assert same(webp[:-50], webp)
    assert same(gif[:-1], gif)
    exif = Image.Exif()
    exif[271] = "maker"
    avif = saved(PHOTO, "AVIF", exif=exif)
    assert same(avif.replace(exif.tobytes()[6:14], b"junkjunk"), avif)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "deep"])
def test_damage_raises_nothing_but_an_image_error(kind):
    small, rng = PHOTO[:24, :24], np.random.default_rng(0)
    file = tiff(small * np.uint16(9), compression="lzw") if kind == "deep" else saved(small, kind)
    loaded = 0
    for _ in range(40):
        damaged = np.frombuffer(file, np.uint8).copy()
        damaged[rng.integers(min(len(file), 400))] ^= 1 << rng.integers(3)
        for read in load_image, sample_range, sample_digest:
            with suppress(ImageError):
                read(damaged.tobytes())
                loaded += 1
    assert loaded


def test_heic_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match=r"lookalike\[heic\]"):
        load_image(b"\0\0\0\x18ftypheic" + bytes(50))


def test_a_closed_half_is_refused_and_a_grey_margin_is_not():
    file = saved(PHOTO, "JPEG")
    with pytest.raises(ImageError, match="missing"):
        load_image(file[: len(file) // 2] + file[-2:], at_least=16)
    assert load_image(saved(np.vstack([PHOTO, np.full_like(PHOTO, 128)]), "JPEG")).size == (128, 192)
