import numpy as np
import pytest

from lookalike.base.errors import InputError
from lookalike.predict import CueTree

METRICS = {"noise": "l1", "outline": "l2", "colour": "l2"}
NAMES = np.array(["apple", "tomato", "cup", "car"])


def items(count, seed):
    """Outline tells all classes apart but the two fruits, and colour tells only those apart."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 4
    colours = np.where(labels < 2, labels * 8.0, rng.choice([0, 8], count))
    centres = {"noise": labels * 0, "outline": np.maximum(labels, 1) * 8, "colour": colours}
    return {name: rng.normal(at[:, None], 1, (count, 2)) for name, at in centres.items()}, NAMES[labels]


def test_each_node_takes_the_cue_that_separates_what_is_left():
    tree, (cues, truth) = CueTree(METRICS).fit(*items(400, 0)), items(80, 1)
    assert np.array_equal(tree.predict(cues), truth)
    for path, label in zip(tree.paths(cues), truth, strict=True):
        assert [step.cue for step in path] == ["outline"] + ["colour"] * (label in NAMES[:2])
    assert "  apple: colour" in str(tree).splitlines()


def test_a_cue_that_only_knows_groups_again_is_passed_over():
    cues, labels = items(40, 2)
    cues, groups = (
        {name: np.repeat(rows, 6, axis=0) for name, rows in cues.items()},
        np.repeat(np.arange(40), 6),
    )
    cues["noise"] *= 100
    tree, (asked, truth) = CueTree(METRICS).fit(cues, labels[groups], groups), items(80, 3)
    assert np.mean(tree.predict(asked) == truth) > 0.9


def test_bad_input_is_named():
    cues, labels = items(20, 0)
    tree = CueTree(METRICS).fit(cues, labels)
    for message, call in {
        "each of noise": lambda: tree.predict({"noise": cues["noise"]}),
        "as many columns": lambda: tree.predict(cues | {"noise": np.zeros((20, 3))}),
        "same number of rows": lambda: tree.predict(cues | {"noise": np.zeros((2, 2))}),
        "a class for each": lambda: tree.fit(cues, labels[1:]),
        "two or more examples": lambda: tree.fit(cues, np.arange(20)),
        "two or more features": lambda: CueTree({"a": "l2"}).fit({"a": cues["noise"]}, labels),
        "metric must be": lambda: CueTree({"a": "ip"}),
    }.items():
        with pytest.raises(InputError, match=message):
            call()
