"""What the three learned hashers have in common."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import parametrize_with_checks

from lookalike.base.errors import InputError
from lookalike.base.threads import set_threads
from lookalike.files.saved import read, save
from lookalike.hashing import Hasher, random_hyperplanes
from lookalike.learn import BoostedHasher, Classes, Nearest, ParameterSensitiveHasher, SemanticHasher
from lookalike.learn.scoring import average_precisions

FORMS = [ParameterSensitiveHasher, BoostedHasher, SemanticHasher]
every_form = pytest.mark.parametrize("form", FORMS)


def distances(hasher, queries, items, weights=None):
    first, second = (np.unpackbits(hasher.encode(x), axis=1, count=hasher.bits) for x in (queries, items))
    return (first[:, None] != second) @ (np.ones(hasher.bits) if weights is None else weights)


def three_classes(count=60, width=5):
    rng, classes = np.random.default_rng(0), np.arange(count) % 3
    return 6 * np.eye(3, width)[classes] + rng.standard_normal((count, width)), classes


@parametrize_with_checks([form() for form in FORMS])
def test_estimator_checks(estimator, check):
    check(estimator)


@every_form
@pytest.mark.parametrize("told", ["classes", "some classes", "pairs", "nearest"])
def test_beats_random_hyperplanes_on_unseen_digits(form, told):
    pixels, digits = (part[:700] for part in load_digits(return_X_y=True))
    rng = np.random.default_rng(0)
    vectors = np.hstack([pixels, rng.integers(17, size=(700, 30))])
    items, queries, classes = vectors[100:], vectors[:100], digits[100:]
    similarity = {
        "classes": classes,
        "some classes": np.where(np.arange(600) < 300, classes, -1),
        "pairs": Classes(classes).sample(1000, 1000),
        "nearest": Nearest(pixels[100:], 20),
    }[told]
    learner = form(32).fit(items, similarity)
    learned, random = (
        average_precisions(distances(hasher, queries, items, weights), digits[:100, None] == classes).mean()
        for hasher, weights in [
            (learner.hasher_, getattr(learner, "weights_", None)),
            (random_hyperplanes(94, 32, through=items.mean(axis=0)), None),
        ]
    )
    assert learned > random + 0.1


@every_form
@pytest.mark.parametrize("bits", [1, 7, 65, 213])
def test_gives_the_bits_asked_for_and_survives_saving(form, bits, tmp_path):
    vectors, classes = three_classes()
    learner = form(bits).fit(vectors, classes)
    save(tmp_path / "hasher", "hasher", learner.hasher_.contents())
    restored = Hasher.restore(read(tmp_path / "hasher").contents)
    assert restored.bits == bits
    assert (restored.encode(vectors) == learner.transform(vectors)).all()


@every_form
@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e8), (np.logspace(-6, 6, 5), 0)])
def test_units_do_not_matter(form, scale, shift):
    vectors, classes = three_classes()
    moved = vectors * scale + shift
    bits = [np.unpackbits(form(16).fit_transform(x, classes)) for x in (vectors, moved)]
    assert (bits[0] == bits[1]).mean() > 0.99


@every_form
def test_few_points_a_constant_column_a_copy_and_a_class_of_one(form):
    vectors, classes = three_classes(10, 50)
    vectors[:, 3], vectors[9], classes[9] = 0.1, vectors[0], 7
    learner = form(16).fit(vectors, classes)
    assert np.isfinite(learner.hasher_.margins(vectors)).all()
    apart = distances(learner.hasher_, vectors, vectors, getattr(learner, "weights_", None))
    same = classes[:, None] == classes
    assert apart[same].mean() < apart[~same].mean() / 2


@every_form
def test_the_seed_decides_the_codes_at_any_thread_count(form):
    vectors, classes = three_classes(150, 200)
    margins = []
    try:
        for threads in 1, 3:
            set_threads(threads)
            margins.append(form(8).fit(vectors, classes).hasher_.margins(vectors))
    finally:
        set_threads(None)
    assert (margins[0] == margins[1]).all()


@every_form
def test_says_what_is_missing(form):
    vectors, classes = three_classes()
    for bits, x, y, message in [
        (8, vectors, np.zeros(60), "no pair as different"),
        (8, vectors, np.arange(60), "no pair as the same"),
        (8, np.ones((60, 3)), classes, "equal"),
        (0, vectors, classes, "bits must be"),
    ]:
        with pytest.raises(InputError, match=message):
            form(bits).fit(x, y)
