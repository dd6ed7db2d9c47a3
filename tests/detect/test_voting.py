import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import map_coordinates
from skimage.transform import hough_line

from lookalike.base.errors import InputError
from lookalike.detect import Accumulator
from lookalike.detect.codebook import Codebook, Occurrences
from lookalike.detect.descriptors import Patches
from lookalike.detect.figures import SHEET, back_projection
from lookalike.detect.gradient_cells import gradient_cells
from lookalike.detect.voting import SHEET_SPAN, read_boxes


def test_the_accumulator_is_a_histogram():
    rng = np.random.default_rng(0)
    places, weights = rng.normal(size=(2000, 3)).astype(np.float32), rng.random(2000)
    places[0] = np.nan
    space = Accumulator((-1, -2, 0), (1, 2, 3), (5, 1, 7)).add(places[:900], weights[:900])
    expected = np.histogramdd(places[1:], (5, 1, 7), [(-1, 1), (-2, 2), (0, 3)], weights=weights[1:])[0]
    assert space.add(places[900:], weights[900:]).votes == pytest.approx(expected, rel=1e-5)


def test_mean_shift_finds_modes_between_bins():
    rng, modes = np.random.default_rng(1), np.array([[3.3, 6.9], [14.0, 12.5]])
    places = np.vstack([rng.normal(modes[0], 0.7, (900, 2)), rng.normal(modes[1], 0.7, (400, 2))])
    peaks = Accumulator((0, 0), (20, 20), (20, 20)).add(places).peaks(2)
    assert peaks.places == pytest.approx(modes, abs=0.15)
    exact = [np.exp(-0.5 * np.square(places - place).sum(axis=1)).sum() for place in peaks.places]
    assert peaks.strengths == pytest.approx(exact, rel=0.1)
    assert Accumulator(0, 1, 4).peaks(3).places.shape == (0, 1)


def test_it_finds_the_line_that_scikit_image_finds():
    edges = np.random.default_rng(2).random((100, 100)) < 0.01
    edges[np.rint(20 + 0.5 * np.arange(100)).astype(int), np.arange(100)] = True
    (y, x), angles = np.nonzero(edges), np.arange(0.5, 180)
    distances = np.outer(x, np.cos(np.radians(angles))) + np.outer(y, np.sin(np.radians(angles)))
    votes = np.column_stack([np.tile(angles, len(x)), distances.ravel()])
    found = Accumulator((0, -150), (180, 150), (180, 300)).add(votes).peaks(1).places[0]
    theirs, _, rhos = hough_line(edges, np.radians(angles))
    row, column = np.unravel_index(theirs.argmax(), theirs.shape)
    assert found == pytest.approx([angles[column], rhos[row]], abs=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Accumulator((0, 0), (1,), (2, 2)),
        lambda: Accumulator(1, 1, 2),
        lambda: Accumulator(0, 1, 0),
        lambda: Accumulator((0, 0), (1, 1), (10**6, 10**6)),
        lambda: Accumulator(0, 1, 2).add([[1, 2]]),
        lambda: Accumulator(0, 1, 2).add([[0.5]], [np.nan]),
    ],
)
def test_bad_arguments_are_refused(make):
    with pytest.raises(InputError):
        make()


def test_votes_follow_the_scale_of_their_patch_and_a_stranger_casts_none():
    places = np.array([[1, 2, 0.5, 0.1], [-3, 0, 0, 0], [9, 9, 9, 9]], np.float32)
    seen = Occurrences(np.array([0, 2, 3]), places, np.array([0.6, 0.2, 1], np.float32), np.arange(3))
    vectors = np.array([[1, 0, 0], [0, 0, 1]], np.float32)
    patches = Patches(np.array([[10, 20], [0, 0]], np.float32), np.array([2, 1], np.float32), vectors)
    votes = seen.vote(patches, Codebook(np.eye(3, dtype=np.float32)[:2]).match(vectors))
    assert votes.places == pytest.approx(np.array([[12, 24, 0.5 + np.log(2), 0.1], [4, 20, np.log(2), 0]]))
    assert votes.weights == pytest.approx([0.6, 0.2], rel=1e-3)


def test_back_projection_carries_a_piece_of_figure_to_where_its_patch_is():
    figures = np.zeros((1, SHEET, SHEET), np.uint8)
    figures[0, :16, :32] = 255
    here, there = np.array([[0.5, 0.5, 1, 1]]), np.array([[0, 0, 0.5, 0.5]])
    odds = back_projection(here, there, np.array([0]), np.ones(1, np.float32), figures)
    assert odds[42, 48] > 1
    assert max(odds[54, 48], odds[42, 16]) < -1


def test_boxes_are_read_bilinearly():
    cells, box = np.random.default_rng(3).random((6, 9, 3), np.float32), np.array([[-1.2, 1.1, 6.3, 6.5]])
    read_boxes(cells, box, 5, 4, read := np.zeros((1, 4 * 5 * 2), np.float32))
    xs, ys = (
        (low + high) / 2 + SHEET_SPAN * (high - low) * ((np.arange(n) + 0.5) / n - 0.5) - 0.5
        for low, high, n in zip(box[0, :2], box[0, 2:], (5, 4), strict=True)
    )
    expected = map_coordinates(
        cells, np.meshgrid(ys, xs, [0, 1], indexing="ij"), order=1, mode="grid-constant"
    )
    assert read[0] == pytest.approx(expected.ravel(), abs=1e-5)


@pytest.mark.parametrize("direction", [0, 3, 9, 14])
def test_a_ramp_fills_the_bin_of_its_direction(direction):
    (y, x), angle = np.indices((20, 24)) - 10, direction * np.pi / 8
    ramp = np.rint(128 + 7 * (x * np.cos(angle) + y * np.sin(angle))).astype(np.uint8)
    cell = gradient_cells(Image.fromarray(ramp).convert("RGB"), 4)[2, 2]
    assert (cell[:16].argmax(), cell[16:24].argmax()) == (direction, direction % 8)
    assert cell[16:24].max() == pytest.approx(np.sqrt(14 / (14 + 4)), abs=0.08)
