import faiss
import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.search import HammingIndex
from tests import naive


def codes(count, bits, seed):
    """From all zeros to all ones, since the scan treats sparse and dense codes differently."""
    rng = np.random.default_rng(seed)
    density = rng.permutation(np.linspace(0, 1, count))[:, None]
    return np.packbits(rng.random((count, bits)) < density, axis=1)


@pytest.mark.parametrize("bits", [1, 7, 63, 64, 65, 213, 256])
@pytest.mark.parametrize("batch", [2, 9])
def test_equals_the_unpacked_reference(bits, batch):
    rows, queries = codes(1100, bits, 0), codes(batch, bits, 1)
    index, table = HammingIndex(bits).add(rows[:700]).add(rows[700:]), naive.hamming(queries, rows)
    for k in (1, 10, 1100):
        found, (ids, distances) = index.search(queries, k), naive.nearest(table, k)
        np.testing.assert_array_equal(found.ids, ids)
        np.testing.assert_array_equal(found.distances, distances)
    for radius in (0, 2.5, bits // 2, bits):
        np.testing.assert_array_equal(index.within(queries, radius).counts, (table <= radius).sum(axis=1))


@pytest.mark.parametrize("batch", [1, 50])
def test_distances_equal_faiss(batch):
    rows = np.random.default_rng(0).integers(0, 256, (300_001, 32), dtype=np.uint8)
    peer = faiss.IndexBinaryFlat(256)
    peer.add(rows)
    queries = rows[-batch:] ^ 1
    np.testing.assert_array_equal(
        HammingIndex(256).add(rows).search(queries).distances, peer.search(queries, 10)[0]
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.ones((2, 12), bool), "packbits"),
        ([[0.5, 0]], "bytes"),
        ([[300, 0]], "bytes"),
        ([[0, 0], [0, 1]], "row 1"),
    ],
)
def test_codes_that_are_not_packed_bits_are_refused(rows, message):
    with pytest.raises(LookalikeError, match=message):
        HammingIndex(12).add(rows)
