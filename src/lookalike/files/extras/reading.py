"""Gathering all that one file holds."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from PIL import Image, ImageFile
from PIL.ExifTags import IFD, Base

from lookalike.base.digests import digest_of
from lookalike.files.decoders import Unreadable, hushed, open_header
from lookalike.files.extras.containers import READERS, Blocks
from lookalike.files.extras.facts import UNREADABLE, Fact, fact
from lookalike.files.extras.tags import exif_facts, iptc_facts, profile_facts, xmp_facts
from lookalike.files.images import load_image, sample_digest

_FURTHER_PAGES = "further pages, frames or bands"
_EDITORS = re.compile(
    r"photoshop|lightroom|gimp|paint|picasa|snapseed|affinity|pixelmator|irfanview|xnview|acdsee|faststone"
    r"|magick|darktable|rawtherapee|capture one|dxo|luminar|topaz|canva|krita|photo ?(editor|viewer|scape)"
    r"|shotwell|digikam|gthumb|^photos|^preview",
    re.IGNORECASE,
)
_MIRRORED = 2, 4, 5, 7  # EXIF orientations
_USUAL_RESOLUTIONS = {0, 1, 72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 600}


@dataclass(frozen=True)
class Extras:
    """What a file holds besides its first picture, and what its metadata says of where it came from."""

    facts: frozenset[Fact]
    bits: int = 8
    """Of a sample."""
    transparent: bool = False
    """Whether any pixel is less than opaque."""
    reworked: bool = False
    """Whether it names an editor, is tagged as mirrored, or has the EXIF of a picture of another size."""
    from_camera: bool = False
    """Whether it has a camera's tags and a camera's format, and is not reworked."""
    stated_size: tuple[int, int] | None = None
    """The size in its EXIF, which many programs leave as it was when they resize."""
    profiled: bool = False
    """Whether it has an ICC profile, if only that of sRGB."""


def extras_of(path: Path) -> Extras:
    """Read a file. Whatever cannot be read becomes a fact that no other file has."""
    found = Blocks()
    try:
        with hushed(), path.open("rb") as file:
            return _read(path, file, found)
    except Exception:  # Broken metadata raises nearly every kind of error.
        identity = bytes(path)
        with suppress(OSError):
            identity = digest_of(path)
        return Extras(frozenset({*found.facts, fact(UNREADABLE, "", identity)}), found.bits)


def _read(path: Path, file: BinaryIO, found: Blocks) -> Extras:
    if file.read(2) in (b"II", b"MM"):
        return _read_tiff(path, file, found)
    image = open_header(file)
    file.seek(0)
    READERS[image.format or ""](file.read(), found)
    exif = Image.Exif()
    exif.load(found.exif or image.info.get("exif") or b"")
    found.facts.update(exif_facts(exif), iptc_facts(image))
    if packet := image.info.get("xmp"):
        found.facts.update(xmp_facts(packet))
    if profile := image.info.get("icc_profile"):
        found.facts.update(profile_facts(profile))
    if image.format != "MPO" and getattr(image, "is_animated", False):  # An MPO's pictures are its trailer.
        found.facts.add(fact(_FURTHER_PAGES, "", sample_digest(path)))
    return _summary(found, exif, image.size, image)


def _read_tiff(path: Path, file: BinaryIO, found: Blocks) -> Extras:
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="image") as tiff:
        pages = [page.aspage() for page in tiff.pages]
        main = next((page for page in pages if not page.is_reduced), pages[0])
        for page in [*(page for page in pages if page is not main), main]:
            exif = Image.Exif()
            exif.bigtiff, exif.endian = tiff.is_bigtiff, tiff.byteorder
            exif.load_from_fp(file, page.offset)
            found.facts.update(exif_facts(exif))
        found.bits = max(8, (main.dtype.itemsize if main.dtype else 1) * 8)
        # Microscopes and maps give the size of a pixel this way. Other programs write a number by habit.
        per_inch = float(exif.get(Base.XResolution, 0)) * (2.54 if exif.get(Base.ResolutionUnit) == 3 else 1)
        if math.isfinite(per_inch) and round(per_inch, 1) not in _USUAL_RESOLUTIONS:
            found.facts.add(fact("a physical scale", "", round(per_inch, 3)))
        if any(not page.aspage().is_reduced for page in main.pages or ()) or any(
            page.is_mask for page in pages
        ):
            found.facts.add(fact("layers", "", digest_of(path)))  # Sub-images, which the loader leaves out
        several = len(pages) > 1 or tiff.is_imagej or main.samplesperpixel not in (1, 3) or main.extrasamples
    if several and ((loaded := load_image(path, at_least=8)).pages > 1 or loaded.hidden_bands):
        found.facts.add(fact(_FURTHER_PAGES, "", sample_digest(path)))
    image = None
    with suppress(Unreadable):  # Only tifffile reads it.
        image = open_header(file)
        found.facts.update(iptc_facts(image))
    return _summary(found, exif, (main.imagewidth, main.imagelength), image)


def _summary(
    found: Blocks, exif: Image.Exif, size: tuple[int, int], image: ImageFile.ImageFile | None
) -> Extras:
    tags = {**exif, **exif.get_ifd(IFD.Exif)}
    width, height = tags.get(Base.ExifImageWidth), tags.get(Base.ExifImageHeight)
    stated = (width, height) if isinstance(width, int) and isinstance(height, int) and width else None
    kind = image.format if image else None
    # The HEIC and TIFF decoders turn the picture themselves.
    sizes = (None, size, size[::-1]) if kind in ("HEIF", "AVIF", "TIFF") else (None, size)
    reworked = (
        bool(_EDITORS.search(f"{tags.get(Base.Software, '')}{found.software}"))
        or tags.get(Base.Orientation) in _MIRRORED
        or stated not in sizes
    )
    shot = bool(tags.keys() & {Base.Make, Base.Model, Base.DateTimeOriginal})
    from_camera = shot and kind in ("JPEG", "MPO", "HEIF", "AVIF") and not reworked
    transparent = bool(image and image.has_transparency_data and _least_opacity(image) < 255)
    profiled = bool(image and image.info.get("icc_profile"))
    return Extras(frozenset(found.facts), found.bits, transparent, reworked, from_camera, stated, profiled)


def _least_opacity(image: Image.Image) -> int:
    alpha = (image if "A" in image.getbands() else image.convert("RGBA")).getchannel("A")
    return next(level for level, count in enumerate(alpha.histogram()) if count)
