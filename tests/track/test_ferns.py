import numpy as np
import pytest

from lookalike.base.errors import InputError

pytest.importorskip("cv2")

from lookalike.track import Ferns, RandomisedTrees
from lookalike.track.ferns import shape_for
from lookalike.track.patches import POINTS


def examples(classes, each, seed):
    labels = np.repeat(np.arange(classes), each)
    means = np.random.default_rng(0).uniform(60, 200, (POINTS, classes))
    noise = np.random.default_rng(seed).normal(0, 15, (POINTS, len(labels)))
    return (means[:, labels] + noise).clip(0, 255).astype(np.uint8), labels


@pytest.mark.parametrize("classes", [2, 64, 65, 200])
def test_votes_equal_the_plain_sum_of_rows(classes):
    ferns = Ferns.fit(*examples(classes, 20, 1), 7, 6)
    patches = np.random.default_rng(2).integers(256, size=(POINTS, 37), dtype=np.uint8)
    bits = patches[ferns.tests[..., 0]] < patches[ferns.tests[..., 1]]
    leaves = (bits * 2 ** np.arange(5, -1, -1)[:, None]).sum(axis=1)
    sums = ferns.tables[np.arange(7)[:, None], leaves, :classes].sum(axis=0, dtype=int)
    best, leads = ferns.classify(patches)
    assert (sums[np.arange(37), best] == sums.max(axis=1)).all()
    assert (leads == np.diff(np.sort(sums)[:, -2:]).ravel()).all()


def test_tables_are_log_probabilities_with_a_prior():
    tables = Ferns.fit(*examples(3, 50, 1), 4, 5).tables[..., :3]
    assert np.exp((tables - 255.0) / 20).sum(axis=1) == pytest.approx(1, abs=0.03)
    assert tables.min() > 100


@pytest.mark.parametrize("kind", [Ferns, RandomisedTrees])
def test_more_of_them_recognise_more(kind):
    patches, labels = examples(100, 5, 2)
    one, many = (
        np.mean(kind.fit(*examples(100, 40, 1), n, 6).classify(patches)[0] == labels) for n in (1, 20)
    )
    assert one < 0.6 < 0.97 < many


@pytest.mark.parametrize("memory", [0.4e6, 2e6, 13e6, 1e9])
def test_tables_fit_the_budget(memory):
    ferns, tests = shape_for(1500, memory)
    assert min(memory, 50e6) / 2 < ferns * 2**tests * 1536 <= memory


def test_what_the_kernels_cannot_hold_is_refused():
    patches, labels = examples(3, 5, 1)
    for shape in ((0, 5), (300, 5), (4, 17)):
        with pytest.raises(InputError, match="1 to 256 ferns"):
            Ferns.fit(patches, labels, *shape)
    with pytest.raises(InputError, match="15 × 2"):
        Ferns.fit(patches, labels, 4, 5).classify(patches, np.array([[0, 3]]))


def test_too_little_memory_is_refused():
    with pytest.raises(InputError, match=r"at least 0\.4 MB"):
        shape_for(1500, 1e5)
