"""Random ferns (Özuysal, Fua and Lepetit, 2007): semi-naive Bayes over comparisons of two grey levels.

A fern is a group of tests whose outcomes, read as a number, pick a row of a table. The row holds each class's
log probability of that outcome, in a byte. Ferns count as independent, so their rows are added.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Bytes, Ints
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels import simd
from lookalike.kernels.arrays import (
    I64x1,
    I64x2,
    Out,
    U8x2,
    U8x3,
    U16x1,
    U16x2,
    aligned_zeros,
    round_up,
)
from lookalike.kernels.compile import kernel
from lookalike.track.patches import POINTS, SPIRAL

_BLOCK = 64  # Classes that are added at once: a cache line of the table
_TWO_BLOCKS = 2 * _BLOCK
_CACHED = 1 << 19
_PRIOR = 0.25  # Examples that every class is granted in every leaf, so that no fern has a veto
_STEPS = 20  # Of a byte, for a factor of e
_FEWEST_FERNS, _USUAL_FERNS, _MOST_FERNS = 8, 16, 32
_FEWEST_TESTS, _MOST_TESTS = 5, 10
_FERN_LIMIT, _TEST_LIMIT = 256, 16  # Sums and outcomes have 16 bits.
_SHORTEST_TEST = 3.5  # Pixels. Closer points differ mostly by noise.


def shape_for(classes: int, memory: float) -> tuple[int, int]:
    """The number of ferns, and of tests in each, whose tables fit in `memory` bytes.

    A fern costs time and a test only memory, so tests are given up first.
    """
    rows = int(memory // round_up(classes, _BLOCK))
    if rows < _FEWEST_FERNS << _FEWEST_TESTS:
        least = math.ceil((_FEWEST_FERNS << _FEWEST_TESTS) * round_up(classes, _BLOCK) / 1e4) / 100
        raise InputError(f"the ferns for {classes:,} keypoints need at least {least:g} MB of memory")
    tests = min(max((rows // _USUAL_FERNS).bit_length() - 1, _FEWEST_TESTS), _MOST_TESTS)
    return min(rows >> tests, _MOST_FERNS), tests


def random_tests(shape: tuple[int, ...], seed: int) -> Bytes:
    """Pairs of a patch's points, along a last axis that is added to `shape`."""
    pairs = np.argwhere(np.abs(SPIRAL[:, None] - SPIRAL) > _SHORTEST_TEST).astype(np.uint8)
    return np.asarray(pairs[np.random.default_rng(seed).integers(len(pairs), size=shape)])


def likelihoods(leaves: Array, labels: Ints, count: int, classes: int) -> Array:
    """`count` leaves × classes: the probability that a patch of a class ends in a leaf."""
    seen = np.bincount(leaves.astype(np.int64) * classes + labels, minlength=count * classes)
    shares = seen.reshape(count, classes).astype(np.float32) + np.float32(_PRIOR)
    return np.asarray(shares / shares.sum(axis=0))


@dataclass(frozen=True)
class Ferns:
    """Random ferns, which tell which keypoint a patch shows. Make them with `fit`."""

    tests: Bytes
    """Ferns × tests × the two points compared."""
    tables: Bytes
    """Ferns × outcomes × classes. Columns of zeros fill up the last block."""
    classes: int

    @classmethod
    def fit(cls, patches: Bytes, labels: Ints, ferns: int, tests: int, seed: int = 0) -> Self:
        """Count the outcomes of patches (`POINTS` × n) whose classes are numbered from 0."""
        if not (0 < ferns <= _FERN_LIMIT and 0 < tests <= _TEST_LIMIT):
            raise InputError(
                f"give 1 to {_FERN_LIMIT} ferns of 1 to {_TEST_LIMIT} tests, not {ferns} of {tests}"
            )
        pairs, classes = random_tests((ferns, tests), seed), int(labels.max()) + 1
        tables = aligned_zeros((ferns, 1 << tests, round_up(classes, _BLOCK)), np.uint8)
        for table, leaves in zip(tables, _outcomes(pairs, patches), strict=True):
            logs = np.log(likelihoods(leaves, labels, 1 << tests, classes))
            table[:, :classes] = np.rint(255 + _STEPS * logs).clip(1, 255)
        return cls(pairs, tables, classes)

    def classify(self, patches: Bytes, among: Ints | None = None) -> tuple[Ints, Ints]:
        """Each patch's likeliest class, and that class's lead over the next.

        `among` (n × 2) gives a range of classes for each patch, outside which little time is spent.
        """
        count = patches.shape[1]
        among = np.tile([0, self.classes], (count, 1)) if among is None else among.clip(0, self.classes)
        if among.shape != (count, 2):
            raise InputError(f"among must be {count} × 2, not {among.shape}")
        best, leads = np.empty(count, np.int64), np.empty(count, np.int64)
        rows, sums = np.empty(len(self.tests), np.int64), np.zeros(self.tables.shape[2], np.uint16)
        _vote(self.tables, _outcomes(self.tests, patches), among, rows, sums, best, leads)
        return np.minimum(best, self.classes - 1), leads

    def contents(self) -> Contents:
        return {"tests": self.tests, "tables": self.tables, "classes": self.classes}

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        tests, classes = array_in(contents, "tests", "uint8", None, None, 2), int(contents["classes"])
        ferns, depth = tests.shape[:2]
        shaped = 0 < ferns <= _FERN_LIMIT and 0 < depth <= _TEST_LIMIT
        require(shaped and tests.max() < POINTS and classes > 0, "bad ferns")
        tables = array_in(contents, "tables", "uint8", ferns, 1 << depth, round_up(classes, _BLOCK))
        return cls(tests, tables, classes)


def _outcomes(tests: Bytes, patches: Bytes) -> Array:
    if patches.ndim != 2 or len(patches) != POINTS or patches.dtype != np.uint8:
        raise InputError(f"patches must be {POINTS} × n bytes, not {patches.dtype} {patches.shape}")
    leaves = np.zeros((len(tests), patches.shape[1]), np.uint16)
    _compare(tests, np.ascontiguousarray(patches), leaves)
    return leaves


@kernel
def _compare(tests: U8x3, patches: U8x2, leaves: Out[U16x2]) -> None:
    for fern in range(len(tests)):
        leaf = leaves[fern]
        for test in range(tests.shape[1]):
            first, second = patches[tests[fern, test, 0]], patches[tests[fern, test, 1]]
            for patch in range(len(leaf)):
                leaf[patch] = 2 * leaf[patch] + (first[patch] < second[patch])


@kernel
def _vote(
    tables: U8x3,
    leaves: U16x2,
    among: I64x2,
    rows: Out[I64x1],
    sums: Out[U16x1],
    best: Out[I64x1],
    leads: Out[I64x1],
) -> None:
    ferns, outcomes, width = tables.shape
    peaks = simd.stack(np.uint16, _TWO_BLOCKS)
    for patch in range(len(best)):
        following = min(patch + 1, len(best) - 1)
        for fern in range(ferns):
            rows[fern] = (fern * outcomes + leaves[fern, patch]) * width
        # The tables outgrow the near caches, so the next patch's rows are fetched while this one is summed.
        for fern in range(ferns if tables.size > _CACHED else 0):
            row = (fern * outcomes + leaves[fern, following]) * width
            for block in range(among[following, 0] // _BLOCK * _BLOCK, among[following, 1], _BLOCK):
                simd.prefetch(tables, row + block)
        start, stop = among[patch, 0] // _BLOCK * _BLOCK, among[patch, 1]
        first = second = simd.splat(np.uint16(0), _BLOCK)
        for block in range(start, stop, _BLOCK):
            total = simd.splat(np.uint16(0), _BLOCK)
            for fern in range(ferns):
                total += simd.convert(simd.load(tables, rows[fern] + block, _BLOCK), np.uint16)
            simd.store(sums, block, total)
            first, second = simd.maximum(first, total), simd.maximum(second, simd.minimum(first, total))
        # Each lane now has its two highest sums. The runner-up is the highest but for the winner.
        simd.store(peaks, 0, first)
        simd.store(peaks, _BLOCK, second)
        top = runner_up = np.uint16(0)
        for lane in range(_BLOCK):
            top = max(top, peaks[lane])
        lane = simd.lowest_bit(simd.lanes_at_most(simd.splat(top, _BLOCK), first))
        peaks[lane] = peaks[_BLOCK + lane]
        for other in range(_BLOCK):
            runner_up = max(runner_up, peaks[other])
        winner = start + lane
        while winner + _BLOCK < len(sums) and sums[winner] != top:
            winner += _BLOCK
        best[patch], leads[patch] = winner, top - runner_up
