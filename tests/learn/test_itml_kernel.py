import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from lookalike.base.errors import InputError, LookalikeError
from lookalike.files.saved import read, save
from lookalike.hashing import Hasher
from lookalike.learn import ITML, KernelITML, Pairs
from lookalike.learn.maps import VectorMap
from lookalike.search import HammingIndex, LSHIndex, Reranked


def histograms(count, width, seed=0):
    y = np.arange(count) % 3
    X = np.random.default_rng(seed).random((count, width)) ** 3
    X[np.arange(count), y] += 0.7
    return X, y


def documents(count, width=1_000_000):
    """Each has a few words of its class, and more words of one of five styles that say nothing of it."""
    rng, y = np.random.default_rng(0), np.arange(count) % 4
    words = rng.choice(width, (9, 30), replace=False)
    topic = words[y[:, None], rng.integers(30, size=(count, 8))]
    style = words[4 + rng.integers(5, size=(count, 1)), rng.integers(30, size=(count, 30))]
    columns = np.hstack([topic, style, rng.integers(width, size=(count, 10))])
    rows = np.repeat(np.arange(count), columns.shape[1])
    return sparse.csr_array((np.ones(columns.size), (rows, columns.ravel())), (count, width)), y


def agreement(hasher, vectors):
    bits = np.unpackbits(hasher.encode(vectors), axis=1)
    return 1 - cdist(bits, bits, "hamming")


def collision_formula(vectors):
    return 1 - np.arccos((1 - cdist(vectors, vectors, "cosine")).clip(-1, 1)) / np.pi


@pytest.mark.parametrize("width", [8, 150])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_a_linear_kernel_gives_the_explicit_metric(width, stored):
    (X, y), (new, _) = histograms(60, width), histograms(20, width, seed=1)
    explicit, implicit = ITML().fit(X, y), KernelITML().fit(stored(X), y)
    points = X[implicit.basis_rows_].T
    G = np.eye(width) + points @ implicit.map_.coefficients @ points.T
    np.testing.assert_allclose(G.T @ G, explicit.matrix_, atol=1e-7)
    np.testing.assert_allclose(implicit.map_.distances(stored(new), X), cdist(new @ G, X @ G), atol=1e-7)
    one, other = explicit.transform(X), implicit.transform(stored(X))
    np.testing.assert_allclose(cdist(one, one), cdist(other, other), atol=1e-5)


def test_a_polynomial_kernel_gives_the_explicit_metric_on_its_features():
    X, y = histograms(70, 9)
    features = (X[:, :, None] * X[:, None]).reshape(len(X), -1)
    Z = ITML(gamma=0.1).fit(features[:40], y[:40]).transform(features)
    metric = KernelITML(lambda A, B: (A @ B.T) ** 2, gamma=0.1).fit(X[:40], y[:40]).map_
    np.testing.assert_allclose(metric.distances(X, X), cdist(Z, Z), atol=1e-5)
    with pytest.raises(LookalikeError, match="cannot be saved"):
        metric.contents()


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("rbf", lambda A, B: pairwise.rbf_kernel(A, B, gamma=0.5)),
        ("laplacian", lambda A, B: pairwise.laplacian_kernel(A, B, gamma=0.5)),
        ("chi2", lambda A, B: pairwise.chi2_kernel(A, B, gamma=0.25)),
        ("intersection", lambda A, B: np.minimum(A[:, None], B).sum(axis=2)),
    ],
)
def test_named_kernels_equal_outside_ones(name, function):
    X, y = histograms(70, 37)
    named, given = (KernelITML(each, scale=2).fit(X[:50], y[:50]).map_ for each in (name, function))
    np.testing.assert_allclose(named.distances(X, X), given.distances(X, X), atol=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_non_linear_kernel_learns_rings(scale):
    X = np.random.default_rng(0).normal(size=(400, 6))
    y = np.hypot(X[:, 0], X[:, 1]) > 1.2
    Z = KernelITML("rbf").fit(X[:200] * scale, y[:200]).transform(X * scale)
    plain, learned = (np.mean(y[cdist(V[200:], V[:200]).argmin(axis=1)] == y[200:]) for V in (X, Z))
    assert learned > plain + 0.08


def test_a_million_sparse_dimensions_are_learned_hashed_and_searched():
    X, y = documents(1300)
    stored, queries = X[:1200], X[1200:]
    tracemalloc.start()
    model = KernelITML(basis=300).fit(stored, y[:1200])
    hasher = model.hasher(512)
    index = HammingIndex(512).add(hasher.encode(stored))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert len(model.basis_rows_) <= 300
    found = Reranked(index, model.map_.distance_to(stored), 30, hasher.encode).search(queries, 1)
    table = model.map_.distances(queries, stored)
    np.testing.assert_allclose(found.distances, np.take_along_axis(table, found.ids, 1))
    plain = pairwise.euclidean_distances(queries, stored).argmin(axis=1)
    assert np.mean(y[found.ids[:, 0]] == y[1200:]) > np.mean(y[plain] == y[1200:]) + 0.1


@pytest.mark.parametrize("centered", [True, False])
def test_implicit_collision_rates_follow_the_explicit_metric(centered):
    X, y = histograms(60, 100)
    hasher = KernelITML().fit(X[:45], y[:45]).hasher(20_000, centered=centered)
    seen = (X[35:] - centered * X[:45].mean(axis=0)) @ ITML().fit(X[:45], y[:45]).map_.matrix
    np.testing.assert_allclose(agreement(hasher, X[35:]), collision_formula(seen), atol=0.015)
    np.testing.assert_array_equal(hasher.encode(X), hasher.encode(sparse.csr_array(X)))


def test_non_linear_collision_rates_follow_the_transformed_vectors():
    X, y = histograms(60, 10)
    model = KernelITML("chi2").fit(X[:45], y[:45])
    expected = collision_formula(model.transform(X[35:]))
    np.testing.assert_allclose(agreement(model.hasher(20_000), X[35:]), expected, atol=0.015)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_the_metric_and_an_index_on_its_hasher_are_saved(kernel, stored, tmp_path):
    X, y = histograms(200, 20)
    X = stored(X)
    model = KernelITML(kernel, basis=50).fit(X, y)
    save(tmp_path / "map", "test", model.map_.contents())
    restored = VectorMap.restore(read(tmp_path / "map").contents)
    np.testing.assert_array_equal(restored.apply(X), model.transform(X))
    index = LSHIndex(hasher=model.hasher(64), bits=6, tables=4).add(X).build()
    index.save(tmp_path / "index")
    found = LSHIndex.load(tmp_path / "index").search(X, 3)
    np.testing.assert_array_equal(found.ids, index.search(X, 3).ids)
    assert found.compared.mean() < 100


def test_arrays_that_do_not_fit_are_refused():
    contents = KernelITML().fit(*documents(20)).hasher(8).contents()
    basis = {**contents["basis"], "dimensions": 10}
    for change in {"basis": basis}, {"numbers": contents["numbers"][:-1]}, {"weights": np.zeros((3, 8))}:
        with pytest.raises(ValueError):
            Hasher.restore({**contents, **change})


def test_pairs_beyond_the_basis_are_reported(caplog):
    X, _ = histograms(100, 5)
    model = KernelITML(basis=20).fit(X, Pairs(np.arange(50), np.arange(50, 100), np.arange(50) % 2))
    assert len(model.pairs_.same) == 10
    assert "only 10 of the 50 pairs" in caplog.text


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"kernel": "cubic"}, np.asarray, "one of linear"),
        ({"scale": 0}, np.asarray, "scale"),
        ({"basis": 1}, np.asarray, "basis"),
        ({"kernel": "chi2"}, np.negative, "negative"),
        ({"kernel": "laplacian"}, sparse.csr_array, "dense"),
        ({"kernel": cdist}, np.asarray, "not a distance"),
        ({"kernel": lambda A, B: 1.0}, np.asarray, "each row"),
    ],
)
def test_bad_kernels_are_explained(settings, change, message):
    X, y = histograms(30, 5)
    with pytest.raises(InputError, match=message):
        KernelITML(**settings).fit(change(X), y)
