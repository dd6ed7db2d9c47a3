"""Reading every bit of images with more than 8 bits a sample. Pillow keeps them only for grey ones."""

import logging
import sys
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from lookalike.base.types import Array
from lookalike.files.decoders import Unreadable, check_size, is_hushed, open_header

_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2  # TIFF's photometric interpretations
_ALPHAS = (1, 2)  # TIFF's extra samples that are alpha

logging.getLogger("tifffile").addFilter(lambda record: not is_hushed())


def has_deep_mode(image: Image.Image) -> bool:
    """Whether Pillow itself holds this image in more than 8 bits."""
    return image.mode.startswith(("I", "F"))


def is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether a file that is open but not yet loaded has more than 8 bits a sample."""
    if has_deep_mode(image):
        return True
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return image.mode in ("RGB", "RGBA") and image.tag_v2[TiffImagePlugin.BITSPERSAMPLE][0] > 8
    layout: Any = image.tile[0].args if image.tile else None
    if image.format == "PPM":
        return image.tile[0].codec_name == "ppm" and layout[-1] > 255
    return image.format == "PNG" and ";16" in layout


def read_deep(image: ImageFile.ImageFile, file: BinaryIO) -> Array:
    """The height × width × channels samples of a file for which `is_deep` holds."""
    tile = image.tile[0] if image.tile else None
    layout: Any = tile.args if tile else None
    if tile and tile.codec_name == "ppm":  # Pillow would decode this one in Python, a sample at a time.
        shape = image.height, image.width, len(image.getbands())
        file.seek(tile.offset)
        return np.frombuffer(file.read(2 * int(np.prod(shape))), ">u2").reshape(shape)
    if tile and tile.codec_name == "ppm_plain":  # Pillow stretches these to 65,535, which loses nothing.
        return np.asarray(np.rint(np.asarray(image)[..., None] * (layout[-1] / 65535)), np.uint16)
    if has_deep_mode(image):
        samples = np.asarray(image)[..., None]
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            samples = _black_at_zero(samples, image.tag_v2.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION))
    elif tile and layout == "LA;16B":  # Read as RGBA, the four bytes of a pixel come through untouched.
        image.tile = [tile._replace(args="RGBA")]
        samples = np.asarray(image).view(">u2")
    else:
        samples = np.asarray(image).astype(np.uint16)
        samples <<= 8
        samples |= _low_bytes(file)
    if (clear := image.info.get("transparency")) is not None:  # PNG may name one colour as transparent.
        samples = np.dstack([samples, (samples != clear).any(axis=2) * np.uint16(65535)])
    return samples


def _low_bytes(file: BinaryIO) -> Array:
    """Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one."""
    opposite = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}

    def swapped(layout: Any) -> Any:
        if isinstance(layout, str):
            return layout[:-1] + opposite[layout[-1]]
        return swapped(layout[0]), *layout[1:]

    image = open_header(file)
    if getattr(image, "tag_v2", {}).get(TiffImagePlugin.PLANAR_CONFIGURATION) == 2:
        raise Unreadable("compressed 16-bit colour planes need the imagecodecs package")
    image.tile = [tile._replace(args=swapped(tile.args)) for tile in image.tile]
    return np.asarray(image)


def _black_at_zero(samples: Array, photometric: int | None) -> Array:
    return ~samples if photometric == _WHITE_IS_ZERO and samples.dtype.kind == "u" else samples


def read_tiff(file: BinaryIO) -> tuple[Array, int, int] | None:
    """A TIFF's first page as (samples, orientation, pages), or None if tifffile cannot decode it.

    tifffile reads the layouts that scientific programs write, such as float colour and separate planes.
    Pillow reads fewer layouts but more kinds of compression.
    """
    file.seek(0)
    if file.read(2) not in (b"II", b"MM"):
        return None
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="image") as tiff:
        page = tiff.pages.first
        if (
            page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB)
            or page.bitspersample not in (8, 16, 32, 64)
            or page.compression not in tifffile.TIFF.DECOMPRESSORS
            or page.predictor not in (1, 2)
        ):
            return None
        check_size(page.imagewidth, page.imagelength)
        if page.size > 4 * page.imagewidth * page.imagelength:  # Many bands take memory as pixels do.
            check_size(page.imagewidth, page.size // (4 * page.imagewidth))
        # The axes are planes, depth, height, width and interleaved samples.
        stored = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
        samples = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
        colours = 3 if page.photometric == _RGB else 1
        has_alpha = bool(page.extrasamples) and page.extrasamples[0] in _ALPHAS
        samples = _black_at_zero(samples[..., : colours + has_alpha], page.photometric)
        return samples, page.tags.valueof(ExifTags.Base.Orientation, 1), len(tiff.pages)
