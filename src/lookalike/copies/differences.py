"""What is left between two overlaid pictures, once a change of tone and sharpness is allowed for."""

import math
from dataclasses import dataclass

import numpy as np

from lookalike.base.types import Array, Bools, Floats
from lookalike.copies.overlay import Overlay
from lookalike.geometry.filtering import blurred

LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_SAMPLES = 1500
_KNOTS = np.array([0, 40, 80, 120, 160, 195, 225, 255], np.float32)
_HATS = np.array([np.interp(np.arange(256), _KNOTS, row) for row in np.eye(len(_KNOTS))], np.float32).T
"""For each sample value, its shares of the two knots around it."""
_BENDS = np.kron(np.eye(3, 4), np.diff(np.eye(len(_KNOTS)), 2, axis=0))[:, : 3 * len(_KNOTS) + 1]
_STIFFNESS = 0.03 * _BENDS.T @ _BENDS + 0.003 * np.eye(_BENDS.shape[1])
_TRUSTED_ERRORS = (48, 24, 12, 6, 4)  # Ever stricter, so that a caption drops out and a bright patch does not
_WIDEST_CURVE = 70  # Grey levels from a straight line. Freer curves could erase whatever has its own colour.
_SMOOTHING = 1.5  # Pixels. Compression and resampling leave little error at this scale.

# An error counts for less on a slope, and may be larger in a pair that is noisy at the finest scale.
_EXCUSED_BY_SLOPE = 0.1
_LEAST_ALLOWANCE, _MOST_ALLOWANCE = 3.0, 10.0
_DETAILED_SLOPE, _LEAST_DETAIL = 1.0, 0.02


@dataclass(frozen=True)
class Differences:
    """Maps in grey levels, which mean something where `shared` holds."""

    expected: Floats
    """The copy as the source predicts it."""
    actual: Floats
    fine: Floats
    """The actual less the expected."""
    smooth: Floats
    """The same, blurred."""
    slope: Floats
    """How steep the picture is nearby."""
    shared: Bools

    def changed(self) -> Bools:
        """Where the pictures differ by more than resampling and compression explain."""
        allowance = min(_LEAST_ALLOWANCE + spread((self.fine - self.smooth)[self.shared]), _MOST_ALLOWANCE)
        return np.asarray(np.abs(self.smooth) > allowance * (1 + _EXCUSED_BY_SLOPE * self.slope))

    def only_noise(self, where: Bools, slack: float) -> bool:
        """Whether that part has detail to go by, and differs as noise does, which blurring mostly removes."""
        if not where.any() or (self.slope[where] > _DETAILED_SLOPE).mean() < _LEAST_DETAIL:
            return False
        smooth = spread(self.smooth[where])
        return smooth <= min(slack + spread(self.fine[where]) / 3, 0.85 * spread(self.slope[where]))


def spread(values: Array) -> float:
    """The root of the mean square."""
    return math.sqrt(values @ values / max(len(values), 1))


def steepness(grey: Floats) -> Floats:
    """The length of the gradient."""
    down, across = np.zeros((2, *grey.shape), np.float32)
    down[1:-1], across[:, 1:-1] = grey[2:] - grey[:-2], grey[:, 2:] - grey[:, :-2]
    return np.asarray(np.sqrt(down * down + across * across) / 2)


def differences(laid: Overlay) -> Differences:
    """Predict the copy's grey by a curve for each of the source's channels, and a change of sharpness."""
    plain, actual = laid.source.astype(np.float32) @ LUMA, laid.copy.astype(np.float32) @ LUMA
    soft = blurred(plain, 1.0)
    detail = plain - soft
    places = np.flatnonzero(laid.shared)
    if len(places) > _SAMPLES:
        places = places[(np.arange(_SAMPLES) * 0.618034 % 1 * len(places)).astype(int)]
    hats = _HATS.take(laid.source.reshape(-1, 3)[places], axis=0).reshape(len(places), -1)
    design, greys = np.column_stack([hats, detail.take(places)]).astype(float), plain.take(places)
    gaps = actual.take(places) - greys
    errors = gaps - gaps.mean()
    for trusted in _TRUSTED_ERRORS:
        weighted = design.T / (1 + (errors / trusted) ** 2)
        weights = np.linalg.solve(weighted @ design + _STIFFNESS, weighted @ gaps)
        errors = gaps - design @ weights
    curves = (weights[:-1].reshape(3, -1) @ _HATS.T).astype(np.float32)
    change = sum(curve.take(laid.source[..., channel]) for channel, curve in enumerate(curves))
    centred, fitted = greys - greys.mean(), gaps - errors
    line = float(fitted.mean()) + float(centred @ fitted / (centred @ centred + 1)) * (plain - greys.mean())
    expected = plain + np.clip(change, line - _WIDEST_CURVE, line + _WIDEST_CURVE)
    expected += float(weights[-1].clip(-1, 2)) * detail
    fine = (actual - expected) * laid.shared
    smooth = blurred(fine, _SMOOTHING) * laid.shared
    return Differences(
        expected, actual, fine, smooth, blurred(steepness(blurred(expected, 0.8)), 2.0), laid.shared
    )
