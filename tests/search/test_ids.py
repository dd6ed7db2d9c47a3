"""String ids, `upsert` and `get` on every index, and an index's travels to other processes."""

import pickle
import threading
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import sparse

from lookalike import LookalikeError
from lookalike.search import ExactIndex, HammingIndex, Index, KDTree, LSHIndex, Reranked, vector_distance
from tests.naive import assert_same
from tests.search.test_protocol import INDEXES, items

every_index = pytest.mark.parametrize(("make", "reference"), INDEXES.values(), ids=INDEXES)
SAVED = Path(__file__).parents[1] / "fixtures" / "saved-1"
AWKWARD = ["", "a", "a\0", "A", "7", "é", "e\u0301", "🐈.jpg", "bad\udcff", "\ud83d", "\udc08", "x" * 5000]


@every_index
@pytest.mark.parametrize("strings", [False, True])
def test_random_changes_agree_with_a_dict(make, reference, strings, tmp_path):
    rng, index, model = np.random.default_rng(6), make(), {}
    pool = [*AWKWARD, *(f"{n}.jpg" for n in range(100))] if strings else list(range(-50, 400, 4))

    def some(ids, most):
        return [ids[at] for at in rng.permutation(len(ids))[: rng.integers(1, most)]]

    for step in range(70):
        action = rng.choice(["add", "upsert", "upsert", "remove", "load", "open", "pickle", "build"])
        if action in ("add", "upsert"):
            ids = [id_ for id_ in some(pool, 15) if action == "upsert" or id_ not in model]
            getattr(index, action)(rows := items(len(ids), step, levels=2), ids)
            model.update(zip(ids, rows, strict=True))
        elif action == "remove":
            index.remove(ids := some(list(model), 20))
            model = {id_: row for id_, row in model.items() if id_ not in ids}
        elif action == "pickle":
            index = pickle.loads(pickle.dumps(index))
        elif action == "build":
            index.build()
        else:
            index.save(tmp_path / f"{step}.index")
            index = getattr(type(index), action)(tmp_path / f"{step}.index")
        held = list(model) if strings else sorted(model)
        assert index.ids.tolist() == held
        assert index.get(asked := some(held, 9) * 2).tolist() == [model[id_].tolist() for id_ in asked]
        if rng.random() < 0.6:
            chosen = set(some(pool, 60))
            among = [None, chosen, lambda ids, chosen=chosen: [id_ in chosen for id_ in ids]][step % 3]
            ids = np.array([id_ for id_ in held if among is None or id_ in chosen], object)
            queries = items(3, step, levels=2)
            table = reference(queries, np.array([model[id_] for id_ in ids], np.uint8).reshape(-1, 8))
            ranked = ids[table.argsort(axis=1, kind="stable")]
            assert index.search(queries, 5, among=among).ids.tolist() == ranked[:, :5].tolist()
            inside = [row[:count].tolist() for row, count in zip(ranked, (table <= 2).sum(1), strict=True)]
            assert [row.tolist() for row in index.within(queries, 2, among=among).ids] == inside


@pytest.mark.parametrize("form", [list, tuple, np.array, lambda ids: np.array(ids, "T"), dict.fromkeys])
def test_strings_in_any_container_come_back_as_plain_strings(form):
    ids = form(["b", "a"])
    index = ExactIndex().add([[0], [0]], ids.keys() if isinstance(ids, dict) else ids).add([5], "single")
    assert [(type(id_), id_) for id_ in index.search([0]).ids[0]] == [(str, "b"), (str, "a"), (str, "single")]
    assert index.get("single").tolist() == [[5]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.add([[1]]), "no default"),
        (lambda index: index.add([[1]], [3]), "ids are strings"),
        (lambda index: index.add([[1], [2]], ["c", 3]), "one is 3"),
        (lambda index: index.add([[1], [2]], [3, "c"]), "one is 3"),
        (lambda index: index.add([[1], [2]], ["c", None]), "one is None"),
        (lambda index: index.add([[1]], [Path("c")]), "or of strings"),
        (lambda index: index.add([[1]], [b"c"]), "or of strings"),
        (lambda index: index.add([[1], [2]], ["c", "a"]), "id 'a' is repeated.*upsert"),
        (lambda index: index.upsert([[1], [2]], ["a", "a"]), "id 'a' is repeated"),
        (lambda index: index.upsert([[1], [np.nan]], ["a", "c"]), "row 1"),
        (lambda index: index.upsert([[1, 2]], ["a"]), "2 dimensions"),
        (lambda index: index.upsert([[1]], None), "ids must be"),
        (lambda index: index.remove(["a", "c"]), "id 'c' is not in the index"),
        (lambda index: index.remove([0]), "ids are strings"),
        (lambda index: index.get(["a", "c"]), "id 'c' is not in the index"),
        (lambda index: index.search([1], among=[0]), "ids are strings"),
        (lambda index: Reranked(index, vector_distance([[8], [9]])).search([[1]]), "row numbers"),
        (lambda _: ExactIndex().add([[1]]).add([[1]], ["0"]), "ids are whole numbers"),
    ],
)
def test_bad_ids_are_explained_and_change_nothing(call, message):
    index = ExactIndex().add([[8], [9]], ["a", "b"])
    with pytest.raises(LookalikeError, match=message):
        call(index)
    assert (index.ids.tolist(), index.get(index.ids).tolist()) == (["a", "b"], [[8], [9]])


def test_an_emptied_index_keeps_its_kind_of_id():
    index = pickle.loads(pickle.dumps(ExactIndex().add([[1]], ["a"]).remove("a")))
    assert index.search([1]).ids.shape == (1, 0) and index.get([]).shape == (0, 1)
    with pytest.raises(LookalikeError, match="no default"):
        index.add([[1]])


def test_readers_see_an_upsert_whole_or_not_at_all():
    ids = [f"item {n}" for n in range(40)]
    index = ExactIndex().add(np.zeros((40, 8)), ids)
    writer = threading.Thread(target=lambda: [index.upsert(np.full((40, 8), n), ids) for n in range(200)])
    writer.start()
    while writer.is_alive():
        found = index.search(np.zeros(8), 99)
        assert found.ids[0].tolist() == ids
        assert np.ptp(found.distances) == 0 == np.ptp(index.get(ids))
    assert (index.get(ids) == 199).all()


def test_reranking_keeps_the_order_of_adding_in_ties():
    reranked = Reranked(ExactIndex().add([[3], [2], [1]], ["b", "c", "a"]), lambda _, ids: np.ones(len(ids)))
    assert reranked.search([[0]]).ids.tolist() == [["b", "c", "a"]]
    assert (reranked.tune([[0]], [["c"]]), reranked.shortlist) == (1, 2)


@pytest.mark.parametrize("make", [ExactIndex, Index, KDTree, LSHIndex])
@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", "f4", ">f4", "f8"])
@pytest.mark.parametrize("metric", ["l2", "cosine", "mahalanobis"])
def test_get_gives_the_vectors_in_their_dtype(make, dtype, metric):
    rng = np.random.default_rng(0)
    vectors = (200 * rng.random((50, 5))).astype(dtype)
    vectors[3] = 0
    matrix = np.diag([4.0, 0, 1e-9, 0, 1]) if metric == "mahalanobis" else None
    index = make(metric, matrix=matrix).add(vectors[:40]).add(vectors[40:]).remove([9])
    ids = rng.permutation(index.ids)
    found = pickle.loads(pickle.dumps(index)).get(ids)
    assert found.dtype == vectors.dtype.newbyteorder("=")
    rounding = 0 if metric == "l2" or vectors.dtype.kind != "f" else 2 * np.finfo(dtype).eps
    np.testing.assert_allclose(found, vectors[ids], rtol=rounding)


@pytest.mark.parametrize("metric", ["l2", "cosine"])
def test_sparse_rows_come_back_sparse(metric):
    rows = sparse.random_array((30, 10**6), density=2e-6, format="csr", dtype=np.float32, rng=0)
    found = (
        LSHIndex(metric).upsert(rows, [f"#{n}" for n in range(30)]).get([f"#{n}" for n in range(29, -1, -1)])
    )
    assert found.dtype == np.float32 and found.shape == rows.shape
    assert (found != rows[::-1]).nnz == 0


@pytest.mark.parametrize("make", [KDTree, lambda: HammingIndex(64), INDEXES["multi-index"][0]])
def test_a_few_rows_are_read_from_a_large_structure(make):
    rows, ids = items(5003), [5002, 0, 63, 64, 2501, 2502]
    np.testing.assert_array_equal(make().add(rows).build().get(ids), rows[ids])


def test_files_without_lengths_give_unit_vectors_under_cosine():
    rows = np.random.default_rng(0).integers(0, 256, (403, 12), np.uint8)[[5, 2]]
    np.testing.assert_allclose(ExactIndex.load(SAVED / "exact").get([5, 2]), rows, atol=1e-9)
    index = LSHIndex.load(SAVED / "lsh-sparse").upsert(rows[1], [2])
    np.testing.assert_allclose(index.get([5, 2]).toarray(), [rows[0] / np.linalg.norm(rows[0]), rows[1]])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_index_passes_through_joblib_and_dask(tmp_path):
    distributed = pytest.importorskip("distributed")
    vectors = np.random.default_rng(0).normal(size=(12_000, 16)).astype(np.float32)
    index = Index("cosine").add(vectors, [f"{n}.jpg" for n in range(len(vectors))]).remove(["1.jpg"])
    queries = vectors[:5]
    expected = index.search(queries)
    joblib.dump(index, tmp_path / "index.joblib")
    assert_same(joblib.load(tmp_path / "index.joblib", mmap_mode="r").search(queries), expected)
    with joblib.Parallel(2, "multiprocessing", max_nbytes=1000) as parallel:
        assert_same(parallel([joblib.delayed(Index.search)(index, queries)])[0], expected)
    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    settings = {"protocol": "tcp", "host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False}, **loopback}
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        remote = client.scatter(index)
        assert_same(client.submit(Index.search, remote, queries).result(), expected)
        assert_same(remote.result().search(queries), expected)
