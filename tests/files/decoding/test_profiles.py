import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms
from skimage import color

from lookalike.files.images import load_image, stored_samples
from tests.image_files import GREY, PHOTO, WIDE_PROFILE, gap, saved, tiff

# From the published matrices, so that LittleCMS is checked against plain arithmetic.
XYZ_OF_ADOBE = np.array(
    [[0.57667, 0.18556, 0.18823], [0.29734, 0.62736, 0.07529], [0.02703, 0.07069, 0.99134]]
)
XYZ_OF_P3 = np.array([[0.48657, 0.26567, 0.19822], [0.22897, 0.69174, 0.07929], [0, 0.04511, 1.04394]])


def encoded(matrix, curve):
    linear = (color.rgb2xyz(PHOTO) @ np.linalg.inv(matrix).T).clip(0, 1)
    return np.rint(curve(linear) * 255).astype(np.uint8)


WIDE = encoded(XYZ_OF_ADOBE, lambda light: light ** (256 / 563))
P3 = encoded(
    XYZ_OF_P3, lambda light: np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
)


def heic(samples, **options):
    file = io.BytesIO()
    image = pytest.importorskip("pillow_heif").from_bytes("RGB", samples.shape[1::-1], samples.tobytes())
    image.save(file, quality=-1, chroma=444, **options)
    return file.getvalue()


FILES = {
    "png": lambda: saved(WIDE, "PNG", icc_profile=WIDE_PROFILE),
    "alpha": lambda: saved(Image.fromarray(WIDE).convert("RGBA"), "PNG", icc_profile=WIDE_PROFILE),
    "jpeg": lambda: saved(WIDE, "JPEG", icc_profile=WIDE_PROFILE, quality=100, subsampling=0),
    "webp": lambda: saved(WIDE, "WEBP", icc_profile=WIDE_PROFILE, lossless=True),
    "avif": lambda: saved(WIDE, "AVIF", icc_profile=WIDE_PROFILE, quality=100, subsampling="4:4:4"),
    "deep tiff": lambda: tiff(WIDE * np.uint16(257), iccprofile=WIDE_PROFILE),
    "heic": lambda: heic(WIDE, icc_profile=WIDE_PROFILE),
    "heic that names P3": lambda: heic(P3, color_primaries=12),
    "avif that names P3": lambda: bytes(imagecodecs.avif_encode(P3, level=100, primaries=12, speed=10)),
}


@pytest.mark.parametrize("file", FILES.values(), ids=FILES)
def test_colours_come_as_srgb(file):
    assert min(gap(WIDE, PHOTO), gap(P3, PHOTO)) > 2
    assert gap(load_image(file()).pixels, PHOTO) < 1


def test_a_grey_profile_applies_to_a_picture_and_not_to_a_mask():
    file = saved(GREY, "PNG", icc_profile=imagecodecs.cms_profile("gray", gamma=1.0))
    expected = color.xyz2rgb(GREY[..., None] / 255 * color.rgb2xyz([1.0, 1.0, 1.0])) * 255
    assert gap(load_image(file).pixels, expected) < 1
    assert np.array_equal(load_image(file, is_mask=True).pixels[..., 0], GREY)
    assert np.array_equal(stored_samples(file)[0][..., 0], GREY)


def test_srgb_and_unusable_profiles_change_nothing():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in srgb, WIDE_PROFILE[:200], b"junk", imagecodecs.cms_profile("gray", gamma=1.0):
        assert np.array_equal(load_image(saved(PHOTO, "PNG", icc_profile=profile)).pixels, PHOTO)


def press_profile():
    """A CMYK profile of a press that prints in grey: Lab's lightness falls with the black ink alone."""
    straight = struct.pack(">2H", 0, 65535)
    corners = b"".join(
        struct.pack(">3H", 0 if number % 2 else 0xFF00, 0x8000, 0x8000) for number in range(16)
    )
    matrix = struct.pack(">9i", *np.eye(3, dtype=int).ravel() << 16)
    table = (
        b"mft2\0\0\0\0\4\3\2\0" + matrix + struct.pack(">2H", 2, 2) + straight * 4 + corners + straight * 3
    )
    header = struct.pack(
        ">I4x4s4s4s4s12x4s88x", 144 + len(table), b"\2\x10", b"prtr", b"CMYK", b"Lab ", b"acsp"
    )
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize(("kind", "options"), [("JPEG", {"quality": 100}), ("TIFF", {})])
def test_inks_go_through_their_profile(kind, options):
    inks = Image.frombytes("CMYK", GREY.shape[::-1], np.dstack([PHOTO, GREY]).tobytes())
    lab = np.dstack([100 - GREY / 2.55, np.zeros((*GREY.shape, 2))])
    assert (
        gap(
            load_image(saved(inks, kind, icc_profile=press_profile(), **options)).pixels,
            color.lab2rgb(lab) * 255,
        )
        < 4
    )
    assert gap(load_image(saved(inks, kind)).pixels, color.lab2rgb(lab) * 255) > 20
