import itertools
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from lookalike import LookalikeError
from lookalike.base.threads import set_threads
from lookalike.files import saved
from lookalike.hashing import itq, random_hyperplanes, random_stumps
from lookalike.search import LSHIndex
from lookalike.search.lsh import plan_tables
from lookalike.search.lsh.functions import Functions
from lookalike.search.lsh.items import Items
from tests import naive

SCIPY_NAMES = {"l2": "euclidean", "l1": "cityblock", "cosine": "cosine"}
FAMILIES = [("l2", "p-stable"), ("l1", "stumps"), ("l1", "p-stable"), ("cosine", "hyperplanes")]


def points(count, seed):
    """Six dimensions of variation, turned within 24."""
    mixing = np.random.default_rng(0).standard_normal((6, 24))
    return np.random.default_rng(seed).standard_normal((count, 6)) @ mixing


ROWS, QUERIES = points(4000, 1), points(100, 2)


@cache
def table(metric="l2"):
    return cdist(QUERIES, ROWS, SCIPY_NAMES[metric])


def recall(found, distances):
    return naive.recall(found.ids, naive.nearest(distances, found.ids.shape[1])[0])


def spread(matrix, width):
    """The same vectors, sparse, with their columns strewn over so many dimensions."""
    rows = sparse.csr_array(matrix)
    columns = np.sort(np.random.default_rng(0).choice(width, matrix.shape[1], replace=False))
    return sparse.csr_array((rows.data, columns[rows.indices], rows.indptr), (len(matrix), width))


def test_plans_follow_the_formulas():
    plan = plan_tables(0.85, 0.52, 500_000, bits=19, tables=80)
    assert (round(plan.success, 3), round(plan.comparisons)) == (0.976, 161)
    for fixed in ({}, {"bits": 19}):
        plan = plan_tables(0.85, 0.52, 500_000, success=0.99, **fixed)
        misses = 1 - 0.85**plan.bits
        assert 1 - misses**plan.tables >= 0.99 > 1 - misses ** (plan.tables - 1)
    assert plan_tables(0.85, 0.52, 500_000, success=0.97, tables=80).bits == 19


@pytest.mark.parametrize(("metric", "family"), FAMILIES)
def test_families_deliver_what_they_predict(metric, family):
    index = LSHIndex(metric, family=family, success=0.9).add(ROWS)
    found, measured = index.search(QUERIES), index.measure(QUERIES)
    np.testing.assert_allclose(found.distances, np.take_along_axis(table(metric), found.ids, 1), atol=1e-9)
    assert measured.predicted_success >= 0.9
    assert measured.success == pytest.approx(measured.predicted_success, abs=0.05)
    assert measured.success == pytest.approx(recall(found, table(metric)), abs=0.02)
    assert measured.comparisons == pytest.approx(measured.predicted_comparisons, rel=0.35)
    assert measured.comparisons < len(ROWS) / 3


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_defaults_work_at_any_scale_and_offset(scale, offset):
    found = LSHIndex().add(ROWS * scale + offset).search(QUERIES * scale + offset)
    assert recall(found, table()) > 0.9
    assert found.compared.mean() < len(ROWS) / 3


def test_copies_do_not_mislead_the_plan():
    found = LSHIndex().add(np.repeat(ROWS[:400], 60, axis=0)).search(QUERIES, k=1)
    assert np.mean(found.ids[:, 0] // 60 == table()[:, :400].argmin(axis=1)) > 0.9
    index = LSHIndex().add(np.ones((2000, 3)))
    assert index.plan is None
    assert index.search([1, 1, 2], k=2).ids.tolist() == [[0, 1]]


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_candidates_are_the_rows_that_share_a_bucket(metric):
    """With all of a hasher's bits in a table, a bucket is the rows that have the query's code."""
    hasher, among = random_hyperplanes(24, 5, through=0.5), np.arange(0, len(ROWS), 2)
    index = LSHIndex(metric, hasher=hasher, bits=5, tables=3).add(ROWS)
    shared = naive.hamming(hasher.encode(QUERIES), hasher.encode(ROWS[among])) == 0
    found = index.within(QUERIES, np.inf, among=among)
    np.testing.assert_array_equal(found.compared, shared.sum(axis=1))
    for ids, row in zip(found.ids, shared, strict=True):
        np.testing.assert_array_equal(np.sort(ids), among[row])
    naive.assert_nearest(index.search(QUERIES, probes=100), table(metric), 10)


@pytest.mark.parametrize("width", [0.0, 0.7])
def test_probes_come_in_order_of_distance_to_the_boundaries(width):
    values, multipliers = np.random.default_rng(0).standard_normal((20, 5)), 32 ** np.arange(5)
    functions = Functions(np.arange(5)[None], np.zeros((1, 5)), multipliers, width, None)
    changes = np.array(list(itertools.product([0, 1], repeat=5)))
    for row, keys in zip(values, functions.probes(Items(values), 11), strict=True):
        own = np.floor(row / width) if width else 1.0 * (row >= 0)
        beyond = row / width - np.rint(row / width) if width else row
        cells = own - changes[np.argsort(changes @ beyond**2)[:11]] * np.sign(beyond)
        np.testing.assert_array_equal(keys, cells.astype(int) @ multipliers % 2**32)


def test_more_probes_find_more():
    index = LSHIndex(success=0.5).add(ROWS)
    recalls = [recall(index.search(QUERIES, probes=probes), table()) for probes in (1, 4, 32)]
    assert recalls[0] < 0.7 < recalls[1] < recalls[2]
    assert recall(LSHIndex(success=0.5, probes=4).add(ROWS).search(QUERIES), table()) == recalls[1]


def test_searches_wider_than_the_plan_keep_their_recall():
    index, among = LSHIndex().add(ROWS), np.arange(0, len(ROWS), 3)
    assert recall(index.search(QUERIES, k=100), table()) > 0.93
    found = index.search(QUERIES, among=among)
    assert naive.recall(found.ids, among[naive.nearest(table()[:, among], 10)[0]]) > 0.93
    radius = np.median(table())
    np.testing.assert_array_equal(index.within(QUERIES, radius).counts, (table() <= radius).sum(axis=1))


def test_empty_buckets_are_made_up_by_the_scan():
    found = LSHIndex(bits=20, tables=1, width=0.01).add(ROWS).search(QUERIES)
    naive.assert_nearest(found, table(), 10)


def test_epsilon_r_neighbours():
    radius = np.median(table().min(axis=1))
    index = LSHIndex(radius=radius, success=0.9).add(ROWS)
    queries = np.vstack([QUERIES, QUERIES[0] + 100])
    found, everything = index.near(queries, radius, 0.5), index.within(queries, radius)
    assert (found.counts.max(), found.counts[-1]) == (1, 0)
    assert found.counts[:-1][table().min(axis=1) <= radius].mean() >= 0.9
    np.testing.assert_allclose(found.flat_distances, table()[found.counts[:-1] > 0, found.flat_ids])
    assert found.flat_distances.max() <= 1.5 * radius
    assert found.compared.sum() < everything.compared.sum() / 2
    assert index.measure(QUERIES).success >= 0.9


def test_given_chances_decide_the_tables():
    plan = LSHIndex(p1=0.85, p2=0.52, bits=19, success=0.975).add(ROWS).plan
    assert (plan.p1, plan.p2, plan.bits, plan.tables) == (0.85, 0.52, 19, 80)
    assert LSHIndex(bits=19, tables=80, width=plan.width).add(ROWS).plan.p1 == pytest.approx(0.85, abs=0.02)


@pytest.mark.parametrize("metric", SCIPY_NAMES)
def test_sparse_distances_equal_dense_ones(metric):
    rng = np.random.default_rng(0)
    rows = rng.integers(-3, 4, (300, 40)) * (rng.random((300, 40)) < 0.3)
    rows[5] = 0
    dense = LSHIndex(metric).add(rows).search(rows[:9], k=300)
    index = LSHIndex(metric).add(sparse.coo_matrix(rows[100:]), ids=range(100, 300))
    index.add(rows[:100], ids=range(100))
    distances = np.take_along_axis(dense.distances, dense.ids.argsort(axis=1), 1)
    for queries in (rows[:9], sparse.csc_array(rows[:9])):
        naive.assert_nearest(index.search(queries), distances, 10, tolerance=1e-9)
    assert index.search(sparse.csr_array(rows)[5], k=1).distances[0, 0] == 0


@pytest.mark.parametrize(("metric", "width"), [("l1", 10**6), ("l2", 2**40), ("cosine", 10**9)])
def test_sparse_vectors_of_very_many_dimensions(metric, width):
    found = LSHIndex(metric).add(spread(ROWS, width)).search(spread(QUERIES, width))
    assert recall(found, table(metric)) > 0.88
    assert found.compared.mean() < len(ROWS) / 2


def test_repeated_and_unsorted_sparse_entries_are_summed_in_a_copy():
    rows = sparse.csr_array(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3]), (1, 3))
    assert LSHIndex().add(rows).search([2, 0, 4]).distances.tolist() == [[0]]
    assert rows.indices.tolist() == [2, 0, 2]


SAVED = {
    "p-stable": lambda: LSHIndex(probes=2).add(ROWS),
    "mahalanobis": lambda: LSHIndex("mahalanobis", matrix=np.diag(np.arange(24.0))).add(ROWS),
    "stumps": lambda: LSHIndex("l1").add(ROWS),
    "sparse": lambda: LSHIndex("cosine").add(sparse.csr_array(ROWS)),
    "itq": lambda: LSHIndex(hasher=itq(ROWS, 45, iterations=5)).add(ROWS),
    "sparse stumps": lambda: LSHIndex("l1", hasher=random_stumps(ROWS, 200)).add(sparse.csr_array(ROWS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_answers_survive_saving_threads_and_batching(name, tmp_path):
    try:
        set_threads(1)
        expected = SAVED[name]().remove([3]).search(QUERIES)
        set_threads(3)
        SAVED[name]().remove([3]).save(tmp_path / "index")
        index = LSHIndex.open(tmp_path / "index")
        np.testing.assert_array_equal(index.search(QUERIES).compared, expected.compared)
    finally:
        set_threads(None)
    np.testing.assert_array_equal([index.search(query).ids[0] for query in QUERIES], expected.ids)
    found = index.add(QUERIES).build().search(QUERIES, k=1)
    np.testing.assert_array_equal(found.ids[:, 0], len(ROWS) + np.arange(len(QUERIES)))


@pytest.mark.parametrize(
    ("path", "value"),
    [("buckets.starts", 5000), ("buckets.entries", 4090), ("functions.columns", 10**6), ("starts", 10**6)],
)
def test_saved_offsets_are_checked(path, value, tmp_path):
    LSHIndex(p1=0.9, p2=0.5, width=1).add(sparse.csr_array(ROWS)).save(tmp_path / "index")
    file = saved.read(tmp_path / "index")
    array = file.contents["parts"][0]["structure"]
    for name in path.split("."):
        array = array[name]
    array.flat[1] = value
    saved.save(tmp_path / "index", file.kind, file.contents)
    with pytest.raises(LookalikeError, match="damaged"):
        LSHIndex.open(tmp_path / "index")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LSHIndex("chi2"), "metric must be"),
        (lambda: LSHIndex(family="stumps"), "family must be p-stable"),
        (lambda: LSHIndex("cosine", width=1), "width needs"),
        (lambda: LSHIndex(width=0), "width must be"),
        (lambda: LSHIndex(success=1), "success must"),
        (lambda: LSHIndex(p1=0.9), "both be given"),
        (lambda: LSHIndex(p1=0.5, p2=0.6), "p2 < p1"),
        (lambda: LSHIndex(tables=10**6), "at most 1024"),
        (lambda: LSHIndex(hasher=itq), "fitted"),
        (lambda: LSHIndex(hasher=random_hyperplanes(3, 8), bits=9), "only 8"),
        (lambda: LSHIndex(hasher=random_hyperplanes(3, 8)).add(ROWS), "hasher takes 3"),
        (lambda: LSHIndex().search(ROWS, probes=0), "probes must"),
        (lambda: LSHIndex().near(ROWS, 1, -1), "epsilon"),
        (lambda: LSHIndex().add(ROWS[:9]).measure(QUERIES), "are scanned"),
        (lambda: LSHIndex().add(sparse.csr_array([[1, 0], [0, 0], [0, np.nan]])), "row 2"),
        (lambda: LSHIndex().add(sparse.csr_array([[1, 0], [1e30, 0]])), "row 1"),
        (lambda: LSHIndex("l1", family="stumps").add(sparse.eye_array(3)), "no stumps"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(LookalikeError, match=message):
        call()


def test_importing_loads_neither_sparse_matrices_nor_scikit_learn():
    code = "import sys, lookalike.search; assert not {'scipy.sparse', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
