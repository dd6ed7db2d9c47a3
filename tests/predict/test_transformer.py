import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from lookalike.predict import NeighborsTransformer

POINTS = make_blobs(200, 30, centers=4, random_state=0)[0]


@parametrize_with_checks([NeighborsTransformer()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_gives_scikit_learns_graph(mode):
    ours = NeighborsTransformer(7, mode=mode).fit_transform(POINTS)
    theirs = KNeighborsTransformer(n_neighbors=7, mode=mode).fit_transform(POINTS)
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, atol=1e-5)


def test_feeds_dbscan():
    pipeline = make_pipeline(NeighborsTransformer(radius=7), DBSCAN(7, metric="precomputed"))
    np.testing.assert_array_equal(pipeline.fit_predict(POINTS), DBSCAN(7).fit_predict(POINTS))


def test_feeds_tsne():
    tsne = TSNE(perplexity=10, metric="precomputed", init="random", random_state=0, max_iter=300)
    assert trustworthiness(POINTS, make_pipeline(NeighborsTransformer(32), tsne).fit_transform(POINTS)) > 0.9
