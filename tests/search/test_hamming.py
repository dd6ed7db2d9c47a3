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


def clustered(count, bits, seed):
    """Noisy copies of the same few hundred codes, so that neighbours are near and ties are many."""
    rng, centres = np.random.default_rng(seed), np.random.default_rng(0).random((400, bits)) < 0.5
    noise = rng.random((count, bits)) < rng.random((count, 1)) * 3 / bits
    return np.packbits(centres[rng.integers(0, 400, count)] ^ noise, axis=1)


def assert_within(found, table, radius, ids):
    for got, distances, row in zip(found.ids, found.distances, table, strict=True):
        expected = np.argsort(row, kind="stable")[: (row <= radius).sum()]
        np.testing.assert_array_equal(got, ids[expected])
        np.testing.assert_array_equal(distances, row[expected])


LOOKUPS = [("ball", bits) for bits in (1, 7, 19, 30, 32)] + [("multi-index", b) for b in (1, 7, 63, 65, 213)]


@pytest.mark.parametrize(("method", "bits"), LOOKUPS)
def test_look_up_equals_the_unpacked_reference(method, bits, tmp_path):
    rows, queries = clustered(20_000, bits, 1), np.vstack([clustered(20, bits, 2), codes(4, bits, 3)])
    HammingIndex(bits, method=method).add(rows).save(tmp_path / "codes")
    index, table = HammingIndex.open(tmp_path / "codes"), naive.hamming(queries, rows)
    for among in (None, np.arange(0, len(rows), 3)):
        ids = np.arange(len(rows)) if among is None else among
        for k in (1, 10, 60):
            found, (order, distances) = index.search(queries, k, among=among), naive.nearest(table[:, ids], k)
            np.testing.assert_array_equal(found.ids, ids[order])
            np.testing.assert_array_equal(found.distances, distances)
        for radius in (-1, 0, 1, 2.5, 6, bits // 3):
            assert_within(index.within(queries, radius, among=among), table[:, ids], radius, ids)


@pytest.mark.parametrize(("method", "bits"), [("ball", 30), ("multi-index", 64)])
def test_near_codes_are_looked_up_and_far_ones_scanned(method, bits):
    rows = np.packbits(np.random.default_rng(0).random((100_000, bits)) < 0.5, axis=1)
    index, queries = HammingIndex(bits, method=method).add(rows), rows[:50].copy()
    queries[:, 0] ^= 0b101
    for found in (index.within(queries, 2), index.search(queries, k=1)):
        assert 1 <= found.compared.min() <= found.compared.max() < 200
    assert (index.within(queries, 20).compared == len(rows)).all()
    assert (index.search(queries, k=500).compared == len(rows)).all()
    alone = [index.search(query, k=2).compared[0] for query in queries]
    assert index.search(queries, k=2).compared.tolist() == alone


def test_a_ball_takes_only_the_first_of_many_copies():
    points = np.array([[0, 0, 0, 0], [0, 1, 0, 0]], np.uint8)
    index = HammingIndex(32, method="ball").add(np.tile(points, (100_000, 1))).remove([2])
    found = index.search(points, k=3)
    assert (found.ids.tolist(), found.compared.tolist()) == ([[0, 4, 6], [1, 3, 5]], [3, 3])
    assert index.within(points[0], 1).counts.tolist() == [199_999]


@pytest.mark.parametrize("bits", [1, 7, 63, 65, 213])
@pytest.mark.parametrize("batch", [1, 21])
def test_weighted_distances_equal_the_unpacked_reference(bits, batch):
    rng, rows, queries = np.random.default_rng(bits), codes(1500, bits, 0), codes(batch, bits, 1)
    weights = rng.lognormal(0, 3, bits)
    found = HammingIndex(bits, weights=weights).add(rows).search(queries)
    naive.assert_nearest(found, naive.hamming(queries, rows, weights), 10, tolerance=1e-9)
    # Quarters add up without rounding, so here the reference has the true ties.
    weights, ids = rng.integers(0, 9, bits) / 4, np.arange(0, len(rows), 2)
    index, table = HammingIndex(bits, weights=weights).add(rows), naive.hamming(queries, rows[ids], weights)
    np.testing.assert_array_equal(index.search(queries, 60, among=ids).ids, ids[naive.nearest(table, 60)[0]])
    assert_within(index.within(queries, np.median(table), among=ids), table, np.median(table), ids)


@pytest.mark.parametrize("scale", [0, 1e-300, 1, 1e12])
def test_weights_of_any_size_give_exact_answers_after_a_reload(scale, tmp_path):
    rows, queries = codes(5000, 64, 0), codes(6, 64, 1)
    rows[1000::500] = queries[0]
    weights = scale * np.random.default_rng(0).choice([0, 1e-6, 1, 500], 64)
    HammingIndex(64, weights=weights).add(rows).save(tmp_path / "index")
    index, table = HammingIndex.open(tmp_path / "index"), naive.hamming(queries, rows, weights)
    for asked in (slice(0, 1), slice(None)):
        found = index.search(queries[asked], 12)
        np.testing.assert_allclose(found.distances, np.sort(table[asked])[:, :12], rtol=1e-4)
        np.testing.assert_array_equal(index.within(queries[asked], 0).counts, (table[asked] == 0).sum(axis=1))
    assert index.within(queries, np.inf).counts.tolist() == [len(rows)] * 6
    assert not index.within(queries, -1).counts.any()
    np.testing.assert_array_equal(index.get([4999, 0, 77]), rows[[4999, 0, 77]])


def test_equal_weights_rank_like_no_weights():
    rows, queries = codes(2000, 40, 0), codes(9, 40, 1)
    plain, weighted = HammingIndex(40).add(rows), HammingIndex(40, weights=[0.1] * 40).add(rows)
    np.testing.assert_array_equal(weighted.search(queries, 30).ids, plain.search(queries, 30).ids)
    np.testing.assert_array_equal(weighted.within(queries, 1.5).counts, plain.within(queries, 15).counts)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "tree"}, "scan, ball, multi-index"),
        ({"method": "ball"}, "at most 32 bits"),
        ({"weights": np.ones(39)}, "40 numbers"),
        ({"weights": np.r_[1, -1, np.ones(38)]}, "weight 1 is -1"),
        ({"weights": np.full(40, np.nan)}, "weight 0 is nan"),
        ({"weights": np.ones(40), "method": "multi-index"}, "weights need"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(LookalikeError, match=message):
        HammingIndex(40, **settings)
