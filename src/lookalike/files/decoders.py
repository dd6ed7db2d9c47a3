"""Opening the image formats that Lookalike reads, without changing Pillow for the host program.

The decoders are called directly, not through `Image.open`. That keeps other formats out, needs no
plug-in registered, and lets our pixel limit stand in for Pillow's process-wide one.
"""

import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import BinaryIO

from PIL import Image, ImageFile, TiffImagePlugin

PIXEL_LIMIT = 500_000_000
"""The most pixels that an image may have. Cameras reach about 400 million by shifting their sensor."""

_DECODERS = (  # Offset, what may stand there, module, factory. AVIF and HEIC share the box at offset 4.
    (0, (b"\xff\xd8\xff",), "PIL.JpegImagePlugin", "jpeg_factory"),
    (0, (b"\x89PNG",), "PIL.PngImagePlugin", "PngImageFile"),
    (0, (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), __name__, "LargeTiff"),
    (0, (b"GIF87a", b"GIF89a"), "PIL.GifImagePlugin", "GifImageFile"),
    (0, (b"BM",), "PIL.BmpImagePlugin", "BmpImageFile"),
    (0, (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6", b"Pf"), "PIL.PpmImagePlugin", "PpmImageFile"),
    (8, (b"WEBP",), "PIL.WebPImagePlugin", "WebPImageFile"),
    (4, (b"ftypavi", b"ftypmif1", b"ftypmsf1"), "PIL.AvifImagePlugin", "AvifImageFile"),
    (4, (b"ftyphe", b"ftypmif1", b"ftypmsf1"), "pi_heif", "HeifImageFile"),
)


class Unreadable(Exception):
    """Holds the reason why an image cannot be used. The loader adds the image's name."""


class LargeTiff(TiffImagePlugin.TiffImageFile):
    """Pillow's TIFF reader, less its second check of the process-wide pixel limit."""

    def load_prepare(self) -> None:
        if self._im is None:
            stored = self.tag_v2[TiffImagePlugin.IMAGEWIDTH], self.tag_v2[TiffImagePlugin.IMAGELENGTH]
            self.im = Image.new(self.mode, stored, None).im
        super().load_prepare()


def check_size(width: int, height: int) -> None:
    """Refuse an image that is empty or too large."""
    if width < 1 or height < 1:
        raise Unreadable("the image has no pixels")
    if width * height > PIXEL_LIMIT:
        raise Unreadable(f"{width} × {height} pixels is over the limit of {PIXEL_LIMIT // 10**6} megapixels")


def open_header(file: BinaryIO) -> ImageFile.ImageFile:
    """Read an image's header. The format comes from the content, whatever the file is called."""
    file.seek(0)
    start = file.read(16)
    reason = (
        "not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, GIF, BMP or PNM image" if start else "the file is empty"
    )
    for offset, marks, module, factory in _DECODERS:
        if start.startswith(marks, offset):
            file.seek(0)
            try:
                image: ImageFile.ImageFile = getattr(import_module(module), factory)(file)
            except (SyntaxError, IndexError, TypeError, struct.error) as error:  # Pillow's "not mine"
                reason = f"damaged or unsupported image ({error})"
                continue
            check_size(*image.size)
            return image
    raise Unreadable(reason)


_decoding = threading.local()


def is_hushed() -> bool:
    """Whether this thread is inside `hushed`."""
    return getattr(_decoding, "hushed", False)


class _MatchesWhileHushed(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return is_hushed()


class _DecoderWarning(Warning, metaclass=_MatchesWhileHushed):
    """As a filter's category, matches any warning of a thread that is decoding, and no others."""


@contextmanager
def hushed() -> Iterator[None]:
    """Drop this thread's warnings, such as those on odd EXIF. `catch_warnings` is not thread-safe."""
    if not warnings.filters or warnings.filters[0][2] is not _DecoderWarning:
        warnings.simplefilter("ignore", _DecoderWarning)
    _decoding.hushed = True
    try:
        yield
    finally:
        _decoding.hushed = False
