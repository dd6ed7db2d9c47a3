import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_blobs, make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from lookalike import LookalikeError
from lookalike.predict import NeighborsClassifier
from lookalike.search import ExactIndex, HammingIndex, Index, KDTree


@parametrize_with_checks([NeighborsClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def noisy():
    X, y = make_classification(4000, 6, n_informative=4, n_classes=3, flip_y=0.05, random_state=0)
    return X[:2000], y[:2000], X[2000:], y[2000:]


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("index", [ExactIndex(), KDTree(), Index()], ids=repr)
def test_posteriors_equal_scikit_learns_on_any_index(noisy, index, weights):
    X, y, queries, _ = noisy
    ours = NeighborsClassifier(7, weights=weights, index=index).fit(X, y).predict_proba(queries)
    theirs = KNeighborsClassifier(7, weights=weights).fit(X, y).predict_proba(queries)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert len(index) == 0


def test_binary_codes():
    codes = np.array([[0], [1], [254], [255]], np.uint8)
    model = NeighborsClassifier(index=HammingIndex(8)).fit(codes, list("aabb"))
    assert model.predict(np.array([[3], [127]], np.uint8)).tolist() == ["a", "b"]


@pytest.mark.parametrize("names", [["a", "b"], ["b", "a"]])
def test_the_nearer_wins_a_tie(names):
    model = NeighborsClassifier(2, weights="uniform").fit([[0], [1]], names)
    assert model.predict([[0.4], [0.6]]).tolist() == names


def test_an_exact_match_outvotes_all_others():
    model = NeighborsClassifier(4).fit([[0], [0.01], [0.02], [0.03]], list("abbb"))
    assert model.predict_proba([[0]]).tolist() == [[1, 0]]


def test_priors_and_losses_move_the_boundary_as_bayes_rule_does():
    rng = np.random.default_rng(0)
    X, y = np.r_[rng.normal(0, 1, 9000), rng.normal(2, 1, 1000)][:, None], np.repeat([0, 1], [9000, 1000])
    line = np.linspace(0, 3, 301)[:, None]

    def boundary(**options):
        model = NeighborsClassifier(300, weights="uniform", **options).fit(X, y)
        return 3 * np.mean(model.predict(line) == 0)

    assert boundary() == pytest.approx(1 + np.log(9) / 2, abs=0.15)
    assert boundary(priors="equal") == boundary(priors={0: 2, 1: 2}) == pytest.approx(1, abs=0.15)
    assert boundary(loss=[[0, 1], [9, 0]]) == pytest.approx(1, abs=0.15)
    densities = np.exp(NeighborsClassifier(600).fit(X, y).log_densities([[1.0]]))
    np.testing.assert_allclose(densities, [[stats.norm.pdf(1)] * 2], rtol=0.25)


def test_confidence_is_calibrated_and_members_are_known(noisy):
    X, y, queries, truth = noisy
    found = NeighborsClassifier().fit(X, y).explain(queries)
    for rows in np.array_split(found.confidence.argsort(), 4):
        assert found.confidence[rows].mean() == pytest.approx(
            np.mean((found.classes == truth)[rows]), abs=0.06
        )
    assert found.known.mean() > 0.995


def test_a_stranger_is_unknown_only_when_that_has_a_label():
    X, y = make_blobs(90, random_state=0)
    queries = [X[0], [60, 60]]
    assert NeighborsClassifier(unknown=-1).fit(X, y).predict(queries).tolist() == [y[0], -1]
    assert NeighborsClassifier(unknown="?").fit(X, y).predict(queries).tolist() == [y[0], "?"]
    assert NeighborsClassifier(unknown=-1, threshold=1000).fit(X, y).predict(queries)[1] != -1
    plain = NeighborsClassifier().fit(X, y)
    assert plain.predict(queries)[1] in y
    assert plain.explain(queries).confidence[1] < 0.01


@pytest.mark.parametrize("labels", ["a", "aaa", "abc", "aab"])
def test_few_examples(labels):
    X = np.arange(len(labels))[:, None]
    assert NeighborsClassifier(unknown="?").fit(X, list(labels)).predict(X + 0.1).tolist() == list(labels)


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 0},
        {"weights": "x"},
        {"priors": {"a": 1}},
        {"priors": "x"},
        {"loss": [1]},
        {"index": 3},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(LookalikeError, match=next(iter(options))):
        NeighborsClassifier(**options).fit([[0], [1]], ["a", "b"])
