"""What OpenCV does not tell of a video file: whether it is mirrored, and whether all its bytes are there.

Only the outer boxes of MP4 and QuickTime, Matroska and WebM, and AVI are read.
"""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

_MP4_STARTS = b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip"
_MP4_CONTENT = b"moov", b"moof", b"mdat"
# Matroska's names of elements.
_EBML, _SEGMENT, _TRACKS, _TRACK = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x16\x54\xae\x6b", b"\xae"
_VIDEO, _PROJECTION, _PROJECTION_KIND, _YAW = b"\xe0", b"\x76\x70", b"\x76\x71", b"\x76\x73"


@dataclass(frozen=True)
class Container:
    is_mirrored: bool = False
    """Whether the picture is flipped top to bottom before its rotation is applied."""
    is_cut: bool = False
    """Whether the file is shorter than it says."""
    states_size: bool = True
    """False if the size was never filled in, as when a recording is streamed or breaks off."""
    has_video_length: bool = True
    """False if the length that OpenCV gives may include a longer sound track, or frames edited out."""


class _Part(NamedTuple):
    name: bytes
    start: int
    end: int


_Header = Callable[[BinaryIO], tuple[bytes, int | None]]
"""Reads a part's name and the length of its body. A length of None reaches to the end of its parent."""


def read_container(path: Path) -> Container:
    with path.open("rb") as file, suppress(struct.error, ValueError, IndexError):
        start, whole = file.read(12), _Part(b"", 0, file.seek(0, io.SEEK_END))
        if start[4:8] in _MP4_STARTS:
            return _mp4(file, whole)
        if start.startswith(_EBML):
            return _matroska(file, whole)
        if start.startswith(b"RIFF"):
            size = 8 + int.from_bytes(start[4:8], "little")
            return Container(is_cut=whole.end < size < 2**32, states_size=8 < size < 2**32)
    return Container()


def _children(file: BinaryIO, header: _Header, parent: _Part) -> Iterator[_Part]:
    position = parent.start
    with suppress(struct.error, ValueError, IndexError):  # The file ends, or goes on with something else.
        while position < parent.end:
            file.seek(position)
            name, length = header(file)
            position = parent.end if length is None else file.tell() + length
            yield _Part(name, file.tell(), position)


def _below(file: BinaryIO, header: _Header, parent: _Part, *names: bytes) -> Iterator[_Part]:
    """The parts that are reached from `parent` through these names."""
    for part in _children(file, header, parent):
        if part.name == names[0]:
            yield from _below(file, header, part, *names[1:]) if names[1:] else [part]


def _body(file: BinaryIO, part: _Part) -> bytes:
    """As much of a part as any header that is read here needs."""
    file.seek(part.start)
    return file.read(min(part.end - part.start, 128))


def _box(file: BinaryIO) -> tuple[bytes, int | None]:
    size, name = struct.unpack(">I4s", file.read(8))
    length = struct.unpack(">Q", file.read(8))[0] - 16 if size == 1 else size - 8
    return name, length if length >= 0 else None


def _mp4(file: BinaryIO, whole: _Part) -> Container:
    is_cut = any(box.end > whole.end and box.name in _MP4_CONTENT for box in _children(file, _box, whole))
    headers = [(box, 36) for box in _below(file, _box, whole, b"moov", b"mvhd")]
    for track in _below(file, _box, whole, b"moov", b"trak"):
        if any(_body(file, box)[8:12] == b"vide" for box in _below(file, _box, track, b"mdia", b"hdlr")):
            headers += [(box, 40) for box in _below(file, _box, track, b"tkhd")]
            break
    is_mirrored = False
    for box, offset in headers:  # The movie and its track each have a matrix.
        body = _body(file, box)
        a, b, _, c, d = struct.unpack_from(">5i", body, offset + 12 * body[0])  # Version 1 has longer times.
        is_mirrored ^= a * d < b * c
    return Container(is_mirrored, is_cut, states_size=bool(headers), has_video_length=False)


def _element(file: BinaryIO) -> tuple[bytes, int | None]:
    name, size = _variable_length(file), _variable_length(file)
    unknown = 2 ** (7 * len(size)) - 1
    length = int.from_bytes(size) & unknown
    return name, None if length == unknown else length


def _variable_length(file: BinaryIO) -> bytes:
    """The leading zero bits say how many more bytes follow."""
    first = file.read(1)
    if not first[0]:
        raise ValueError("not an element")
    return first + file.read(8 - first[0].bit_length())


def _matroska(file: BinaryIO, whole: _Part) -> Container:
    segment = next(_below(file, _element, whole, _SEGMENT), whole)
    listing = next(_below(file, _element, segment, _TRACKS), _Part(b"", 0, 0))
    tracks = list(_below(file, _element, listing, _TRACK))
    is_mirrored = False
    for projection in _below(file, _element, listing, _TRACK, _VIDEO, _PROJECTION):
        fields = {part.name: _body(file, part) for part in _children(file, _element, projection)}
        yaw = fields.get(_YAW) or bytes(4)
        is_flat = not any(fields.get(_PROJECTION_KIND, b""))
        is_mirrored = is_flat and abs(struct.unpack(">f" if len(yaw) == 4 else ">d", yaw)[0]) == 180
        break
    return Container(is_mirrored, segment.end > whole.end, has_video_length=len(tracks) == 1)
