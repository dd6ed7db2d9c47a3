"""Reading motion capture in Biovision's BVH format: a tree of joints, then a line of numbers a frame."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.sources import note_source
from lookalike.base.types import Doubles, FilePath
from lookalike.files.text import ascii_compatible

MAX_BYTES = 64 * 2**20
MAX_JOINTS = 1000
MAX_JOINT_FRAMES = 10_000_000

_GZIP = b"\x1f\x8b"
_WORD = re.compile(r"[{}]|[^\s{}:]+")
_CHANNEL = re.compile("[xyz](position|rotation|scale)")
_LARGEST = 1e12


@dataclass
class Joint:
    name: str
    parent: int  # An earlier joint; -1 for the root.
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    columns: dict[str, int] = field(default_factory=dict)  # By channel, such as "zrotation", in file order.


@dataclass(frozen=True)
class Motion:
    """End sites count as joints, without channels. Lengths are in the file's unit, whatever that is."""

    joints: list[Joint]
    frames: Doubles  # frames × channels

    def posed(self) -> tuple[Doubles, Doubles]:
        """Each joint's place (joints × frames × 3) and rotation (joints × frames × 3 × 3) in the world."""
        shape = len(self.joints), len(self.frames), 3
        places, rotations = np.empty(shape), np.empty((*shape, 3))
        for number, joint in enumerate(self.joints):
            shift = np.tile(joint.offset, (len(self.frames), 1))
            rotation = rotations[joint.parent] if joint.parent >= 0 else np.eye(3)
            for channel, column in joint.columns.items():
                axis, values = "xyz".index(channel[0]), self.frames[:, column]
                if channel.endswith("rotation"):
                    rotation = rotation @ rotations_about(axis, values)
                # Positions replace the offset, but some exporters fill those that they do not use with zeros.
                elif channel.endswith("position") and values.any():
                    shift[:, axis] = values
            if joint.parent >= 0:
                shift = places[joint.parent] + np.einsum("fij,fj->fi", rotations[joint.parent], shift)
            places[number], rotations[number] = shift, rotation
        return places, rotations


def rotations_about(axis: int, degrees: Doubles) -> Doubles:
    """A right-handed rotation matrix for each angle."""
    after, last, radians = (axis + 1) % 3, (axis + 2) % 3, np.radians(degrees)
    matrices = np.tile(np.eye(3), (len(degrees), 1, 1))
    matrices[:, after, after] = matrices[:, last, last] = np.cos(radians)
    matrices[:, last, after], matrices[:, after, last] = np.sin(radians), -np.sin(radians)
    return matrices


def read_bvh(path: FilePath) -> Motion:
    """Read a BVH file, which may be gzipped whatever its name."""
    lines = _Lines(path)
    joints = _hierarchy(lines)
    lines.expect("frames")
    promised = lines.number()
    lines.expect("frame")
    lines.expect("time")
    lines.number()
    width, rows = sum(len(joint.columns) for joint in joints), []
    for cells in lines.rest():
        if len(cells) != width:
            raise lines.error(f"a frame has {len(cells)} values, but the joints have {width} channels")
        rows.append(lines.numbers(cells))
        if len(rows) * max(len(joints), 32) > MAX_JOINT_FRAMES:
            raise lines.error(f"frames × joints is over the limit, {MAX_JOINT_FRAMES:,}; split the clip")
    if not rows:
        raise InputError(f"{path} holds no frames")
    if len(rows) != promised:
        notice(f"{path} holds {len(rows):,} frames, though its header says {promised:,.0f}")
    return Motion(joints, np.array(rows))


def _hierarchy(lines: "_Lines") -> list[Joint]:
    joints: list[Joint] = []
    current, width = -1, 0
    while (word := lines.word().lower()) != "motion" or current >= 0 or not joints:
        if word in (("joint", "end") if current >= 0 else ("root",)):
            if joints and current < 0:
                raise lines.error("a second skeleton starts here; export each one to a file of its own")
            if len(joints) == MAX_JOINTS:
                raise lines.error(f"the skeleton is over the limit of {MAX_JOINTS:,} joints")
            joints.append(Joint(" ".join(iter(lines.word, "{")), current))
            current = len(joints) - 1
        elif current < 0:
            raise lines.error(f"expected {'MOTION' if joints else 'ROOT'}, not {word[:40]!r}")
        elif word == "offset":
            joints[current].offset = lines.number(), lines.number(), lines.number()
        elif word == "channels":
            for _ in range(int(lines.number())):
                if not _CHANNEL.fullmatch(name := lines.word().lower()) or name in joints[current].columns:
                    raise lines.error(f"the channel {name[:40]!r} is unknown or repeated")
                joints[current].columns[name] = width
                width += 1
        elif word == "}":
            current = joints[current].parent
        else:
            raise lines.error(f"expected JOINT, End Site, OFFSET, CHANNELS or a brace, not {word[:40]!r}")
    return joints


class _Lines:
    """The text from HIERARCHY on, as words and then as lines."""

    def __init__(self, path: FilePath) -> None:
        text = ascii_compatible(_read_bytes(Path(path)), Path(path)).decode(errors="replace")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        if not (start := re.search(r"^[ \t]*HIERARCHY\b", text, re.IGNORECASE | re.MULTILINE)):
            raise InputError(f"{path} is not a BVH file: no line starts with HIERARCHY")
        self._path, self._line = path, text.count("\n", 0, start.start()) + 1
        self._lines = enumerate(text[start.end() :].splitlines(), self._line)
        self._words: Iterator[re.Match[str]] = iter(())

    def error(self, fault: str) -> InputError:
        return InputError(f"{self._path}, line {self._line}: {fault}")

    def word(self) -> str:
        while not (match := next(self._words, None)):
            if not (entry := next(self._lines, None)):
                raise self.error("the file ends before its frames begin")
            self._line, self._words = entry[0], _WORD.finditer(entry[1])
        return match[0]

    def expect(self, keyword: str) -> None:
        if (word := self.word()).lower() != keyword:
            raise self.error(f"expected {keyword.title()}, not {word[:40]!r}")

    def number(self) -> float:
        return float(self.numbers([self.word()])[0])

    def numbers(self, cells: list[str]) -> Doubles:
        values = np.array([_number(cell) for cell in cells])
        if not (usable := np.abs(values) < _LARGEST).all():
            raise self.error(f"{cells[usable.argmin()][:40]!r} is not a number within ±{_LARGEST:g}")
        return values

    def rest(self) -> Iterator[list[str]]:
        for number, line in self._lines:
            if cells := line.split():
                self._line = number
                yield cells


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))  # Some exporters follow the computer's locale.
    except ValueError:
        return math.nan


def _read_bytes(path: Path) -> bytes:
    note_source(path)
    try:
        with path.open("rb") as file:
            data = (gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP else file).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path} holds more text than the limit for BVH, {MAX_BYTES >> 20} MB; split the clip"
        )
    return data
