import faiss
import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.search import ExactIndex, HammingIndex, read_vectors
from lookalike.search.metrics import METRICS
from tests import naive


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dimensions", [1, 3, 8, 97])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_agrees_with_the_naive_distances(metric, dimensions, dtype):
    rng = np.random.default_rng(dimensions)
    vectors = (rng.random((340, dimensions)) - 0.5 * (metric not in ("chi2", "intersection"))).astype(dtype)
    factor = rng.standard_normal((dimensions, max(dimensions - 1, 1)))
    matrix = factor @ factor.T if metric == "mahalanobis" else None
    index = ExactIndex(metric, matrix=matrix).add(vectors[39:])
    for batch, k in ((1, 5), (7, 60), (39, 1)):
        table = naive.distances(vectors[:batch], vectors[39:], metric, matrix)
        naive.assert_nearest(index.search(vectors[:batch], k), table, k)
    radius = np.quantile(table, 0.3) + 1e-4
    counts = index.within(vectors[:39], radius).counts
    assert ((table <= radius - 1e-5).sum(1) <= counts).all() and (
        counts <= (table <= radius + 1e-5).sum(1)
    ).all()


@pytest.mark.parametrize(
    ("dtype", "offset", "scale"),
    [(np.float32, 1e4, 1), (np.float64, 1e10, 1), (np.float32, 0, 1e13), (np.float32, 0, 1e-25)],
)
def test_clusters_far_from_the_origin_and_from_each_other(dtype, offset, scale):
    rng = np.random.default_rng(0)
    vectors = (rng.standard_normal((1040, 20)) * scale + offset * rng.integers(1, 3, (1040, 1))).astype(dtype)
    found = ExactIndex().add(vectors[40:]).search(vectors[:40])
    np.testing.assert_array_equal(
        found.ids, naive.nearest(naive.distances(vectors[:40], vectors[40:]), 10)[0]
    )


def test_a_query_gets_the_same_numbers_alone_and_in_a_batch():
    vectors = np.random.default_rng(0).standard_normal((500, 77), np.float32)
    index = ExactIndex("cosine").add(vectors)
    batch = index.search(vectors[:20])
    np.testing.assert_array_equal(batch.distances, [index.search(v).distances[0] for v in vectors[:20]])
    assert not batch.distances[:, 0].any()


def test_a_query_at_the_mean():
    rows = np.concatenate([np.eye(4), -np.eye(4)])
    np.testing.assert_array_equal(ExactIndex().add(rows).search(np.zeros((8, 4)), k=3).distances, 1)


def test_a_zero_vector_is_at_cosine_distance_one_from_all_but_another():
    found = ExactIndex("cosine").add([[0, 0], [2, 0], [0, -3]]).search([[0, 0], [5, 0]], k=3)
    assert found.ids.tolist() == [[0, 1, 2], [1, 0, 2]]
    assert found.distances.tolist() == [[0, 1, 1], [0, 1, 1]]


def test_a_bin_that_is_empty_in_both_adds_nothing_to_chi_squared():
    assert ExactIndex("chi2").add([[0, 1.0, 0]]).search([0, 0, 1.0]).distances.tolist() == [[1]]


def test_points_on_a_grid_keep_the_precision_of_their_queries():
    assert ExactIndex().add([[200.0], [201.0]]).search([200.500001], k=1).ids.tolist() == [[1]]


def test_bytes_and_fractions_mix_in_one_index():
    index = ExactIndex().add([[1, 2]]).add([[1.5, 2]]).add(np.float32([[-1, 2]]))
    assert index.search([1.375, 2]).distances.tolist() == [[0.125, 0.375, 2.375]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ExactIndex("euclid"), "must be one of l2"),
        (lambda: ExactIndex("mahalanobis"), "matrix"),
        (lambda: ExactIndex("mahalanobis", matrix=[[1, 0], [0, -1]]), "semi-definite"),
        (lambda: ExactIndex("mahalanobis", matrix=np.eye(2)).add([[1, 2, 3]]), "matrix has 2"),
        (lambda: ExactIndex("chi2").add([[1, 2], [1, -2]]), "row 1 .* negative"),
    ],
)
def test_bad_settings_are_explained(call, message):
    with pytest.raises(LookalikeError, match=message):
        call()


def test_the_metric_is_saved_and_another_kind_of_index_refused(tmp_path):
    ExactIndex("mahalanobis", matrix=np.diag([4.0, 1])).add([[1, 0]]).save(tmp_path / "a")
    assert ExactIndex.load(tmp_path / "a").search([0, 0]).distances.tolist() == [[2]]
    with pytest.raises(LookalikeError, match="holds a saved ExactIndex"):
        HammingIndex.load(tmp_path / "a")


def test_agrees_with_faiss():
    vectors = np.random.default_rng(0).standard_normal((5000, 40), np.float32)
    peer = faiss.IndexFlatL2(40)
    peer.add(vectors[2100:])
    found = ExactIndex().add(vectors[2100:]).search(vectors[:2100])
    np.testing.assert_allclose(found.distances**2, peer.search(vectors[:2100], 10)[0], rtol=1e-4)


def test_agrees_with_the_ground_truth_of_siftsmall(shared_data):
    base, queries, truth = (
        read_vectors(shared_data / "siftsmall" / f"siftsmall_{name}")
        for name in ("base.fvecs", "query.fvecs", "groundtruth.ivecs")
    )
    found = ExactIndex().add(base).search(queries, k=100)
    true_distances = np.linalg.norm(base[truth].astype(float) - queries[:, None], axis=-1)
    np.testing.assert_array_equal(found.distances, true_distances)  # Only tied neighbours can differ.
    np.testing.assert_array_equal(found.ids[:, 0], truth[:, 0])


@pytest.mark.parametrize("metric", ["l2", "l1", "cosine", "ip", "chi2", "intersection"])
@pytest.mark.parametrize("batch", [1, 9])
def test_float16_is_stored_as_such_and_compared_in_float32(metric, batch, tmp_path):
    rng = np.random.default_rng(0)
    rows, queries = rng.random((1001, 75)).astype(np.float16), rng.random((batch, 75), np.float32)
    ExactIndex(metric).add(rows[:900]).add(rows[900:]).build().save(tmp_path / "halves")
    assert (tmp_path / "halves").stat().st_size < 1.2 * rows.nbytes
    found = ExactIndex.open(tmp_path / "halves").search(queries)
    expected = ExactIndex(metric).add(rows.astype(np.float32)).search(queries)
    np.testing.assert_allclose(found.distances, expected.distances, 0, 1e-4 if metric == "cosine" else 0)
    assert (found.ids == expected.ids).mean() >= (0.9 if metric == "cosine" else 1)


def test_float16_joins_bytes_and_float32_without_loss():
    pieces = [np.uint8([[255, 1]]), np.float16([[0.1, 6e4]]), np.float32([[0.1, 1e9]])]
    index = ExactIndex()
    for count, piece in enumerate(pieces, 1):
        np.testing.assert_array_equal(index.add(piece).build().get(range(count)), np.vstack(pieces[:count]))
