"""The one image loader: a file, bytes, a Pillow image or an array becomes upright RGB bytes."""

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from lookalike.base.errors import InputError, whole_number
from lookalike.base.threads import Item, Result, spans
from lookalike.base.types import Array, Bytes, FilePath
from lookalike.files.decoders import PIXEL_LIMIT, Unreadable, check_size, hushed, open_header
from lookalike.files.deep_samples import has_deep_mode, is_deep, read_deep, read_tiff
from lookalike.files.depth import (
    Range,
    checked_range,
    colour_count,
    extremes,
    fit_range,
    flattening,
    to_bytes,
)

__all__ = [
    "IMAGE_SUFFIXES",
    "PIXEL_LIMIT",
    "ImageError",
    "ImageSource",
    "LoadedImage",
    "fit_range",
    "load_image",
    "orientation_of",
    "sample_range",
]

ImageSource = FilePath | bytes | Image.Image | Array

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".tif", ".tiff", ".gif", ".bmp", ".pnm", ".pbm", ".pgm", ".ppm", ".pfm"}
)

_STRIP_PIXELS = 1 << 21
_SEE_THROUGH = 0.02  # Less than this share is a stray pixel or a rounded corner, and not a cut-out.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageError(InputError):
    """An image that cannot be used. `reason` says why, without naming it."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"cannot read {self.args[0]}: {self.reason}"


def or_image_error(work: Callable[[Item], Result]) -> Callable[[Item], Result | ImageError]:
    """`work`, returning an `ImageError` instead of raising it, so that one image does not stop the rest."""

    def attempt(item: Item) -> Result | ImageError:
        try:
            return work(item)
        except ImageError as error:
            return error

    return attempt


@dataclass(frozen=True)
class LoadedImage:
    """A decoded image."""

    pixels: Bytes
    """Upright RGB, height × width × 3. Smaller than `size` if the loader was allowed to reduce it."""
    size: tuple[int, int]
    """Width and height of the upright, full-size image."""
    pages: int
    """Pages or frames in the file. `pixels` holds the first."""
    deep: bool
    """Whether it has more than 8 bits a sample, so that the value range mattered."""
    opacity: Bytes | None = None
    """The alpha of `pixels`, if a fair part of the image is see-through."""

    @property
    def stencil(self) -> Bytes:
        """What shows its shape best: `pixels`, or its opacity as white on black, in a frame of one pixel."""
        return self.pixels if self.opacity is None else np.dstack([np.pad(self.opacity, 1)] * 3)


@dataclass(frozen=True)
class _Stored:
    """An image as decoded: not yet turned, mapped to bytes or flattened."""

    content: Image.Image | Array
    size: tuple[int, int]
    orientation: int = 1
    pages: int = 1


def load_image(
    source: ImageSource,
    *,
    at_least: int | None = None,
    value_range: Range | None = None,
    keep_contrast: bool = False,
) -> LoadedImage:
    """Decode an image, or raise `ImageError`.

    With `at_least`, a large image is reduced, though never below that many pixels a side. `value_range`
    gives the samples of a deep image that become black and white; without it, they are fitted to this one.
    With `keep_contrast`, an image that `value_range` would flatten is refused.
    """
    if at_least is not None:
        at_least = whole_number("at_least", at_least)
    value_range = checked_range(value_range)
    with _reading(source) as opened:
        stored = _decode(opened, at_least)
        content = stored.content
        if isinstance(content, Image.Image):
            size, strips, deep = content.size, _image_strips(content), False
        else:
            size, deep = (content.shape[1], content.shape[0]), content.dtype != np.uint8
            if deep and keep_contrast and value_range and (reason := flattening(content, value_range)):
                raise Unreadable(reason)
            strips = _array_strips(content, (value_range or fit_range([extremes(content)])) if deep else None)
        image = _assemble(strips, size, max(1, min(size) // at_least) if at_least else 1)
        if stored.orientation in _TURNS:
            image = image.transpose(_TURNS[stored.orientation])
        width, height = stored.size
        upright = (height, width) if stored.orientation in (5, 6, 7, 8) else (width, height)
        return LoadedImage(np.array(_flatten(image)), upright, stored.pages, deep, _opacity(image))


def name_of(source: object) -> str:
    """What messages call an image."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"


def sample_range(source: ImageSource) -> Range | None:
    """The lowest and highest sample of a deep image. For an 8-bit one None, after reading only its header."""
    with _reading(source) as opened:
        if not isinstance(opened, Image.Image | np.ndarray):
            with suppress(Unreadable):  # It may yet be a TIFF that only tifffile reads.
                if not is_deep(open_header(opened)):
                    return None
        content = _decode(opened, None).content
        return None if isinstance(content, Image.Image) or content.dtype == np.uint8 else extremes(content)


@contextmanager
def _reading(source: ImageSource) -> Iterator[BinaryIO | Image.Image | Array]:
    """Open the source, and turn whatever goes wrong with it into an `ImageError`."""
    name = name_of(source)
    try:
        with hushed():
            if isinstance(source, Image.Image | np.ndarray):
                yield source
            elif isinstance(source, bytes | bytearray | memoryview):
                yield io.BytesIO(source)
            elif not isinstance(source, str | os.PathLike):
                kind = type(source).__name__
                raise Unreadable(f"expected a path, bytes, a Pillow image or an array, not {kind}")
            elif not stat.S_ISREG(Path(source).stat().st_mode):  # Opening a pipe would wait for ever.
                raise Unreadable("not a file")
            else:
                with Path(source).open("rb") as file:
                    yield file
    except Unreadable as error:
        raise ImageError(name, str(error)) from None
    except MemoryError:
        raise ImageError(name, "not enough memory to decode it") from None
    except Exception as error:  # Decoders raise nearly every kind of error on damaged files.
        detail = " ".join(str(error).split())
        reason = getattr(error, "strerror", None) or f"damaged or unsupported image ({detail})"
        raise ImageError(name, reason[0].lower() + reason[1:]) from error


def _decode(source: BinaryIO | Image.Image | Array, at_least: int | None) -> _Stored:
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        check_size(*source.size)
        source.load()
        content = np.asarray(source)[..., None] if has_deep_mode(source) else source
        return _Stored(content, source.size, orientation_of(source))
    try:
        image = open_header(source)
    except Unreadable:
        if tiff := read_tiff(source):
            return _from_array(*tiff)
        raise
    if is_deep(image):
        if image.format == "TIFF" and (tiff := read_tiff(source)):
            return _from_array(*tiff)
        return _from_array(read_deep(image, source), orientation_of(image), _page_count(image))
    pages, size = _page_count(image), image.size
    if image.format not in ("JPEG", "MPO"):
        image.load()
        size = image.size  # The TIFF and HEIC decoders turn the image themselves.
    elif at_least:
        image.draft(None, (at_least, at_least))
    return _Stored(image, size, orientation_of(image), pages)


def _from_array(array: Array, orientation: int = 1, pages: int = 1) -> _Stored:
    samples = np.asarray(array[..., None] if array.ndim == 2 else array)
    if samples.ndim != 3 or not 1 <= samples.shape[2] <= 4 or samples.dtype.kind not in "buif":
        raise Unreadable(
            f"expected numbers shaped height × width, or height × width × 3, not {array.dtype} {array.shape}"
        )
    height, width = samples.shape[:2]
    check_size(width, height)
    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    return _Stored(samples, (width, height), orientation, pages)


def orientation_of(image: Image.Image) -> int:
    """Its EXIF orientation, which is 1 for upright."""
    with suppress(Exception):  # Broken metadata is no reason to refuse good pixels.
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _page_count(image: ImageFile.ImageFile) -> int:
    if entries := getattr(image, "mpinfo", {}).get(0xB002):
        # Cameras append previews and gain maps to a JPEG. Only stereo views and the like are pages.
        return 1 + sum(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries[1:])
    try:
        return int(getattr(image, "n_frames", 1))
    except Exception:  # A later page is damaged, and the first may still be good.
        image.seek(0)
        return 2


_Strips = Callable[[int, int], Image.Image]
"""Gives the rows from a start to a stop, as RGB or RGBA."""


def _image_strips(image: Image.Image) -> _Strips:
    image.load()
    mode = "RGBA" if image.has_transparency_data else "RGB"
    from_inks = _ink_transform(image)

    def strip(start: int, stop: int) -> Image.Image:
        rows = image if stop - start == image.height else image.crop((0, start, image.width, stop))
        if from_inks:
            return from_inks(rows)
        return rows if rows.mode == mode else rows.convert(mode)

    return strip


def _ink_transform(image: Image.Image) -> Callable[[Image.Image], Image.Image] | None:
    """CMYK to RGB through the file's own profile. Without one, Pillow's formula has to do."""
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            inks, screen = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.buildTransform(inks, screen, "CMYK", "RGB").apply
    return None


def _array_strips(samples: Array, value_range: Range | None) -> _Strips:
    has_alpha = samples.shape[2] > colour_count(samples)
    opaque = fit_range([(0, extremes(samples[..., -1:])[1])])[1] if has_alpha and value_range else 255

    def strip(start: int, stop: int) -> Image.Image:
        rows = to_bytes(samples[start:stop], value_range, opaque) if value_range else samples[start:stop]
        image = Image.fromarray(rows[..., 0] if rows.shape[2] == 1 else rows)
        return image.convert("RGBA" if has_alpha else "RGB")

    return strip


def _assemble(strips: _Strips, size: tuple[int, int], factor: int) -> Image.Image:
    """Convert and reduce a strip at a time, so that a huge image is never held twice."""
    width, height = size
    whole = None
    for start, stop in spans(height, factor * max(1, _STRIP_PIXELS // (width * factor))):
        strip = strips(start, stop)
        if factor > 1:
            strip = strip.reduce(factor)
        if stop - start == height:
            return strip
        whole = whole or Image.new(strip.mode, (strip.width, -(-height // factor)))
        whole.paste(strip, (0, start // factor))
    assert whole is not None
    return whole


def _opacity(image: Image.Image) -> Bytes | None:
    if image.mode == "RGB":
        return None
    alpha = np.array(image.getchannel("A"))
    return alpha if np.count_nonzero(alpha < alpha.max() // 2) > _SEE_THROUGH * alpha.size else None


def _flatten(image: Image.Image) -> Image.Image:
    """Lay a transparent image on white, or on black if most of what it shows would vanish on white."""
    if image.mode == "RGB":
        return image
    alpha = image.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return image.convert("RGB")
    shown = image.convert("L").histogram(alpha)
    backdrop = Image.new("RGB", image.size, "black" if sum(shown[216:]) > sum(shown[:216]) else "white")
    backdrop.paste(image, mask=alpha)
    return backdrop
