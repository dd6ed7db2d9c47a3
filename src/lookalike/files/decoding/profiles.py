"""Converting colours to sRGB through an image's profile, with LittleCMS."""

import io
import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms

Conversion = Callable[[Image.Image], Image.Image]

_AS_GOOD_AS_SRGB = 1  # Levels, on average. The many versions of the sRGB profile differ by less.
# HEIC and AVIF may name their primaries by a number of ITU-T H.273: the x and y of red, green and blue.
_PRIMARIES = {9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046), 12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)}
_D65 = 0.3127, 0.3290
_AVIF_PRIMARIES = re.compile(rb"colrnclx\0(.)", re.DOTALL)


def profile_of(image: Image.Image, file: BinaryIO | None = None) -> bytes | None:
    """An image's ICC profile, or one that stands for the primaries that it names."""
    if isinstance(profile := image.info.get("icc_profile"), bytes) and profile:
        return profile
    primaries = image.info.get("nclx_profile", {}).get("color_primaries")
    if image.format == "AVIF" and file:  # Pillow does not pass them on.
        file.seek(0)
        primaries = (found := _AVIF_PRIMARIES.search(file.read(4096))) and found[1][0]
    return _named_profile(primaries) if primaries in _PRIMARIES else None


@cache
def _named_profile(primaries: int) -> bytes:
    import imagecodecs

    levels = np.linspace(0, 1, 1024, dtype=np.float32)
    srgb_curve = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    return bytes(
        imagecodecs.cms_profile(
            "rgb", whitepoint=_D65, primaries=_PRIMARIES[primaries], transferfunction=srgb_curve
        )
    )


def colour_space(mode: str) -> str:
    """Which kind of profile suits a Pillow mode: "L", "RGB" or "CMYK"."""
    return "CMYK" if mode == "CMYK" else "L" if mode in ("1", "L", "LA") or mode[0] in "IF" else "RGB"


@lru_cache(32)
def conversion(profile: bytes | None, space: str) -> Conversion | None:
    """What turns an image of this colour space into sRGB. It takes grey images as RGB or RGBA.

    None if the profile is sRGB already, or is broken or meant for another space, as viewers then ignore it.
    """
    if profile is None:
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), space, "RGB")
    except (ImageCms.PyCMSError, OSError, ValueError):
        return None
    if space == "CMYK":
        return transform.apply
    steps = np.arange(0, 256, 1 if space == "L" else 17, dtype=np.uint8)
    probe = steps[None] if space == "L" else np.stack(np.meshgrid(*[steps] * 3), -1).reshape(1, -1, 3)
    shown = np.asarray(transform.apply(Image.fromarray(probe)), int)
    if np.abs(shown - np.atleast_3d(probe)).mean() < _AS_GOOD_AS_SRGB:
        return None
    curve = shown[0, :, 1].tolist()

    def convert(image: Image.Image) -> Image.Image:
        colours = image.convert("RGB")
        converted = colours.point(curve * 3) if space == "L" else transform.apply(colours)
        if image.mode == "RGBA":
            converted.putalpha(image.getchannel("A"))
        return converted

    return convert
