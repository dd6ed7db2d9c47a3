import numpy as np
import pytest
from scipy.special import expit

from lookalike.features.segments import find_segments

POINTS = np.arange(200) + 0.5 + 1j * (np.arange(160)[:, None] + 0.5)


def paint(inside, front, back):
    return np.uint8(np.rint(expit(3 * inside)[..., None] * np.subtract(front, back) + back))


@pytest.mark.parametrize("degrees", [0, 7, 45, 62])
@pytest.mark.parametrize("colours", [(220, 40), (100, 108), ((200, 60, 0), (0, 60, 200))])
def test_the_sides_of_a_rectangle_are_found_within_a_fraction_of_a_pixel(degrees, colours):
    centre, turn = 100.3 + 79.8j, np.exp(1j * np.radians(degrees))
    local = (POINTS - centre) / turn
    inside = np.minimum(50 - abs(local.real), 30 - abs(local.imag))
    segments = find_segments(paint(inside, *(np.broadcast_to(colour, 3) for colour in colours)))
    ends = (segments @ [1, 1j] - centre) / turn
    np.testing.assert_allclose(abs(ends[:, 1] - ends[:, 0]), [98, 98, 58, 58], atol=3)
    np.testing.assert_allclose(abs(ends[:2].imag), 30, atol=0.2)
    np.testing.assert_allclose(abs(ends[2:].real), 50, atol=0.2)


def test_an_edge_continues_past_a_short_gap_and_a_change_of_polarity():
    pixels = np.full((160, 200, 3), 128, np.uint8)
    pixels[80:, :95], pixels[80:, 103:] = 20, 240
    np.testing.assert_allclose(sorted(find_segments(pixels)[0].tolist()), [[2.5, 80], [197.5, 80]], atol=0.5)


@pytest.mark.parametrize("shape", [(1, 1), (4, 900), (5, 5), (120, 160)])
def test_a_blank_image_has_none_and_noise_no_long_ones(shape):
    assert find_segments(np.zeros((*shape, 3), np.uint8)).shape == (0, 2, 2)
    assert not len(
        find_segments(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), shortest=40)
    )
