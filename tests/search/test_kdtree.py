"""The kd-tree against naive references, the exact scan and SciPy."""

import math

import numpy as np
import pytest
from scipy.spatial import cKDTree

from lookalike import LookalikeError
from lookalike.base.threads import set_threads
from lookalike.files import saved
from lookalike.kernels.distances import SQUARED_L2
from lookalike.search import ExactIndex, KDTree
from lookalike.search.kdtree import Tree
from lookalike.search.kdtree.forest import Forest
from lookalike.search.kdtree.forest_building import MOST_COPIES, Recipe
from tests import naive
from tests.naive import assert_same

PLENTY = 10**9
# With no limit in effect, each of these is exact.
UNLIMITED = {
    "tree": {},
    "best bin first": {"budget": PLENTY},
    "depth first": {"budget": PLENTY, "traversal": "depth-first", "trees": 2},
    "spilling forest": {"budget": PLENTY, "trees": 3, "overlap": 0.3},
}
unlimited = pytest.mark.parametrize("settings", UNLIMITED.values(), ids=UNLIMITED)


def uniform(count, width, seed=0):
    return np.random.default_rng(seed).random((count, width), np.float32)


@unlimited
@pytest.mark.parametrize("metric", ["l2", "l1", "cosine", "mahalanobis"])
@pytest.mark.parametrize(("count", "width"), [(33, 2), (1025, 3), (700, 8), (300, 97)])
def test_each_metric_matches_the_naive_reference(settings, metric, count, width):
    rows, queries = uniform(count, width) - 0.3, 2 * uniform(70, width, 1) - 0.8
    factor = uniform(width, width, 2).astype(np.float64) / width
    matrix = factor @ factor.T if metric == "mahalanobis" else None
    index = KDTree(metric, matrix=matrix, **settings).add(rows)
    table = naive.distances(queries, rows, metric, matrix)
    for k in (1, 16, 17, 60):
        naive.assert_nearest(index.search(queries, k), table, k)


@unlimited
@pytest.mark.parametrize("seed", range(24))
def test_ties_filters_and_radii_come_out_as_in_the_scan(settings, seed):
    rng = np.random.default_rng(seed)
    count, width = int(2 ** rng.uniform(0, 13)), rng.choice([1, 2, 3, 5, 9])
    levels, metric = rng.choice([2, 5, 200]), rng.choice(["l1", "l2"])
    step = [np.uint8(1), np.float32(0.1), np.float64(0.25)][seed % 3]
    rows = rng.integers(0, levels, (count, width), np.uint8) * step
    queries = rng.integers(-2, 2 * levels, (70, width)) * float(step) / 2
    index, scan = KDTree(metric, **settings).add(rows), ExactIndex(metric).add(rows)
    for among in (None, np.flatnonzero(rng.random(count) < rng.choice([0.01, 0.6]))):
        for k in (1, 10, 30, 100):
            assert_same(index.search(queries, k, among=among), scan.search(queries, k, among=among))
        radius = np.median(scan.search(queries, 40).distances[:, -1])
        found, expected = (each.within(queries, radius, among=among) for each in (index, scan))
        np.testing.assert_array_equal(found.offsets, expected.offsets)
        np.testing.assert_array_equal(found.flat_ids, expected.flat_ids)


@pytest.mark.parametrize("width", [3, 8])
def test_a_large_tree_agrees_with_scipy_and_looks_at_few_rows(width):
    rows, queries = uniform(150_000, width).astype(np.float64), uniform(300, width, 1)
    found = KDTree().add(rows).search(queries)
    distances, ids = cKDTree(rows).query(queries, 10)
    np.testing.assert_array_equal(found.ids, ids)
    np.testing.assert_allclose(found.distances, distances, rtol=1e-12)
    assert found.compared.mean() < {3: 250, 8: 5000}[width]


@unlimited
def test_float64_keeps_its_precision_far_from_the_origin(settings):
    rows = 1e9 + uniform(2000, 3).astype(np.float64) * 1e-2
    queries = rows[:20] + 1e-4
    found = KDTree(**settings).add(rows).search(queries)
    np.testing.assert_array_equal(found.ids, naive.nearest(naive.distances(queries, rows), 10)[0])


@pytest.mark.parametrize("k", [3, 20, 100])
def test_copies_are_not_all_looked_at(k):
    points = uniform(2, 3)
    index = KDTree().add(np.tile(points, (100_000, 1)))
    found = index.search([*points, *(points + 0.01)], k)
    np.testing.assert_array_equal(found.ids, 2 * np.arange(k) + [[0], [1], [0], [1]])
    assert found.compared.max() < 500
    np.testing.assert_array_equal(index.search(points, 3, budget=50).ids, [[0, 2, 4], [1, 3, 5]])


def test_splits_are_at_the_median_of_the_widest_dimension():
    rows = uniform(1001, 3) * np.float32([1, 1.5, 0.1])
    tree = Tree.build(rows, SQUARED_L2)
    contents = tree.contents()
    assert contents["axes"][1:4].tolist() == [1, 0, 0]
    assert contents["cuts"][1] == np.median(rows[:, 1])
    np.testing.assert_array_equal(tree.rows(), rows)
    np.testing.assert_array_equal(Tree.restore(contents, 1001, 3, SQUARED_L2).rows(), rows)


@pytest.mark.parametrize("settings", [{}, {"trees": 4}, {"overlap": 0.5}, {"traversal": "depth-first"}])
def test_a_budget_is_kept_and_spent_on_distinct_allowed_rows(settings):
    rows, queries = uniform(5000, 20), uniform(30, 20, 1)
    index, table = KDTree(budget=57, **settings).add(rows).build(), naive.distances(queries, rows)
    index.remove(np.arange(0, 5000, 3))
    for among in (np.arange(5000), np.arange(0, 5000, 20)):
        found = index.search(queries, 57, among=among)
        assert (found.compared == 57).all()
        assert np.isin(found.ids, among[among % 3 > 0]).all()
        assert all(len(set(ids)) == 57 for ids in found.ids.tolist())
        np.testing.assert_allclose(found.distances, np.take_along_axis(table, found.ids, 1), rtol=1e-5)
    assert (index.search(queries, 10, budget=1).compared == 10).all()
    assert (index.within(queries, 9).counts == 57).all()
    few = [1, 2, 4000, 4999]
    assert_same(index.search(queries, 2, among=few), ExactIndex().add(rows).search(queries, 2, among=few))


def test_later_additions_share_the_budget():
    index, later = KDTree(budget=200).add(uniform(5000, 20)).build(), uniform(500, 20, 1)
    found = index.add(later).search(later, 1)
    assert found.compared.max() <= 200
    np.testing.assert_array_equal(found.ids[:, 0], np.arange(5000, 5500))


def test_a_budget_means_the_same_in_the_constructor_and_in_a_call():
    rows, queries = uniform(3000, 12), uniform(40, 12, 1)
    exact, limited = KDTree(trees=3, seed=4).add(rows), KDTree(trees=3, seed=4, budget=50).add(rows)
    assert_same(exact.search(queries, budget=50), limited.search(queries))
    assert_same(limited.search(queries, budget=math.inf), exact.search(queries))
    other_seed = KDTree(trees=3, seed=5, budget=50).add(rows)
    assert (other_seed.search(queries).ids != limited.search(queries).ids).any()


def test_best_bin_first_beats_the_restricted_search_and_forests_and_spills_help():
    rows, queries = uniform(20_000, 16), uniform(500, 16, 1)
    truth = ExactIndex().add(rows).search(queries, 1).ids

    def recall(budget, **settings):
        return naive.recall(KDTree(budget=budget, **settings).add(rows).search(queries, 1).ids, truth)

    assert recall(200) > recall(200, traversal="depth-first") + 0.15
    assert recall(200, trees=4) > recall(200)
    assert recall(2000) > 0.9
    assert recall(30, overlap=0.3, traversal="depth-first") > recall(30, traversal="depth-first")


@pytest.mark.parametrize("overlap", [1e-320, 0.05, 0.3, 0.5])
@pytest.mark.parametrize("count", [1, 5, 9, 30_000])
def test_a_spill_tree_holds_every_row_in_bounded_memory(overlap, count):
    contents = Forest.build(uniform(count, 4), SQUARED_L2, Recipe(1, overlap, 0)).contents()
    assert len(np.unique(contents["members"])) == count
    assert contents["members"].size <= MOST_COPIES * count
    assert np.diff(contents["starts"]).min() >= 1


@pytest.mark.parametrize("settings", [{}, {"budget": 80, "trees": 2, "overlap": 0.1}])
def test_threads_batches_and_saving_change_nothing(settings, tmp_path):
    rows, queries = uniform(40_000, 6), uniform(500, 6, 1)
    try:
        set_threads(1)
        expected = KDTree(**settings).add(rows).search(queries)
        set_threads(3)
        KDTree(**settings).add(rows).save(tmp_path / "tree")
        index = KDTree.open(tmp_path / "tree")
        found = index.search(queries)
    finally:
        set_threads(None)
    assert_same(found, expected)
    np.testing.assert_array_equal(found.compared, expected.compared)
    for at in range(5):
        alone = index.search(queries[at])
        assert (alone.ids[0].tolist(), alone.compared[0]) == (found.ids[at].tolist(), found.compared[at])


def resaved(path, settings, name, change):
    KDTree(**settings).add(uniform(300, 3)).save(path)
    contents = saved.read(path).contents
    structure = contents["parts"][0]["structure"]
    structure[name] = change(structure[name])
    saved.save(path, "KDTree", contents)
    return path


@pytest.mark.parametrize(
    ("budget", "name", "change"),
    [
        (None, "order", lambda order: order + 1),
        (None, "order", lambda order: order - 1),
        (None, "order", lambda order: order // 2),
        (None, "axes", lambda axes: axes + 1),
        (None, "points", lambda points: points[:-1]),
        (None, "boxes", lambda boxes: boxes[:-1]),
        (None, "boxes", lambda boxes: boxes.astype(np.float64)),
        (9, "members", lambda members: members + 1),
        (9, "members", lambda members: members[:, :-1]),
        (9, "starts", lambda starts: starts[::-1]),
        (9, "axes", lambda axes: axes - 1),
        (9, "axes", lambda axes: axes[:, :-1]),
        (9, "planes", lambda planes: planes[:, :-1]),
    ],
)
def test_a_saved_tree_that_would_lead_a_kernel_astray_is_refused(tmp_path, budget, name, change):
    path = resaved(tmp_path / "tree", {"budget": budget}, name, change)
    for read in (KDTree.load, KDTree.open):
        with pytest.raises(LookalikeError, match="damaged"):
            read(path)


@pytest.mark.parametrize(
    ("budget", "name"), [(None, "boxes"), (None, "points"), (None, "cuts"), (99, "planes")]
)
def test_wrong_coordinates_in_a_saved_tree_still_give_real_ids(tmp_path, budget, name):
    def spoil(values):
        return np.where(np.random.default_rng(0).random(values.shape) < 0.2, np.nan, values).astype(
            values.dtype
        )

    found = KDTree.open(resaved(tmp_path / "tree", {"budget": budget}, name, spoil)).search(uniform(99, 3, 1))
    assert all(len(set(ids)) == 10 for ids in found.ids.tolist())


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "ip"},
        {"budget": 0},
        {"budget": 2.5},
        {"trees": 0},
        {"trees": 10**6},
        {"overlap": 0.9},
        {"overlap": math.nan},
        {"overlap": "some"},
        {"seed": -1},
        {"traversal": "random"},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(LookalikeError, match=f"{next(iter(settings))} must be"):
        KDTree(**settings)
