"""The steps of the cells' kernel, against NumPy."""

import numpy as np
import pytest

from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, F32x1, I32x1, Out, U8x2
from lookalike.kernels.compile import kernel
from lookalike.search.cells.scanning import add_line
from lookalike.search.cells.selection import PADDING, keep_lowest


@kernel
def lowest(values: Out[F32x1], places: Out[I32x1], count: int, wanted: int, slack: int) -> int:
    return keep_lowest(values, places, count, wanted, slack)[0]


@kernel
def products(lines: U8x2, weights: Anyx1, start: int, totals: Out[I32x1]) -> None:
    sums = zeros = simd.splat(np.int32(0), 32)
    for line in range(len(lines)):
        sums = add_line(sums, simd.load(lines, 128 * line, 128), weights, 4 * line)
    simd.store(totals, 0, simd.quad_totals(sums, zeros, simd.splat(np.int32(start), 32)))


@pytest.mark.parametrize("distinct", [1, 3, 10_000])
def test_the_lowest_are_kept_in_order_and_ties_go_to_the_first(distinct):
    rng = np.random.default_rng(distinct)
    for _ in range(100):
        count = int(rng.integers(1, 200))
        wanted, slack = int(rng.integers(1, count + 1)), int(rng.integers(3))
        given = rng.integers(distinct, size=count + PADDING).astype(np.float32) - 1
        values, places = given.copy(), np.arange(count + PADDING, dtype=np.int32)
        kept = lowest(values, places, count, wanted, slack)
        assert wanted <= kept <= wanted + slack
        np.testing.assert_array_equal(places[:kept], np.sort(given[:count].argsort(kind="stable")[:kept]))
        np.testing.assert_array_equal(values[:kept], given[places[:kept]])


def test_byte_products_are_exact_even_if_their_sums_wrap_around():
    rng, totals = np.random.default_rng(0), np.empty(32, np.int32)
    lines, weights = rng.integers(0, 128, (40, 128), np.uint8), rng.integers(-5, 20, 160, np.int8)
    start = -64 * int(weights.sum())
    products(lines, weights, start, totals)
    expected = np.einsum("lsq,lq->s", lines.reshape(40, 32, 4).astype(int), weights.reshape(40, 4)) + start
    assert start < -(2**16)
    np.testing.assert_array_equal(totals, expected)
