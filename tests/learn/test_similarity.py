import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from lookalike import LookalikeError
from lookalike.learn import Classes, Nearest, Pairs, Parameters
from lookalike.learn.scoring import average_precisions, r_precisions
from lookalike.learn.similarity import as_similarity

RNG = np.random.default_rng(0)
POINTS = RNG.random((300, 3))
FORMS = {
    "classes": Classes(RNG.integers(-1, 9, 300)),
    "parameters": Parameters(POINTS),
    "rare parameters": Parameters(POINTS, radius=0.08),
    "angles": Parameters(360 * POINTS[:, 0], radius=5, periods=360),
    "nearest": Nearest(POINTS, 5, "l1"),
    "pairs": Pairs(np.arange(299), np.arange(1, 300), np.arange(299) % 3 == 0),
}


def table(similarity):
    rows = np.arange(len(similarity))
    return similarity.relation(rows[:, None], rows)


@pytest.mark.parametrize("form", FORMS)
def test_samples_are_distinct_seeded_and_true(form):
    similarity = FORMS[form]
    pairs, truth = similarity.sample(50, 70, seed=1), table(similarity)
    assert (truth == truth.T).all() and not truth.diagonal().any()
    assert (pairs.same.sum(), (~pairs.same).sum()) == (50, 70)
    np.testing.assert_array_equal(truth[pairs.first, pairs.second], np.where(pairs.same, 1, -1))
    assert len({*zip(pairs.first, pairs.second, strict=True)}) == 120
    np.testing.assert_array_equal(similarity.sample(50, 70, seed=1).first, pairs.first)


@pytest.mark.parametrize("form", sorted(set(FORMS) - {"nearest"}))
def test_a_subset_keeps_its_relations(form):
    rows = np.random.default_rng(1).permutation(300)[:100]
    np.testing.assert_array_equal(table(FORMS[form].subset(rows)), table(FORMS[form])[np.ix_(rows, rows)])


def test_every_spelling_of_unlabelled():
    assert as_similarity(["a", None, "", "a", np.nan, "b", -1], 7).codes.tolist() == [0, -1, -1, 0, -1, 1, -1]
    assert as_similarity(["a", np.nan], 2).codes.tolist() == [0, -1]
    assert as_similarity([2.0, np.nan, 1.0], 3).codes.tolist() == [1, -1, 0]
    assert as_similarity([0.5, np.nan, 1.0], 3).known.tolist() == [True, False, True]


def test_few_pairs_are_all_found():
    pairs = Classes(["a", "a", "b", None]).sample(10, 10)
    assert sorted(zip(pairs.first, pairs.second, pairs.same, strict=True)) == [
        (0, 1, 1),
        (0, 2, 0),
        (1, 2, 0),
    ]
    assert len(Classes([None, None]).sample(5, 5).same) == 0


def test_angles_wrap():
    assert table(Parameters([350, 10, 180], radius=25, periods=360))[0].tolist() == [0, 1, -1]


def test_nearest_rows_are_the_same_even_among_copies():
    assert Nearest([[0], [0], [0], [9]], 1).neighbours.tolist() == [[1], [0], [0], [0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: as_similarity([1, 2], 3),
        lambda: as_similarity(Pairs([0], [5], [True]), 3),
        lambda: Pairs([0], [-1], [True]),
        lambda: Pairs([0], [1], ["yes"]),
        lambda: Parameters([1, 2], radius=2, far=1),
    ],
)
def test_bad_supervision_is_refused(call):
    with pytest.raises(LookalikeError):
        call()


def test_average_precision_agrees_with_scikit_learn_under_ties():
    distances, relevant, counted = (
        RNG.integers(0, 6, (20, 50)),
        RNG.random((20, 50)) < 0.3,
        RNG.random((20, 50)) < 0.8,
    )
    expected = [
        average_precision_score(r[c], -d[c]) for d, r, c in zip(distances, relevant, counted, strict=True)
    ]
    np.testing.assert_allclose(average_precisions(distances, relevant, counted), expected)
    assert np.isnan(average_precisions(distances[:1], np.zeros((1, 50), bool))).all()


def test_r_precision_shares_out_ties():
    distances, relevant = np.array([[0, 1, 2, 2, 2, 2, 3]]), np.array([[1, 1, 1, 0, 0, 0, 1]], bool)
    assert r_precisions(distances, relevant, distances > 0).tolist() == [(1 + 2 / 4) / 3]
