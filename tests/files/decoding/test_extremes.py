import numpy as np
import pytest
from scipy import ndimage

from lookalike.files.images import fit_range, load_image, sample_range
from tests.image_files import GREY, tiff

DIM = 100 + GREY.astype(np.uint16) * 2
PLACES = {
    "pixel": np.s_[40, 50],
    "corner": np.s_[0, 0],
    "cluster": np.s_[40:42, 50:52],
    "blot": np.s_[40:44, 50:54],
    "scattered": np.s_[3::17, 5::19],
    "column": np.s_[:, 70],
}


def noise(seed=0):
    return np.random.default_rng(seed).normal(200, 8, (200, 300))


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize(
    ("ground", "defect"), [(DIM, 65535), (DIM, 21000), (DIM + 29000, 0), (DIM / 700, 1e6)]
)
def test_defects_leave_the_range_alone(place, ground, defect):
    samples = ground.copy()
    samples[place] = defect
    assert fit_range([sample_range(samples)]) == pytest.approx(fit_range([sample_range(ground)]), rel=0.01)


@pytest.mark.parametrize(
    ("kind", "marker", "highest"),
    [
        ("f4", -9999, 1),
        ("f4", -9999, 8000),
        ("i2", -32768, 900),
        ("u2", 65535, 1500),
        ("f8", 1e20, 40),
        ("i4", -(2**31), 900),
    ],
)
@pytest.mark.parametrize("width", [2, 90])
def test_a_margin_of_no_data_needs_no_tag(kind, marker, highest, width):
    samples = (GREY / 255 * highest).astype(kind)
    samples[:, :width] = marker
    assert sample_range(tiff(samples)) == (samples[:, width:].min(), samples[:, width:].max())


@pytest.mark.parametrize(("kind", "marker"), [("u2", "777"), ("f4", "-0.1")])
def test_the_tag_marks_any_value(kind, marker):
    samples = DIM.astype(kind)
    samples[30:60, 30:60] = float(marker)
    assert sample_range(tiff(samples, extratags=[(42113, "s", 0, marker)])) == (DIM.min(), DIM.max())


@pytest.mark.parametrize(("count", "blur"), [(1, 1.5), (3, 0.8), (30, 1.0), (30, 0)])
def test_sparse_signal_keeps_its_brightness_beside_a_hot_pixel(count, blur):
    rng, spots = np.random.default_rng(1), np.zeros((200, 300))
    spots[rng.integers(10, 190, count), rng.integers(10, 290, count)] = rng.uniform(0.3, 1, count)
    spots = ndimage.gaussian_filter(spots, blur)
    samples = (noise() + spots / spots.max() * 9000).astype(np.uint16)
    brightest = samples.max()
    assert sample_range(samples)[1] == brightest
    samples[3, 3] = 65535
    assert sample_range(samples)[1] == brightest


def test_labels_and_drawings_keep_every_value():
    labels = np.zeros((50, 50), np.uint16)
    labels[5, 5] = 300
    assert sample_range(labels) == (0, 300)
    labels[20:40, 20:40], labels[:, :4] = 2, 65535
    assert sample_range(labels) == (0, 65535)
    labels[:, :4] = 0
    assert load_image(labels, is_mask=True).pixels[30, 30, 0] < 5


def test_one_odd_image_is_outvoted_and_a_bright_minority_is_not():
    ordinary = [(100, 900 + number) for number in range(200, 220)]
    assert fit_range([*ordinary, (0, 60000)]) == fit_range([*ordinary, (-9e5, 700)]) == (0, 4095)
    assert fit_range([*ordinary, *[(100, 60000)] * 4]) == (0, 65535)


@pytest.mark.parametrize(
    ("margin", "hole"), [(-32768, -9999), (9999, 65535), (-9999, -8888), (np.nan, -999.9), (np.nan, 1e20)]
)
def test_holes_may_have_a_marker_of_their_own(margin, hole):
    samples = DIM.astype("f4")
    samples[:, :20], samples[30:60, 40:70] = margin, hole
    low, high = sample_range(samples)
    assert DIM.min() <= low < high <= DIM.max()


@pytest.mark.parametrize("marker", [-9999, 65535, np.nan])
def test_a_tile_of_nothing_but_missing_data_takes_no_part(marker):
    warm, empty = sample_range(DIM + 29000), sample_range(np.full((20, 20), marker, "f4"))
    assert fit_range([warm, empty, empty]) == fit_range([warm])


def test_a_longer_exposure_is_not_odd_while_the_others_keep_their_contrast():
    assert fit_range([*[(100, 600)] * 5, (1500, 4000)]) == (0, 4095)
