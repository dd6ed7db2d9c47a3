import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.hashing import itq
from lookalike.search import ExactIndex, HammingIndex, Reranked, vector_distance
from tests import naive


@pytest.fixture
def vectors():
    rng = np.random.default_rng(0)
    return (rng.standard_normal((3400, 12)) @ rng.standard_normal((12, 40))).astype(np.float32)


def by_codes(rows, metric, shortlist=100):
    hasher = itq(rows, 64)
    return Reranked(
        HammingIndex(64).add(hasher.encode(rows)), vector_distance(rows, metric), shortlist, hasher.encode
    )


@pytest.mark.parametrize("metric", ["l2", "cosine", "l1"])
def test_a_shortlist_of_everything_is_exact(vectors, metric):
    rows, queries = vectors[:300], vectors[-7:]
    naive.assert_nearest(
        by_codes(rows, metric, 300).search(queries), naive.distances(queries, rows, metric), 10
    )


def test_a_tuned_shortlist_gives_its_recall_on_other_queries(vectors):
    rows, tuning, unseen = np.split(vectors, [3000, 3200])
    exact, reranked = ExactIndex("cosine").add(rows), by_codes(rows, "cosine")
    assert reranked.tune(tuning, exact.search(tuning).ids, recall=0.9) == pytest.approx(0.9, abs=0.01)
    assert reranked.shortlist < 300
    assert naive.recall(reranked.search(unseen).ids, exact.search(unseen).ids) == pytest.approx(0.9, abs=0.03)


def test_queries_can_be_anything_and_filters_pass_through():
    words = ["cat", "cart", "dog", "card"]
    index = ExactIndex().add([[len(word)] for word in words])
    letters = Reranked(
        index,
        lambda query, ids: [len(set(query) ^ set(words[id_])) for id_ in ids],
        encode=lambda queries: [[len(query)] for query in queries],
    )
    assert letters.search(["cord"], k=2).ids.tolist() == [[3, 2]]
    assert letters.search(["cord"], k=2, among=[0]).ids.tolist() == [[0]]


def test_ids_beyond_the_vectors_are_refused(vectors):
    with pytest.raises(LookalikeError, match="row numbers"):
        Reranked(ExactIndex().add(vectors[:2], ids=[-1, 0]), vector_distance(vectors)).search(vectors[0])
