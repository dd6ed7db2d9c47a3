"""What is left between two overlaid pictures, once a change of tone and sharpness is allowed for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.base.types import Array, Bools, Bytes, Floats, Ints
from lookalike.copies.overlay import Overlay
from lookalike.geometry.filtering import LUMA, blurred

_SAMPLES = 1500
_TRUSTED_ERRORS = (48, 24, 12, 6, 4)  # Ever stricter, so that a caption drops out and a bright patch does not
_WIDEST_CURVE = 70  # Grey levels from a straight line. Freer curves could erase whatever has its own colour.
_WIDEST_CORRECTION = 16
_SMOOTHING = 1.5  # Pixels. Compression and resampling leave little error at this scale.

# An error counts for less on a slope, and may be larger in a pair that is noisy at the finest scale.
_EXCUSED_BY_SLOPE = 0.1
_LEAST_ALLOWANCE, _MOST_ALLOWANCE = 3.0, 10.0
_PALETTE_ERROR = 24
_DETAILED_SLOPE, _LEAST_DETAIL = 1.0, 0.02
_DARK, _DARK_SHARE = 24, 0.9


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

    def changed(self, banded: bool = False) -> Bools:
        """Where they differ by more than resampling and compression explain, or if `banded`, a palette."""
        allowance = min(_LEAST_ALLOWANCE + spread((self.fine - self.smooth)[self.shared]), _MOST_ALLOWANCE)
        limit = allowance * (1 + _EXCUSED_BY_SLOPE * self.slope)
        return np.asarray(np.abs(self.smooth) > (limit.clip(_PALETTE_ERROR) if banded else limit))

    def only_noise(self, where: Bools, slack: float) -> bool:
        """Whether that part has detail to go by, and differs as noise does, which blurring mostly removes."""
        if not where.any() or (self.slope[where] > _DETAILED_SLOPE).mean() < _LEAST_DETAIL:
            return False
        smooth = spread(self.smooth[where])
        return smooth <= min(slack + spread(self.fine[where]) / 3, 0.85 * spread(self.slope[where]))

    def are_dark_frames(self, source: Bytes) -> bool:
        """Whether both are nearly all black, each with noise of its own. A time stamp is then no evidence."""
        dark = self.shared & (self.actual < _DARK)
        if dark.sum() < _DARK_SHARE * self.shared.sum():
            return False
        dark &= blurred(self.actual, 3.0) < _DARK
        old, new = source[dark] @ LUMA, self.actual[dark]
        return len(old) > 1 and min(old.std(), new.std()) > 0.5 and np.corrcoef(old, new)[0, 1] < 0.5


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
    detail, gaps = plain - blurred(plain, 1.0), actual - plain
    places = _sample(laid.shared, _SAMPLES)
    change, sharpening = _COARSE.fit(laid.source, gaps, detail, places)
    greys, fitted = plain.take(places), change.take(places)
    centred = greys - greys.mean()
    line = float(fitted.mean()) + float(centred @ fitted / (centred @ centred + 1)) * (plain - greys.mean())
    expected = plain + np.clip(change, line - _WIDEST_CURVE, line + _WIDEST_CURVE) + sharpening * detail
    fine, smooth = _errors(expected, actual, laid.shared)
    slope = blurred(steepness(blurred(expected, 0.8)), 2.0)
    found = Differences(expected, actual, fine, smooth, slope, laid.shared)
    if not (changed := found.changed()).any() or np.abs(smooth).max() > 2 * _WIDEST_CORRECTION:
        return found
    # Faint spots may be colours too rare for the sample, or the kink where a brighter copy turns white.
    places = np.concatenate([places, _sample(changed, _SAMPLES // 4)])
    change = _FINE.fit(laid.source, fine, detail, places)[0]
    expected = expected + change.clip(-_WIDEST_CORRECTION, _WIDEST_CORRECTION)
    return Differences(expected, actual, *_errors(expected, actual, laid.shared), slope, laid.shared)


def _sample(where: Bools, count: int) -> Ints:
    places = np.flatnonzero(where)
    if len(places) <= count:
        return places
    return np.asarray(places[(np.arange(count) * 0.618034 % 1 * len(places)).astype(int)])


def _errors(expected: Floats, actual: Floats, shared: Bools) -> tuple[Floats, Floats]:
    fine = (actual - expected) * shared
    return fine, blurred(fine, _SMOOTHING) * shared


class _Curves:
    """A curve for each channel, straight between the knots."""

    def __init__(self, knots: Sequence[int]) -> None:
        unit = np.eye(len(knots))
        self._hats = np.array([np.interp(np.arange(256), knots, row) for row in unit], np.float32).T
        bends = np.kron(np.eye(3, 4), np.diff(unit, 2, axis=0))[:, : 3 * len(knots) + 1]
        self._stiffness = 0.03 * bends.T @ bends + 0.003 * np.eye(bends.shape[1])

    def fit(self, source: Bytes, gaps: Floats, detail: Floats, places: Ints) -> tuple[Floats, float]:
        """The part of `gaps` that the source's colours explain, and the multiple of `detail` in the rest."""
        hats = self._hats.take(source.reshape(-1, 3)[places], axis=0).reshape(len(places), -1)
        design, wanted = np.column_stack([hats, detail.take(places)]).astype(float), gaps.take(places)
        errors = wanted - wanted.mean()
        for trusted in _TRUSTED_ERRORS:
            weighted = design.T / (1 + (errors / trusted) ** 2)
            weights = np.linalg.solve(weighted @ design + self._stiffness, weighted @ wanted)
            errors = wanted - design @ weights
        curves = (weights[:-1].reshape(3, -1) @ self._hats.T).astype(np.float32)
        red, green, blue = (curve.take(source[..., channel]) for channel, curve in enumerate(curves))
        return red + green + blue, float(weights[-1].clip(-1, 2))


_COARSE, _FINE = _Curves([0, 40, 80, 120, 160, 195, 225, 255]), _Curves([*range(0, 255, 8), 255])
