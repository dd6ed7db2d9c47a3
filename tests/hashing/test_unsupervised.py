import faiss
import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA

from lookalike import LookalikeError
from lookalike.files import saved
from lookalike.hashing import Hasher, itq, pca_hyperplanes, random_hyperplanes, random_stumps
from lookalike.hashing.rotations import principal_axes
from lookalike.search import ExactIndex, HammingIndex
from tests import naive

FITS = [itq, pca_hyperplanes, random_stumps, lambda rows, bits: random_hyperplanes(rows.shape[1], bits)]


def clustered(count, dimensions, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((50, dimensions))[rng.integers(0, 50, count)]
    return (points + 0.5 * rng.standard_normal((count, dimensions))) * 0.95 ** np.arange(dimensions)


@pytest.mark.parametrize("degrees", [10, 90, 150])
def test_hyperplanes_separate_vectors_in_proportion_to_their_angle(degrees):
    angle = np.radians(degrees)
    codes = random_hyperplanes(3, 20_000, through=[5, 5, 5]).encode(
        np.array([[1, 0, 0], [np.cos(angle), np.sin(angle), 0]]) + 5
    )
    assert naive.hamming(codes[:1], codes[1:])[0, 0] / 20_000 == pytest.approx(degrees / 180, abs=0.01)


def test_stumps_separate_points_in_proportion_to_their_l1_distance():
    codes = random_stumps([[0, 0], [8, 2]], 20_000).encode([[1, 0.5], [3, 1.5]])
    assert naive.hamming(codes[:1], codes[1:])[0, 0] / 20_000 == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("dimensions", [30, 2000])
def test_principal_axes_agree_with_scikit_learn(dimensions):
    rows = clustered(300, dimensions)
    peer = PCA(5, svd_solver="full").fit(rows)
    mean, axes = principal_axes(rows, 5)
    np.testing.assert_allclose(mean, peer.mean_)
    np.testing.assert_allclose(np.abs(peer.components_ @ axes), np.eye(5), atol=1e-3)


def test_pca_hyperplanes_lie_among_the_first_components():
    rows = clustered(500, 30)
    discarded = PCA().fit(rows).components_[8:]
    np.testing.assert_allclose(discarded @ pca_hyperplanes(rows, 8).normals, 0, atol=1e-8)


def test_itq_finds_neighbours_as_well_as_faiss_and_better_than_random_codes():
    rows, queries = np.split(clustered(2300, 64).astype(np.float32), [2000])
    truth = ExactIndex().add(rows).search(queries).ids
    peer = faiss.index_factory(64, "ITQ32,LSH")
    peer.train(rows)

    def recall(encode):
        return naive.recall(HammingIndex(32).add(encode(rows)).search(encode(queries), k=30).ids, truth)

    ours = recall(itq(rows, 32).encode)
    assert ours > recall(peer.sa_encode) - 0.02
    assert ours > recall(random_hyperplanes(64, 32).encode) + 0.05


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("bits", [1, 7, 65, 213])
def test_any_number_of_bits_dense_or_sparse_and_after_saving(fit, bits, tmp_path):
    rows = clustered(40, 10)
    hasher = fit(rows, bits)
    codes = hasher.encode(rows)
    np.testing.assert_array_equal(np.unpackbits(codes, axis=1, count=bits), hasher.margins(rows) >= 0)
    np.testing.assert_array_equal(hasher.encode(sparse.coo_array(rows)), codes)
    saved.save(tmp_path / "hasher", "hasher", hasher.contents())
    np.testing.assert_array_equal(
        Hasher.restore(saved.read(tmp_path / "hasher").contents).encode(rows), codes
    )


@pytest.mark.parametrize("fit", FITS)
def test_constant_data_fits_and_bad_rows_are_named(fit):
    hasher, rows = fit(np.ones((3, 4)), 8), np.eye(4)
    rows[2, 1] = np.nan
    for bad in (rows, sparse.csr_array(rows)):
        with pytest.raises(LookalikeError, match="row 2"):
            hasher.encode(bad)
    with pytest.raises(LookalikeError, match="takes 4"):
        hasher.encode([1, 2])
