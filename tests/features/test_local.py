import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage import data

from lookalike import LookalikeError
from lookalike.features.feature import resized
from lookalike.features.local import MOST_POINTS, geometric_blur


def square(left, top, ink=255, paper=0):
    pixels = np.full((256, 256, 3), paper, np.uint8)
    pixels[top : top + 64, left : left + 64] = ink
    return pixels


def apart(first, second):
    return cdist(first, second).min(axis=1).mean()


def test_points_lie_on_edges_as_x_and_y():
    rows = geometric_blur(square(160, 32))
    assert rows.shape == (96, 64) and rows.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(rows[:, :60], axis=1), 1, rtol=1e-5)
    from_centre = np.abs(rows[:, 60:62] * 256 - [192, 64]).max(axis=1)
    np.testing.assert_allclose(from_centre, 32, atol=4)
    assert len(np.unique(rows[:, 60:62], axis=0)) >= 12


def test_position_and_color_count_only_as_much_as_asked():
    def gap(other, **settings):
        return apart(geometric_blur(square(64, 64), **settings), geometric_blur(other, 400, **settings))

    moved, red = square(128, 128), square(64, 64, ink=(255, 0, 0))
    assert gap(moved, position=0) < 0.3 * gap(moved)
    assert gap(red, color=0) < 0.2 * gap(red, color=5)


def test_a_smaller_dimmer_copy_is_nearer_than_another_picture():
    picture = data.astronaut()
    copy = (np.asarray(resized(picture, 200, 200)) * 0.7).astype(np.uint8)
    rows = geometric_blur(picture)
    assert apart(rows, geometric_blur(copy)) < 0.3 * apart(rows, geometric_blur(data.coffee()))


@pytest.mark.parametrize("shape", [(1, 1), (50, 20_000), (3000, 2), (97, 131)])
@pytest.mark.parametrize("points", [1, MOST_POINTS])
def test_any_shape_gives_every_point(shape, points):
    rows = geometric_blur(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8), points)
    assert rows.shape == (points, 64) and np.isfinite(rows).all()


def test_a_flat_image_has_no_shape():
    assert not geometric_blur(square(0, 0, ink=90, paper=90))[:, :60].any()


@pytest.mark.parametrize(
    ("pixels", "settings", "message"),
    [
        (np.zeros((9, 9), np.uint8), {}, "height × width × 3"),
        ("photo.jpg", {}, "load_image"),
        (square(0, 0), {"points": 0}, "points"),
        (square(0, 0), {"points": MOST_POINTS + 1}, "at most"),
        (square(0, 0), {"position": np.nan}, "position"),
    ],
)
def test_bad_input(pixels, settings, message):
    with pytest.raises(LookalikeError, match=message):
        geometric_blur(pixels, **settings)
