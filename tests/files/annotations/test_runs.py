import numpy as np
import pytest
from pycocotools import mask as reference

from lookalike.files.annotations.polygons import fill_polygon
from lookalike.files.annotations.runs import Runs


def test_runs_agree_with_pycocotools():
    random = np.random.default_rng(0)
    for _ in range(300):
        shape, grain = random.integers(1, 8, 2), np.ones(random.integers(1, 40, 2), bool)
        one, other = (np.kron(random.random(shape) < random.choice([0, 0.2, 0.8, 1]), grain) for _ in "ab")
        runs, encoded = Runs.of(one), reference.encode(np.asfortranarray(one, np.uint8))
        assert runs.as_coco() == {"size": encoded["size"], "counts": encoded["counts"].decode()}
        assert np.array_equal(Runs.from_coco(encoded["counts"].decode(), one.shape[::-1]).mask(), one)
        x, y, width, height = reference.toBbox(encoded)
        assert runs.box() == (x, y, x + width, y + height)
        assert (runs.area(), runs.overlap(Runs.of(other))) == (one.sum(), (one & other).sum())


def test_polygons_cover_exactly_the_pixels_of_pycocotools():
    random = np.random.default_rng(1)
    for _ in range(1000):
        width, height = random.integers(1, 90, 2).tolist()
        points = (random.uniform(-0.3, 1.3, (random.integers(3, 9), 2)) * (width, height)).round(
            random.integers(3)
        )
        [expected] = reference.frPyObjects([points.ravel().tolist()], height, width)
        assert fill_polygon(points, (width, height)).as_coco()["counts"] == expected["counts"].decode()


def test_damaged_runs_are_refused_or_fill_the_image():
    random = np.random.default_rng(2)
    good = Runs.of(random.random((9, 7)) < 0.3).as_coco()["counts"]
    for _ in range(300):
        at = random.integers(len(good))
        try:
            runs = Runs.from_coco(good[:at] + chr(random.integers(32, 300)) + good[at + 1 :], (7, 9))
        except ValueError:
            continue
        assert runs.mask().shape == (9, 7)
    for counts in ("", "o" * 50 + "0", [70, -7], [2**62] * 4 + [63], [[63]]):
        with pytest.raises(ValueError, match="run lengths"):
            Runs.from_coco(counts, (7, 9))
