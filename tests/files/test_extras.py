import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from lookalike.files.extras import extras_of, kinds_beyond
from tests.scenes import scene

PICTURE = scene(0, (48, 32))
TRAILER, FURTHER = "a video or other data after the picture", "further pages, frames or bands"
OWN = "a program's own data"


def saved(kind="JPEG", image=PICTURE, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def exif(main=(), inner=(), gps=()):
    tags = Image.Exif()
    tags.update(main)
    for pointer, values in ((0x8769, inner), (0x8825, gps)):
        if values:
            tags.get_ifd(pointer).update(values)
    return tags.tobytes()


def xmp(attributes="", body=""):
    spaces = {
        "xmp": "ns.adobe.com/xap/1.0/",
        "dc": "purl.org/dc/elements/1.1/",
        "mm": "ns.adobe.com/xap/1.0/mm/",
    }
    declared = " ".join(f'xmlns:{name}="http://{url}"' for name, url in spaces.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="1"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-'
        f'syntax-ns#"><rdf:Description {declared} {attributes}>{body}</rdf:Description></rdf:RDF>'
        "</x:xmpmeta>"
    ).encode()


def with_segment(code, body):
    return saved()[:2] + struct.pack(">BBH", 255, code, len(body) + 2) + body + saved()[2:]


def with_resource(code, body):
    return with_segment(0xED, b"Photoshop 3.0\08BIM" + struct.pack(">HHI", code, 0, len(body)) + body)


def with_last_chunk(name, body):
    chunk = struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
    return saved("PNG")[:-12] + chunk + saved("PNG")[-12:]


def with_text(**texts):
    info = PngImagePlugin.PngInfo()
    for key, text in texts.items():
        info.add_text(key, text, zip=True)
    return saved("PNG", pnginfo=info)


def tiff(samples=None, **options):
    tifffile.imwrite(buffer := io.BytesIO(), np.asarray(PICTURE) if samples is None else samples, **options)
    return buffer.getvalue()


def with_pages(*pages):
    with tifffile.TiffWriter(buffer := io.BytesIO()) as file:
        for number, page in enumerate(pages):
            file.write(np.asarray(page), subfiletype=int(number > 0))
    return buffer.getvalue()


def class_mask():
    mask = Image.fromarray(np.eye(8, dtype=np.uint8) * 2)
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    return mask


def cut_out():
    return Image.merge("RGBA", [*PICTURE.split(), Image.new("L", PICTURE.size)])


def profile(name):
    return ImageCms.ImageCmsProfile(ImageCms.createProfile(name)).tobytes()


@pytest.fixture
def read(tmp_path):
    def extras(data):
        (tmp_path / "image").write_bytes(data)
        return extras_of(tmp_path / "image")

    return extras


HOLDING = [
    ("a date", saved(exif=exif(inner={0x9003: "2020:01:02 03:04:05"}))),
    ("a date", saved("WEBP", exif=exif({0x0132: "2020:01:02 03:04:05"}))),
    ("a location", saved("AVIF", exif=exif(gps={1: "N", 2: (1.0, 2.0, 3.0)}))),
    ("maker notes", saved(exif=exif(inner={0x927C: b"lens and focus"}))),
    ("a description", with_last_chunk(b"eXIf", exif({0x010E: "Grandmother"})[6:])),
    ("a rating", saved(xmp=xmp('xmp:Rating="4"'))),
    (
        "keywords",
        saved("WEBP", xmp=xmp(body="<dc:subject><rdf:Bag><rdf:li>sea</rdf:li></rdf:Bag></dc:subject>")),
    ),
    ("XMP data", saved(xmp=b"<not closed")),
    ("IPTC data", with_resource(0x0404, b"\x1c\x02\x19\0\3sea")),
    ("clipping paths", with_resource(2000, b"\0\6" * 13)),
    ("a comment", saved(comment="Created with love")),
    ("a comment", saved("GIF", comment="Lent by Ann")),
    ("a comment", saved("PPM").replace(b"P6\n", b"P6\n# exposure 3 s\n")),
    ("text", with_text(parameters="a cat, seed 7")),
    ("text", with_last_chunk(b"tEXt", b"workflow\0{}")),
    ("a colour profile", saved(icc_profile=profile("LAB"))),
    (
        "a colour profile",
        saved(
            icc_profile=profile("sRGB")
            .replace(b"rXYZ", b"tXYZ")
            .replace(b"gXYZ", b"rXYZ")
            .replace(b"tXYZ", b"gXYZ")
        ),
    ),
    (
        "a gain map, a depth map or a further picture",
        saved("AVIF", Image.new("RGBA", (8, 8), (9, 9, 9, 9))).replace(
            b"auxiliary:alpha", b"auxiliary:depth"
        ),
    ),
    ("a colour profile", with_last_chunk(b"cICP", b"\x09\x10\0\1")),
    ("GeoTIFF tags", tiff(extratags=[(33550, "d", 3, (0.5, 0.5, 0.0), True)])),
    ("a description", tiff(ome=True)),
    ("a physical scale", tiff(resolution=(15384, 15384), resolutionunit="CENTIMETER")),
    ("a physical scale", tiff(resolution=(100, 100), resolutionunit="MICROMETER")),
    ("a physical scale", tiff(resolution=(1, 2))),
    *(("a physical scale", saved(kind, dpi=(1200, 1200))) for kind in ("JPEG", "PNG", "BMP")),
    ("an author", with_resource(0x040B, b"example.org/")),
    ("a comment", with_segment(0xEC, b"Ducky\0\1\0\4\0\0\0\x3c\0\3\0\6\0\0\0\1\0A\0\0")),
    ("XMP data", saved(xmp=xmp('mm:PreservedFileName="IMG_1.CR2"'))),
    ("class numbers", saved("PNG", class_mask())),
    ("a picture under its transparent parts", saved("PNG", cut_out())),
    ("layers", with_pages(PICTURE, scene(1, (16, 16)))),
    *((TRAILER, data + b"[SEM]\nPixelSizeX=3e-9") for data in (tiff(), saved("TIFF"), saved("PPM"))),
    ("layers", tiff(extratags=[(37724, 7, 8, b"8BIMLayr", True)])),
    (FURTHER, tiff(np.zeros((8, 8, 5), np.uint8), photometric="minisblack", planarconfig="contig")),
    (FURTHER, saved("TIFF", save_all=True, append_images=[PICTURE])),
    (FURTHER, saved("GIF", save_all=True, append_images=[scene(1, (48, 32))])),
    ("a gain map, a depth map or a further picture", saved("MPO", save_all=True, append_images=[PICTURE])),
    (TRAILER, saved(progressive=True) + saved()),
    *((TRAILER, saved(kind) + b"\0\0\0\x0cftypmp42") for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP")),
    (TRAILER, saved("AVIF") + b"\0\0\0\x0cmpvdfilm"),
    (OWN, with_segment(0xE1, b"FLIR\0temperatures")),
    (OWN, with_last_chunk(b"mkTS", b"Fireworks' layers")),
    ("metadata that cannot be read", saved(exif=b"Exif\0\0nonsense")),
]
PLAIN = [
    *(saved(kind) for kind in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")),
    saved(progressive=True, optimize=True, dpi=(300, 300), restart_marker_blocks=1) + b"\0\0",
    saved(comment="CREATOR: gd-jpeg v1.0 (using IJG JPEG v80), quality = 90\n", icc_profile=profile("sRGB")),
    saved(exif=exif({0x0131: "GIMP", 0x0132: "2020:01:02 03:04:05", 0x0112: 1, 0x010E: "  "}, {0xA001: 1})),
    saved(xmp=xmp('xmp:CreatorTool="Editor" xmp:Rating="0" mm:InstanceID="7"')),
    with_resource(0x0404, b"\x1c\x02\0\0\2\0\4"),
    with_text(**{"Software": "Matplotlib", "date:create": "2020-01-02", "Comment": "Created with GIMP"}),
    saved("PNG", PICTURE.convert("RGBA"), dpi=(72, 72)),
    saved("AVIF", PICTURE.convert("RGBA")),
    saved("TIFF", compression="tiff_lzw", tiffinfo={269: "scan.tif"}, dpi=(300, 300)),
    tiff(bigtiff=True, tile=(16, 16), compression="zlib"),
    with_pages(PICTURE, PICTURE.reduce(2)),
    tiff(np.asarray(PICTURE, np.uint16) * 257),
    saved("PNG", PICTURE.quantize(8)),
    with_segment(0xEC, b"Ducky\0\1\0\4\0\0\0\x3c\0\0"),
]


@pytest.mark.parametrize(("kind", "data"), HOLDING, ids=[kind for kind, _ in HOLDING])
def test_what_a_file_holds_is_named(read, kind, data):
    assert kinds_beyond(read(data).facts, set()) == [kind]


@pytest.mark.parametrize("data", PLAIN, ids=range(len(PLAIN)))
def test_what_encoders_write_by_habit_is_no_information(read, data):
    found = read(data)
    assert (found.facts, found.bits, found.transparent) == (set(), 8, False)


def test_a_fact_is_the_same_in_every_format_but_not_with_another_value(read):
    tags = exif({0x010F: "Maker"}, {0x9003: "2020:01:02 03:04:05", 0x829A: 0.008}, {2: (1.0, 2.0, 3.5)})
    facts = [read(saved(kind, exif=tags)).facts for kind in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF")]
    assert len(facts[0]) == 4 and all(each == facts[0] for each in facts)
    rated = [read(saved(xmp=packet)).facts for packet in (xmp('xmp:Rating="4"'), xmp('xmp:Rating="5"'))]
    assert read(saved("WEBP", xmp=xmp(body="<xmp:Rating>4</xmp:Rating>"))).facts == rated[0] != rated[1]


def test_depth_transparency_and_signs_of_an_editor(read):
    assert read(saved("PNG", Image.new("I;16", (8, 8), 300))).bits == 16
    assert read(tiff(np.full((8, 8, 3), 0.5, np.float32), photometric="rgb")).bits == 32
    assert read(saved("PNG", Image.new("RGBA", (8, 8), (9, 9, 9, 254)))).transparent
    assert read(saved(exif=exif({0x010F: "Maker", 0x0131: "v1.02"}, {0xA002: 48, 0xA003: 32}))).from_camera
    for main, inner in (({0x0131: "Adobe Photoshop"}, {}), ({0x0112: 2}, {}), ({}, {0xA002: 32, 0xA003: 48})):
        found = read(saved(exif=exif({0x010F: "Maker", **main}, inner)))
        assert found.reworked and not found.from_camera
