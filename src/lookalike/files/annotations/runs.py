"""Masks as runs of pixels down the columns, which is how COCO stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lookalike.base.types import Bools, Ints
from lookalike.files.annotations.instances import Box

# In COCO's text, a character holds five bits of a number, the lowest first, and a flag for more to come.
_FIRST_CHARACTER, _BITS, _DIGIT, _SIGN, _MORE = ord("0"), 5, 0x1F, 0x10, 0x20
_LONGEST_NUMBER = 7


@dataclass(frozen=True, eq=False)
class Runs:
    """A mask whose size in memory follows its outline, not its image."""

    edges: Ints
    """Where runs start and stop, in ascending order. Pixel (x, y) is number x × height + y."""
    size: tuple[int, int]
    """The image's width and height."""

    @classmethod
    def of(cls, mask: Bools, corner: tuple[int, int] = (0, 0), size: tuple[int, int] | None = None) -> Self:
        """The runs of a whole mask, or of a piece whose top left `corner` lies in an image of `size`."""
        size = size or (mask.shape[1], mask.shape[0])
        used = np.flatnonzero(mask.any(axis=0))
        columns, rows = np.nonzero(np.diff(mask.T[used], prepend=False, append=False))
        return cls.from_crossings((used[columns] + corner[0]) * size[1] + rows + corner[1], size)

    @classmethod
    def from_crossings(cls, crossings: Ints, size: tuple[int, int]) -> Self:
        """The mask that changes at each of these pixels. Two changes at one pixel cancel."""
        places, counts = np.unique(crossings, return_counts=True)
        return cls(places[counts % 2 == 1].astype(np.int64), size)

    @classmethod
    def from_coco(cls, counts: str | Sequence[int], size: tuple[int, int]) -> Self:
        """Read the lengths of alternating gaps and runs, as a list or as compressed text."""
        lengths = _from_text(counts) if isinstance(counts, str) else np.array(counts, np.int64, ndmin=1)
        pixels = size[0] * size[1]
        if lengths.ndim != 1 or ((lengths < 0) | (lengths > pixels)).any() or lengths.sum() != pixels:
            raise ValueError(f"its run lengths do not add up to {size[0]} × {size[1]} pixels")
        return cls.from_crossings(np.cumsum(lengths)[: len(lengths) // 2 * 2], size)

    def as_coco(self) -> dict[str, Any]:
        """A `segmentation` with compressed counts."""
        lengths = self._lengths()
        lengths = lengths if lengths[-1] else lengths[:-1]
        lengths[3:] -= lengths[1:-2].copy()
        text = bytearray()
        for number in lengths.tolist():
            while not -_SIGN <= number < _SIGN:
                text.append(_FIRST_CHARACTER + _MORE + (number & _DIGIT))
                number >>= _BITS
            text.append(_FIRST_CHARACTER + (number & _DIGIT))
        return {"size": list(self.size[::-1]), "counts": text.decode()}

    def mask(self) -> Bools:
        """Height × width."""
        lengths = self._lengths()
        return np.ascontiguousarray(np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(self.size).T)

    def reduced(self, size: tuple[int, int]) -> Self:
        """The mask of an image that is no larger, in which a pixel takes the value under its centre."""
        columns, rows = (nearest_pixels(had, count) for had, count in zip(self.size, size, strict=True))
        x, y = divmod(self.edges, self.size[1])
        column = np.searchsorted(columns, x)
        row = np.where(columns.take(column, mode="clip") == x, np.searchsorted(rows, y), 0)
        return self.from_crossings(column * size[1] + row, size)

    def area(self) -> int:
        """The number of pixels."""
        return int((self.edges[1::2] - self.edges[::2]).sum())

    def box(self) -> Box:
        """The smallest box around the mask. An empty mask gives one without area."""
        if not len(self.edges):
            return 0, 0, 0, 0
        height = self.size[1]
        (left, top), (right, bottom) = divmod(self.edges[::2], height), divmod(self.edges[1::2] - 1, height)
        if (left != right).any():  # A run that goes on in the next column touches both borders.
            return int(left[0]), 0, int(right[-1]) + 1, height
        return int(left[0]), int(top.min()), int(right[-1]) + 1, int(bottom.max()) + 1

    def overlap(self, other: "Runs") -> int:
        """The number of pixels in both."""
        if not len(other.edges):
            return 0
        covered = np.cumsum(other._lengths()[:-1] * (np.arange(len(other.edges)) % 2))
        before = np.interp(self.edges, other.edges, covered)
        return int((before[1::2] - before[::2]).sum())

    def _lengths(self) -> Ints:
        return np.diff(self.edges, prepend=0, append=self.size[0] * self.size[1])


def nearest_pixels(had: int, count: int) -> Ints:
    """The old pixel under the centre of each new one, when a side of `had` pixels is resized to `count`."""
    return (2 * np.arange(count) + 1) * had // (2 * count)


def _from_text(text: str) -> Ints:
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - _FIRST_CHARACTER
    stops = np.flatnonzero(codes < _MORE) + 1
    sizes = np.diff(stops, prepend=0)
    whole = len(stops) and stops[-1] == len(codes) and sizes.max() <= _LONGEST_NUMBER
    if not whole or codes.min() < 0 or codes.max() >= 2 * _MORE:
        raise ValueError("its compressed run lengths are damaged")
    places = np.arange(len(codes)) - np.repeat(stops - sizes, sizes)
    numbers: Ints = np.add.reduceat((codes & _DIGIT) << _BITS * places, stops - sizes)
    numbers -= np.where(codes[stops - 1] & _SIGN, 1 << _BITS * sizes, 0)
    for first in (1, 2):  # From the fourth on, a number is the change from two places before.
        numbers[first::2] = np.cumsum(numbers[first::2])
    return numbers
