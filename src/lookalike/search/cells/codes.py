"""Four-bit codes of each row's offset r from its cell's centre c.

    |q − x|² ≈ |q − c|² + |r|² − 2 (q − c) · r          −2 q · x ≈ −2 q · c − 2 q · r

Rounding r to r̂ shrinks its products, so each row keeps the factor |r|² / (r̂ · r) that undoes that on
average, as RaBitQ does for one bit (Gao and Long, 2024). Four bits cost a CPU little more than one, through
its byte multiply-add, and leave a shortlist only two or three times k.

A cell is a run of blocks of 32 slots. A block is a run of lines, which have four bytes for each slot. Line i
holds dimensions 8i to 8i + 3 in its low nibbles, and the next four in its high ones. The last line gives each
slot the upper halves of two float32 numbers: twice the row's factor, and its own term. That is |r|² plus the
row's tail (see `TAIL_SHARE`), or zero under an inner product.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Bools, Floats
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels.arrays import aligned_zeros
from lookalike.kernels.distances import NEGATIVE_DOT
from lookalike.search.cells.projection import Projection

BLOCK = 32
LINE = 4 * BLOCK
# A row's tail is this share of the squared length that the projection drops of it. Near neighbours have some
# of the dropped part in common, but not all.
TAIL_SHARE = 0.5
_LEVEL = 0.335  # Standard deviations between levels: the best for 16 even levels of a Gaussian.


@dataclass(frozen=True, eq=False)
class Codes:
    starts: Array  # Cell c has the blocks starts[c]:starts[c + 1].
    slots: Array  # The row in each slot, or -1.
    lines: Array  # blocks × (width / 8 + 1) × LINE bytes
    tails: Floats  # For each cell, what the dropped dimensions add to its rows' estimates, on average.
    radii: Floats  # For each cell, its longest offset.
    dropped: float  # The projection drops at most this share of the squared length of four rows in five.

    @classmethod
    def encode(cls, rows: Array, projection: Projection, centres: Floats, cells: Array) -> Self:
        sizes = np.bincount(cells, minlength=len(centres))
        starts = np.concatenate([[0], np.cumsum(-(-sizes // BLOCK))])
        order = np.argsort(cells, kind="stable")
        places = np.arange(len(rows)) + np.repeat(BLOCK * starts[:-1] - (np.cumsum(sizes) - sizes), sizes)
        slots = np.full(starts[-1] * BLOCK, -1, np.int32)
        slots[places] = order
        lines = aligned_zeros((starts[-1], projection.width // 8 + 1, LINE), np.uint8)
        words = lines.view("<u4")
        tails, lengths, totals = np.empty((3, len(rows)), np.float32)

        def encode_span(start: int, stop: int) -> None:
            members, (blocks, lanes) = order[start:stop], np.divmod(places[start:stop], BLOCK)
            short, totals[members] = projection.apply(rows[members])
            tails[members] = TAIL_SHARE * (totals[members] - np.einsum("ij,ij->i", short, short))
            levels, lengths[members], factors = _rounded(short - centres[cells[members]])
            quads = levels.view("<u4")
            words[blocks, :-1, lanes] = quads[:, ::2] | quads[:, 1::2] << 4
            own = (lengths[members] ** 2 + tails[members]) * (projection.kind != NEGATIVE_DOT)
            words[blocks, -1, lanes] = _upper_half(own) << 16 | _upper_half(factors)

        map_spans(encode_span, len(rows), 1024)
        radii = np.zeros(len(centres), np.float32)
        np.maximum.at(radii, cells, lengths)
        mean_tails = np.bincount(cells, tails, len(centres)) / sizes.clip(1)
        dropped = float(np.quantile(tails / totals.clip(1e-37), 0.8)) / TAIL_SHARE
        return cls(starts, slots, lines, mean_tails.astype(np.float32), radii, dropped)

    @classmethod
    def restore(cls, contents: Contents, count: int, centres: Floats) -> Self:
        starts = array_in(contents, "starts", "int64", len(centres) + 1)
        require(starts[0] == 0 and (starts[1:] >= starts[:-1]).all(), "its cells overlap")
        blocks = int(starts[-1])
        slots = array_in(contents, "slots", "int32", blocks * BLOCK)
        require(slots.max() < count, "a cell holds a row that is not there")
        lines = array_in(contents, "lines", "uint8", blocks, centres.shape[1] // 8 + 1, LINE)
        tails, radii = (array_in(contents, name, "float32", len(centres)) for name in ("tails", "radii"))
        return cls(starts, slots, lines, tails, radii, float(contents["dropped"]))

    def contents(self) -> Contents:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def slots_of(self, rows: Array, count: int) -> Array:
        """The ascending slots of each list of rows. A row of `count` or more lies past the last slot."""
        taken = np.flatnonzero(self.slots >= 0)
        places = np.full(count + 1, len(self.slots), np.int32)
        places[self.slots[taken]] = taken
        return np.sort(places.take(rows, mode="clip"), axis=1)

    def eligible(self, allowed: Bools) -> tuple[Array, Array]:
        """For each block, a bit for each slot that may be returned; and for each cell, how many those are."""
        usable = self.slots >= 0
        if len(allowed):
            usable &= allowed.take(self.slots, mode="clip")
        masks = np.packbits(usable, bitorder="little").view("<u4")
        before = np.concatenate([[0], np.cumsum(np.bitwise_count(masks), dtype=np.int64)])
        return masks, np.diff(before[self.starts])


def _rounded(offsets: Floats) -> tuple[Array, Floats, Floats]:
    """The levels of each offset, from 0 to 15; its length; and twice the factor on its products."""
    lengths = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    steps = offsets * (offsets.shape[1] ** 0.5 / _LEVEL / lengths.clip(1e-25))[:, None]
    middles = np.floor(steps, out=steps).clip(-8, 7, out=steps) + np.float32(0.5)
    agreements = np.einsum("ij,ij->i", middles, offsets)
    factors = 2 * lengths * (lengths / agreements.clip(1e-25))
    return (middles + np.float32(7.5)).astype(np.uint8), lengths, factors


def _upper_half(numbers: Floats) -> Array:
    """Rounded to bfloat16, which errs far less than the four-bit codes do."""
    return (numbers.view(np.uint32) + np.uint32(0x8000)) >> 16
