"""Each compiled step against a slow or an outside one."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from skimage.measure import points_in_poly

from lookalike.base.errors import InputError
from lookalike.shapes import ThinPlateSpline, diffuse, shape_contexts
from lookalike.shapes.assignment import assigned_partners
from lookalike.shapes.costs import CEILING, UNIT, encode, pairing_gains
from lookalike.shapes.cyclic import ordered_partners, ordered_totals
from lookalike.shapes.inner import inner_offsets
from tests.shapes.drawings import blob, outline, turned


def test_contexts_are_soft_log_polar_histograms():
    points, tangents = outline(blob(0)).sample(37)
    z = points @ [1, 1j]
    offsets = (z - z[:, None]) / (tangents @ [1, 1j])[:, None]
    radii = np.abs(offsets) / np.abs(offsets).mean()
    rings = np.log2(8 * radii + 1e-9).clip(0, 4)
    radial = (1 - np.abs(rings[..., None] - np.arange(5))).clip(0) * (radii > 0)[..., None]
    angular = (
        1 - np.abs(np.angle(offsets[..., None] / np.exp(np.arange(12) * np.pi / 6 * 1j))) * 6 / np.pi
    ).clip(0)
    expected = np.einsum("ijr,ija->ira", radial, angular).reshape(37, 60) / 36
    assert np.abs(shape_contexts(points, tangents) - expected).sum(axis=1).max() < 0.07
    moved = shape_contexts(3 * turned(points, 70) + 5, turned(tangents, 70))
    assert moved == pytest.approx(shape_contexts(points, tangents), abs=1e-4)


def test_gains_follow_the_hellinger_distance():
    contexts = [shape_contexts(*outline(blob(seed)).sample(64)) for seed in range(3)]
    codes = np.array([encode(np.sqrt(c)) for c in contexts])
    for own, gains in zip(contexts, pairing_gains(codes[:1], codes), strict=True):
        costs = UNIT * cdist(np.sqrt(contexts[0]), np.sqrt(own), "sqeuclidean") / 2
        assert gains == pytest.approx((CEILING - costs).clip(0), abs=5)
    assert (pairing_gains(codes, codes).diagonal(axis1=1, axis2=2) == CEILING).all()


@pytest.mark.parametrize(("points", "levels"), [(32, 2), (96, 121), (256, 121)])
def test_assignment_gains_as_much_as_scipy(points, levels):
    rng = np.random.default_rng(points)
    gains = rng.integers(-levels, levels, (4, points, points)).clip(0).astype(np.int16)
    gains[0], gains[1] = 0, np.outer(*rng.random((2, points))) * levels
    for table, partners in zip(gains, assigned_partners(gains), strict=True):
        assert sorted(partners) == list(range(points))
        assert table[np.arange(points), partners].sum() == table[linear_sum_assignment(table, True)].sum()


def test_ordered_matching_is_the_best_from_every_start():
    gains = np.random.default_rng(0).integers(-100, 121, (64, 64)).clip(0).astype(np.int16)
    totals = ordered_totals(gains[None])[0]
    for start in (0, 1, 31, 32, 63):
        table, best = np.roll(gains, -start, axis=1).tolist(), np.zeros((65, 65), int)
        for i, j in np.ndindex(64, 64):
            best[i + 1, j + 1] = max(
                best[i, j + 1], best[i + 1, j], best[i, j] + table[i][j] * (abs(i - j) <= 16)
            )
        assert totals[start] == best[-1, -1]
    partners = ordered_partners(gains)
    rows = np.flatnonzero(partners >= 0)
    assert gains[rows, partners[rows]].sum() == totals.max()
    assert np.count_nonzero(np.diff(partners[rows]) <= 0) <= 1


def test_inner_distances_are_shortest_ways_inside():
    horseshoe = [(0, 0), (30, 2), (31, 70), (60, 72), (62, 1), (90, 3), (93, 100), (-2, 98)]
    polygon = outline(horseshoe).tour(64).points
    shares = np.linspace(0.002, 0.998, 60)[:, None, None, None]
    along = polygon[:, None] * shares + polygon * (1 - shares)
    visible = points_in_poly(along.reshape(-1, 2), polygon).reshape(60, 64, 64).all(axis=0)
    visible |= np.roll(np.eye(64, dtype=bool), 1, axis=1)
    expected = shortest_path(cdist(polygon, polygon) * visible, directed=False)
    offsets = inner_offsets(polygon)
    assert np.hypot(*offsets) == pytest.approx(expected, abs=0.2)
    left, right = cdist([(15, 0), (75, 0)], polygon).argmin(axis=1)
    assert offsets[1, right, left] > 150  # From one tip to the other, the way starts downwards.


@pytest.mark.parametrize("stiffness", [0, 0.5])
def test_splines_agree_with_scipy(stiffness):
    sources, targets, points = np.random.default_rng(0).normal(size=(3, 20, 2))
    spline = ThinPlateSpline(sources, stiffness)
    # SciPy's basis is r² log r, which is half of r² log r².
    theirs = RBFInterpolator(sources, targets, smoothing=stiffness / 2, kernel="thin_plate_spline")
    assert spline.warp(points, targets) == pytest.approx(theirs(points), abs=1e-6)
    assert spline.bending(targets) > 0.1 > 1e-8 > spline.bending(sources @ [[2, 1], [0, 3]] + 4)


def test_a_spline_in_large_units_or_on_a_line_still_meets_its_targets():
    rng = np.random.default_rng(0)
    for sources in (rng.random((40, 2)) * 4000 + 1e5, np.outer(np.arange(40), [1, 2])):
        targets = sources + rng.normal(size=(40, 2))
        assert ThinPlateSpline(sources).warp(sources, targets) == pytest.approx(targets, abs=1e-3)


def test_diffusion_follows_chains():
    chains = np.array([(x, y) for y in (0, 4) for x in range(12)], float)
    before = cdist(chains, chains)
    after = diffuse(before, neighbours=2)
    assert before[0, 6] > before[0, 12] and after[0, 6] < after[0, 12]
    assert np.array_equal(after, after.T) and not after.diagonal().any()
    for tiny in (np.zeros((1, 1)), np.zeros((5, 5)), 1 - np.eye(2)):
        assert np.isfinite(diffuse(tiny)).all()
    with pytest.raises(InputError, match="square"):
        diffuse(before[1:])
