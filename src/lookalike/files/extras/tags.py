"""The facts in EXIF and TIFF tags, XMP, IPTC, comments and colour profiles.

Whatever is not listed here as harmless counts. A harmless entry only says how the pixels are stored, or
which program wrote them and when.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ExifTags import IFD, Base

from lookalike.files.decoding.profiles import conversion
from lookalike.files.extras.facts import Fact, fact, plain

_HARMLESS_TAGS = {
    *range(254, 267),  # Size, depth, compression and colour model
    *(273, 274, *range(277, 285), *range(290, 294), 296, 297, *range(316, 326), 330, 332, *range(338, 342)),
    *(301, 347, *range(512, 533), 32997, 32998),  # The layout of samples, and of JPEG inside TIFF
    *(Base.Software, Base.ProcessingSoftware, Base.DateTime, Base.OffsetTime, Base.SubsecTime),
    *(Base.ExifVersion, Base.FlashPixVersion, Base.ComponentsConfiguration, Base.CompressedBitsPerPixel),
    *(Base.ColorSpace, Base.ExifImageWidth, Base.ExifImageHeight, Base.FileSource, Base.SceneType),
    *(IFD.Exif, IFD.GPSInfo, IFD.Interop),  # Pointers
    *(0x0301, 0x0303, 0x5110, 0x5111, 0x5112, 0xEA1C, 0xEA1D),  # Windows' gamma, resolution and padding
    *(Base.XMLPacket, Base.InterColorProfile, Base.IPTCNAA, Base.ImageResources),  # These are read apart.
}
_TAG_KINDS: dict[int, str] = {
    **dict.fromkeys((Base.DateTimeOriginal, Base.DateTimeDigitized, Base.OffsetTimeOriginal), "a date"),
    **dict.fromkeys((Base.ImageDescription, Base.UserComment, Base.XPTitle, Base.XPComment), "a description"),
    **dict.fromkeys((Base.Artist, Base.Copyright, Base.XPAuthor), "an author"),
    **dict.fromkeys((33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844), "GeoTIFF tags"),
    **dict.fromkeys((50838, 50839), "ImageJ data"),
    **dict.fromkeys((Base.Rating, Base.RatingPercent), "a rating"),
    Base.XPKeywords: "keywords",
    Base.MakerNote: "maker notes",
    37724: "layers",
}
_XMP_KINDS = {
    "Rating": "a rating",
    "subject": "keywords",
    "hierarchicalSubject": "keywords",
    "description": "a description",
    "title": "a description",
    "Regions": "faces",
    "RegionInfo": "faces",
}
_HARMLESS_XMP = re.compile(
    r"\{(adobe:ns:meta/|http://www\.gimp\.org/xmp/|http://ns\.adobe\.com/xap/1\.0/mm/)\}(?!Preserved).*"
    r"|.*\}(about|parseType|lang|CreatorTool|ModifyDate|MetadataDate|format|ColorMode|ICCProfile"
    r"|LegacyIPTCDigest|NativeDigest|HasExtendedXMP|Orientation|[XY]Resolution|ResolutionUnit|Compression"
    r"|PhotometricInterpretation|Pixel[XY]Dimension|Image(Width|Length)|ColorSpace|BitsPerSample"
    r"|SamplesPerPixel|YCbCr\w+|ExifVersion|Flash[pP]ixVersion|ComponentsConfiguration|Software)"
)
_XMP_WRAPPERS = ("{http://www.w3.org/1999/02/22-rdf-syntax-ns#}", "{adobe:ns:meta/}")
_HARMLESS_IPTC = {(1, 0), (1, 90), (2, 0), (2, 65), (2, 70)}  # Versions, the character set and the program
_SIGNATURE = re.compile(  # What encoders write where a comment belongs
    rb"CREATOR: (gd-jpeg|GIMP|XV).*|Lav[cf][\d.]+|AppleMark|LEAD Technologies.*|Intel\(R\) (JPEG|IPP).*"
    rb"|ACD Systems Digital Imaging|JPEG Encoder Copyright.*|\{\"shape\": \[[\d, ]+\]\}"
    rb"|(File written|Created|Made|Generated|Optimized|Compressed|Converted|Processed|Resized) (by|with) "
    rb"(The |Adobe )?(GIMP|Photoshop|ImageMagick|IrfanView|Paint|Inkscape|JPEGmini|jpeg-?recompress|ezgif"
    rb"|eBay with ImageMagick|AccuSoft|fCoder|PhotoScape)[^\n]{0,40}",
    re.IGNORECASE,
)
_PATH_RESOURCE = re.compile(rb"8BIM(\x07[\xd0-\xff]|[\x08-\x0a].|\x0b[\x00-\xb7])", re.DOTALL)
_WEB_ADDRESS_RESOURCE = re.compile(rb"8BIM\x04\x0b\0\0.{4}([ -~]+?)(?=\0|8BIM|$)", re.DOTALL)
_USUAL_RESOLUTIONS = {0, 1, 72, 75, 96, 100, 120, 144, 150, 180, 192, 200, 220, 240, 300, 350}  # Per inch
_PER_INCH = {3: 2.54, 4: 25.4, 5: 25_400}  # By ResolutionUnit: centimetres, millimetres and micrometres


def exif_facts(exif: Image.Exif) -> Iterator[Fact]:
    """The facts in one page's tags."""
    tags: dict[int, Any] = {**exif, **exif.get_ifd(IFD.Exif)}
    for tag, value in tags.items():
        if tag == Base.UserComment and isinstance(value, bytes):
            value = re.sub(rb"^(ASCII|UNICODE|JIS)\0", b"", value)
        if tag == Base.DocumentName and plain(value).lower().endswith((b".tif", b".tiff")):
            continue  # ImageMagick and GIMP put the file's own name there.
        if tag not in _HARMLESS_TAGS and _says_something(value):
            yield fact(_TAG_KINDS.get(tag, "EXIF tags"), tag, value)
    if Base.DateTime in tags and not tags.keys() & {Base.DateTimeOriginal, Base.Software}:
        yield fact("a date", int(Base.DateTimeOriginal), tags[Base.DateTime])  # It is the only date there is.
    for tag, value in exif.get_ifd(IFD.GPSInfo).items():
        if tag != ExifTags.GPS.GPSVersionID and plain(value):
            yield fact("a location", tag, value)
    unit = _PER_INCH.get(tags.get(Base.ResolutionUnit, 2), 1)
    yield from scale_facts([float(tags.get(tag, 0)) * unit for tag in (Base.XResolution, Base.YResolution)])
    if packet := tags.get(Base.XMLPacket):
        yield from xmp_facts(bytes(packet) if isinstance(packet, tuple) else plain(packet))
    if profile := tags.get(Base.InterColorProfile):
        yield from profile_facts(profile)
    if resources := tags.get(Base.ImageResources):
        yield from photoshop_facts(resources)


def scale_facts(per_inch: Iterable[float]) -> Iterator[Fact]:
    """Microscopes, scanners and maps give a pixel's size as a resolution. Others write one by habit."""
    for value in map(float, per_inch):
        if math.isfinite(value) and not any(abs(value - usual) < 0.05 for usual in _USUAL_RESOLUTIONS):
            yield fact("a physical scale", "", f"{value:.4g}")


def xmp_facts(packet: bytes) -> Iterator[Fact]:
    """A fact for each value, so that the order and layout of the XML make no difference."""
    try:
        root = ElementTree.fromstring(plain(packet))
    except (ElementTree.ParseError, ValueError, LookupError):
        yield fact("XMP data", "", packet)
        return
    for names, value in _leaves(root, ()):
        name = names[0].rpartition("}")[2] if names else ""
        if (name, value) != ("Rating", "0"):  # Cameras and viewers write that for "not rated".
            yield fact(_XMP_KINDS.get(name, "XMP data"), names, value)


def _leaves(element: ElementTree.Element, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if not element.tag.startswith(_XMP_WRAPPERS):
        if _HARMLESS_XMP.fullmatch(element.tag):
            return
        names += (element.tag,)
    for name, value in element.attrib.items():
        if value and not _HARMLESS_XMP.fullmatch(name):
            yield (*names, name), value
    if text := (element.text or "").strip():
        yield names, text
    for child in element:
        yield from _leaves(child, names)


def iptc_facts(image: Any) -> Iterator[Fact]:
    """The IPTC fields of a JPEG or TIFF that Pillow has opened."""
    fields: Mapping[tuple[int, int], Any] = IptcImagePlugin.getiptcinfo(image) or {}
    for key, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if key not in _HARMLESS_IPTC and value:
                yield fact("IPTC data", key, value)


def photoshop_facts(resources: bytes) -> Iterator[Fact]:
    """Paths and a web address entered in Photoshop. Its other resources are print and window settings."""
    if found := _WEB_ADDRESS_RESOURCE.search(resources):
        yield fact("an author", "address", found[1])
    if found := _PATH_RESOURCE.search(resources):
        yield fact("clipping paths", "", resources[found.start() :])


def comment_facts(text: bytes | str) -> Iterator[Fact]:
    if _says_something(text):
        yield fact("a comment", "", text)


def profile_facts(profile: bytes) -> Iterator[Fact]:
    """An ICC profile, unless it is sRGB, which is what a file without one means."""
    space = {b"RGB ": "RGB", b"GRAY": "L"}.get(profile[16:20])
    if not space or conversion(profile, space):
        yield fact("a colour profile", "", profile[128:])  # Its header has a date and the maker's name.


def _says_something(value: object) -> bool:
    return bool(text := plain(value)) and not _SIGNATURE.fullmatch(text)
