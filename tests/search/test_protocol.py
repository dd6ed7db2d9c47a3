"""What every index promises. Items are rows of 8 bytes, which serve as vectors and as 64-bit codes."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.base.threads import set_threads
from lookalike.search import ExactIndex, HammingIndex, Index, KDTree, LSHIndex, SortedCodesIndex
from tests import naive
from tests.naive import assert_same

# Each makes an index whose answers on a few hundred items are exact, and gives its reference distances.
INDEXES = {
    "exact": (ExactIndex, naive.distances),
    "auto": (Index, naive.distances),
    "hamming": (lambda: HammingIndex(64), naive.hamming),
    "multi-index": (lambda: HammingIndex(64, method="multi-index"), naive.hamming),
    "weighted": (lambda: HammingIndex(64, weights=np.ones(64)), naive.hamming),
    "sorted": (lambda: SortedCodesIndex(64, epsilon=4), naive.hamming),
    "lsh": (LSHIndex, naive.distances),
    "lsh-tables": (lambda: LSHIndex(bits=1, tables=2, probes=2, width=1e9), naive.distances),
    "kd-tree": (KDTree, naive.distances),
    "kd-forest": (lambda: KDTree(budget=1000, trees=2, overlap=0.1), naive.distances),
}


@pytest.fixture(params=INDEXES)
def kind(request):
    return request.param


@pytest.fixture
def make(kind):
    return INDEXES[kind][0]


@pytest.fixture
def reference(kind):
    return INDEXES[kind][1]


@pytest.fixture
def make_for_vectors(make):
    if isinstance(make(), HammingIndex):
        pytest.skip("takes codes")
    return make


def items(count, seed=0, levels=256):
    return np.random.default_rng(seed).integers(0, levels, (count, 8), dtype=np.uint8)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 100])
@pytest.mark.parametrize("batch", [1, 7])
def test_small_indexes_give_exact_answers_without_padding(make, reference, count, batch):
    rows, queries = items(count, levels=3), items(batch, 1, levels=3)
    found = make().add(rows).search(queries, k=10)
    ids, distances = naive.nearest(reference(queries, rows), 10)
    assert found.ids.shape == (batch, min(count, 10))
    assert found.ids.dtype == np.int64
    np.testing.assert_array_equal(found.ids, ids)
    np.testing.assert_allclose(found.distances, distances)


def test_one_query_and_no_queries_give_the_same_type_as_a_batch(make):
    index = make().add(items(20))
    assert_same(index.search(items(1, 1)[0], k=3), index.search(items(1, 1), k=3))
    assert index.search(items(0), k=3).ids.shape == (0, 3)
    assert len(index.within(items(0), 5)) == 0
    assert make().within(items(2), 5).counts.tolist() == [0, 0]


def test_ties_go_to_the_smaller_id_whatever_the_order_of_adding(make):
    index = make().add(np.ones((3, 8), np.uint8), ids=[70, -5, 2**40])
    assert index.search(np.ones(8, np.uint8), k=2).ids.tolist() == [[-5, 70]]
    assert index.add(np.ones((1, 8), np.uint8), ids=[9]).search(np.ones(8, np.uint8)).ids.tolist() == [
        [-5, 9, 70, 2**40]
    ]


def test_many_copies_of_two_points(make):
    points = items(2)
    found = make().add(np.tile(points, (100_000, 1))).search(points, k=3)
    assert found.ids.tolist() == [[0, 2, 4], [1, 3, 5]]
    assert not found.distances.any()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_bad_row_is_named_and_changes_nothing(make_for_vectors, value):
    index, rows = make_for_vectors().add(items(5)), items(100).astype(np.float32)
    rows[37, 3] = value
    with pytest.raises(ValueError, match="row 37"):
        index.add(rows)
    with pytest.raises(LookalikeError, match="row 37"):
        index.search(rows)
    assert index.add(items(1)).ids.tolist() == list(range(6))


def read_only(rows):
    rows = rows.astype(np.float32)
    rows.flags.writeable = False
    return rows


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda rows: np.repeat(rows.astype(np.float32), 2, axis=1)[:, ::2],
        read_only,
        lambda rows: rows.astype(np.float64),
        lambda rows: rows.astype(np.float16),
        lambda rows: rows.astype(">f4"),
        lambda rows: rows.tolist(),
    ],
)
def test_layout_and_dtype_do_not_matter(make_for_vectors, layout):
    rows, queries = items(100), items(7, 1)
    expected = make_for_vectors().add(rows).search(queries)
    assert_same(make_for_vectors().add(layout(rows)).search(layout(queries)), expected)


def test_the_callers_array_can_change_afterwards(make):
    rows = items(50)
    index = make().add(rows)
    first = rows[0].copy()
    rows[:] = 0
    assert index.search(first, k=1).distances[0, 0] == 0


@pytest.mark.parametrize("among", [[3, 8], {3, 8, 99}, lambda ids: ids % 5 == 3])
def test_a_filter_sees_only_live_items(make, among):
    index = make().add(items(10)).remove([3])
    assert index.search(items(1, 1), k=2, among=among).ids.tolist() == [[8]]
    assert index.within(items(1, 1), np.inf, among=among).ids[0].tolist() == [8]
    assert index.search(items(1, 1), among=[]).ids.shape == (1, 0)


def test_a_filter_function_is_not_asked_about_removed_items(make):
    index, wanted = make().add(items(4)).build().remove([2]), {0: False, 1: True, 3: False}
    assert index.search(items(1), among=lambda ids: [wanted[id_] for id_ in ids]).ids.tolist() == [[1]]


def test_within_includes_the_radius_itself(make, reference):
    rows, queries = items(300, levels=4), items(7, 1, levels=4)
    table = reference(queries, rows)
    for radius in (-1, np.median(table), *np.unique(table)[[0, 3]], table.max()):
        found = make().add(rows).within(queries, radius)
        for ids, distances, row in zip(found.ids, found.distances, table, strict=True):
            expected = np.argsort(row, kind="stable")[: (row <= radius).sum()]
            np.testing.assert_array_equal(ids, expected)
            np.testing.assert_allclose(distances, row[expected])


def test_ids_are_never_reused_or_repeated(make):
    index = make().add(items(3)).remove([2]).add(items(1))
    assert index.ids.tolist() == [0, 1, 3]
    for ids in ([7, 1], [7, 7]):
        with pytest.raises(ValueError, match=f"id {ids[1]} is repeated"):
            index.add(items(2), ids=ids)
    with pytest.raises(ValueError, match="id 2 is not in the index"):
        index.remove([0, 2])
    assert index.ids.tolist() == [0, 1, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.search(items(1), k=0), "k must be"),
        (lambda index: index.search(items(1), k=2.5), "k must be"),
        (lambda index: index.search(items(1)[:, :5]), "5 (dimensions|columns)"),
        (lambda index: index.add(items(1)[:, :5]), "5 (dimensions|columns)"),
        (lambda index: index.add([[1, 2], [3]]), "equal length"),
        (lambda index: index.add([["a"] * 8]), "real numbers"),
        (lambda index: index.add(items(2), ids=[10]), "2 vectors but 1 ids"),
        (lambda index: index.add(items(1), ids=[1.5]), "whole numbers"),
        (lambda index: index.search(items(1), among=[True, False]), "flatnonzero"),
        (lambda index: index.within(items(1), np.nan), "radius"),
    ],
)
def test_bad_arguments_are_explained(make, call, message):
    with pytest.raises(LookalikeError, match=message):
        call(make().add(items(4)))


def test_a_damaged_file_is_refused(make, tmp_path):
    index, path = make().add(items(100)), tmp_path / "saved.index"
    index.save(path)
    whole = path.read_bytes()
    for at in np.random.default_rng(0).integers(0, len(whole), 25):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            (tmp_path / "damaged.index").write_bytes(damaged)
            for read in (type(index).load, type(index).open):
                with pytest.raises(LookalikeError, match=r"damaged\.index"):
                    read(tmp_path / "damaged.index")


def test_an_interrupted_save_leaves_the_old_file(make, tmp_path, monkeypatch):
    index, path = make().add(items(10)), tmp_path / "saved.index"
    index.save(path)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        index.add(items(5)).save(path)
    assert len(type(index).load(path)) == 10
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_give_the_same_answers(make):
    index, queries = make().add(items(30_000)), items(1500, 1)
    try:
        set_threads(1)
        expected = index.search(queries)
        set_threads(3)
        with ThreadPoolExecutor(2) as pool:
            for found in pool.map(index.search, [queries, queries]):
                assert_same(found, expected)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: assert_same(index.search(queries), expected), daemon=True
        )
        child.start()
        child.join(60)
        assert child.exitcode == 0
    finally:
        set_threads(None)


def test_a_search_sees_whole_additions_while_another_thread_adds(make):
    index = make().add(items(10))
    adding = threading.Thread(target=lambda: [index.add(items(10, seed)) for seed in range(60)])
    adding.start()
    while True:
        finished = not adding.is_alive()
        ids = np.sort(index.search(items(1), k=1000).ids[0])
        assert len(ids) % 10 == 0
        np.testing.assert_array_equal(ids, np.arange(len(ids)))
        if finished:
            break
    assert len(ids) == 610


def test_work_is_counted(make):
    compared = make().add(items(200)).search(items(7, 1), k=5).compared
    assert compared.shape == (7,)
    assert (compared >= 5).all()
