"""Telling a change of tone, which makes a copy, from other colours, which mean something else.

An editor's sliders treat all pixels alike and keep hues about where they were. A chart whose lines have
swapped colours, or the same shirt in blue, fits no setting of them. Drawings and objects on plain ground are
judged more strictly than scenes, since their few colours are all that they say.

A tint is what is left of a colour without its grey: a complex number whose angle is the hue.
"""

import math

import numpy as np
from PIL import Image

from lookalike.base.types import Array, Bools, Bytes, Floats
from lookalike.copies.differences import Differences, hat_functions, robust_fit, sample_of
from lookalike.copies.overlay import Overlay
from lookalike.copies.regions import grown, local_maximum, shrunk
from lookalike.geometry.filtering import LUMA, blurred

_BLUENESS, _REDNESS = 0.564 * (np.array([0, 0, 1]) - LUMA), 0.713 * (np.array([1, 0, 0]) - LUMA)  # As in JPEG
_TINT = (_BLUENESS + 1j * _REDNESS).astype(np.complex64)
_TONE, _CAST = hat_functions([0, 50, 100, 150, 185, 220, 255]), hat_functions([0, 85, 170, 255])
_PREFER_NO_CAST = np.diag([0.0, *[10] * _CAST.shape[1]]) + 1e-3 * np.eye(1 + _CAST.shape[1])
_SAMPLES = 500

_SAME_COLOUR, _LEAST_GROUND, _DARK = 10, 0.35, 60
_MOST_TURN, _MOST_TURN_ON_GROUND = math.radians(30), math.radians(12)
_MOST_CAST, _MOST_CAST_ON_GROUND = 40.0, 8.0
_SEPIA_HUES = math.radians(115), math.radians(175)
_MOST_SHIFT_ON_GROUND = 70  # Grey levels
_LEAST_ALLOWANCE, _MOST_ALLOWANCE, _EXCUSED_BY_TINT, _EXCUSED_BY_NOISE = 3.0, 7.0, 0.3, 1.5
_FEWEST_STRAYS = 4
_GREY_TINT, _CLEAR_TINT, _MOST_RICHER = 3, 10, 1.5

_FLAT, _FEWEST_OF_A_COLOUR, _MOST_COLOURS = 8, 12, 10
_LEAST_FLAT, _LEAST_FILLED = 0.1, 0.5  # Shares of the subject. Narrow bars have few flat pixels.
_FEW_COLOURS, _FILL_TOLERANCE = 3, 16


def colours_agree(laid: Overlay, found: Differences) -> bool:
    """Whether one change of tone, saturation and white balance turns either picture into the other."""
    source, copy = _halved(laid.source), _halved(laid.copy)
    where = shrunk(laid.shared[::2, ::2], 1)
    if not where.any():
        return True
    noise = np.sqrt(blurred(np.square(found.fine[::2, ::2]), 3.0))
    return _explains(source, copy, where, noise) or _explains(copy, source, where, noise)


def _halved(pixels: Bytes) -> Bytes:
    """Most files hold colour at half the resolution of brightness."""
    return np.asarray(Image.fromarray(pixels).reduce(2))


def _explains(old: Bytes, new: Bytes, where: Bools, noise: Floats) -> bool:
    everywhere = sample_of(where, _SAMPLES)
    ground = np.median(old.reshape(-1, 3)[everywhere], axis=0).astype(np.int16)
    subject = where & (_largest(np.abs(old - ground)) > _SAME_COLOUR)
    on_subject = sample_of(subject, _SAMPLES)
    places = np.concatenate([everywhere, on_subject])
    on_ground = subject.any() and subject.sum() < (1 - _LEAST_GROUND) * where.sum()
    new_ground = np.median(new[where & ~subject], axis=0) if on_ground else None
    if (fills := _fills(old, new, where, subject)) is not None and not _fills_agree(*fills):
        return False
    same_ground = new_ground is not None and np.abs(new_ground - ground).max() < _SAME_COLOUR
    if same_ground and _is_repainted(*(pixels.reshape(-1, 3)[on_subject] for pixels in (old, new))):
        return False
    # White balance leaves black as it is, so only a light ground shows that there was none.
    ground_cast = None if new_ground is None or ground.max() < _DARK else abs((new_ground - ground) @ _TINT)
    expected, actual = _smoothed(_expected_tints(old, new, places, ground_cast)), _smoothed(new @ _TINT)
    error, strength = np.abs(actual - expected), np.maximum(np.abs(expected), np.abs(actual))
    usual = min(_LEAST_ALLOWANCE + 4 * float(np.median(error.take(everywhere))), _MOST_ALLOWANCE)
    # A change of colour leaves errors in the grey too, which must not excuse it.
    noise = noise.clip(max=1 + 3 * np.median(noise.take(places[-_SAMPLES:])))
    allowance = usual + _EXCUSED_BY_TINT * local_maximum(strength, 2)
    return bool((where & (error > allowance + _EXCUSED_BY_NOISE * noise)).sum() < _FEWEST_STRAYS)


def _is_repainted(old: Bytes, new: Bytes) -> bool:
    """Whether an object, on a ground that has not changed, has another paint."""
    before, after = (float(np.mean(colours @ LUMA)) for colours in (old, new))
    if abs(after - before) > _MOST_SHIFT_ON_GROUND:
        return True
    was, now = _paint(old), _paint(new)
    if was is None or now is None:
        return False
    if min(abs(was), abs(now)) > _CLEAR_TINT and abs(np.angle(now / was)) > _MOST_TURN_ON_GROUND:
        return True
    # One slider changes brightness and another saturation. A paint that differs in both is another paint.
    paler, richer = sorted([(abs(was) + 2) / (before + 10), (abs(now) + 2) / (after + 10)])
    return abs(after - before) > _SAME_COLOUR and richer > _MOST_RICHER * paler


def _paint(colours: Bytes) -> complex | None:
    """The mean tint of an object that is grey, or of one hue nearly all over."""
    tints = colours @ _TINT
    strengths, mean = np.abs(tints), complex(tints.mean())
    one_hue = abs(mean) > 0.95 * strengths.mean() and np.quantile(strengths, 0.2) > strengths.mean() / 2
    return mean if one_hue or strengths.mean() < _GREY_TINT else None


def _largest(channels: Array) -> Array:
    return np.asarray(np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2]))


def _smoothed(tints: Array) -> Array:
    return np.asarray(blurred(tints.real, 1.5) + 1j * blurred(tints.imag, 1.5))


def _expected_tints(old: Bytes, new: Bytes, places: Array, ground_cast: float | None) -> Array:
    """The new picture's tints, as near as the sliders can bring the old one's.

    `ground_cast` is how far the tint of a plain ground has moved, if there is such a ground.
    """
    before, after = old.reshape(-1, 3)[places], new.reshape(-1, 3)[places]
    # One curve serves all three channels. It shifts hues where a channel reaches white before the others.
    lift = robust_fit(np.tensordot(_TONE[before], LUMA, (1, 0)), after @ LUMA - before @ LUMA)
    toned = (np.arange(256) + _TONE @ lift).astype(np.float32).take(old)
    tints, greys = toned @ _TINT, (toned @ LUMA).clip(0, 255).astype(np.uint8)
    own, wanted, levels = tints.take(places), after @ _TINT, _CAST[greys.take(places)]
    factor = 1 + robust_fit(np.column_stack([own, levels]), wanted - own, _PREFER_NO_CAST)[0]
    most_turn = _MOST_TURN if ground_cast is None else _MOST_TURN_ON_GROUND
    hue = np.exp(1j * np.clip(np.angle(factor), -most_turn, most_turn))
    factor = hue * max((factor / hue).real, 0)
    casts = robust_fit(levels, wanted - factor * own)
    most = np.full(len(casts), _MOST_CAST if ground_cast is None else _MOST_CAST_ON_GROUND + ground_cast)
    if abs(factor) < 0.2:  # All colour is gone, and the grey may have been toned.
        most[(np.angle(casts) > _SEPIA_HUES[0]) & (np.angle(casts) < _SEPIA_HUES[1])] = _MOST_CAST
    casts *= np.minimum(1, most / np.abs(casts).clip(1e-6))
    return np.asarray(complex(factor) * tints + (_CAST @ casts).astype(np.complex64).take(greys))


def _fills(old: Bytes, new: Bytes, where: Bools, subject: Bools) -> tuple[Array, Array] | None:
    """The flat colours of a drawing, the commonest first, and what the other picture has there."""
    steps = np.maximum(
        *(np.abs(np.roll(old, 1, axis) - np.roll(old, -1, axis).astype(np.int16)) for axis in (0, 1))
    )
    flat = where & ~grown(_largest(steps) > _FLAT, 1)
    if (flat & subject).sum() <= _LEAST_FLAT * subject.sum():
        return None
    every_bin = (old >> 3).astype(np.int32) @ np.array([1 << 10, 1 << 5, 1], np.int32)
    bins = every_bin[flat]
    counts = np.bincount(bins)
    common = np.argsort(-counts)[:_MOST_COLOURS]
    common = common[counts[common] >= max(_FEWEST_OF_A_COLOUR, 0.002 * len(bins))]
    if not len(common) or np.isin(bins[subject[flat]], common).mean() < 0.9:
        return None
    if np.isin(every_bin[subject], common).mean() < _LEAST_FILLED:
        return None
    before, after = (
        np.array([np.median(colours[bins == each], axis=0) for each in common])
        for colours in (old[flat], new[flat])
    )
    return before, after


def _fills_agree(old: Array, new: Array) -> bool:
    """Whether a drawing has kept its colours, or is the grey of them, but for brightness and contrast."""
    alike = _largest(np.abs(old[:, None] - old)) <= 2 * _FILL_TOLERANCE
    distinct = (~np.tril(alike, -1).any(axis=1)).sum()
    same_ground = np.abs(old[0] - new[0]).max() < _SAME_COLOUR
    for start in (old, np.repeat((old @ LUMA)[:, None], 3, axis=1)):
        if np.abs(new - start).max() <= _FILL_TOLERANCE:
            return True
        unclipped = (new > 3) & (new < 252)
        # With very few colours, some brightness turns any one of them into any lighter one.
        if unclipped.any() and not (same_ground and distinct <= _FEW_COLOURS):
            line = np.column_stack([start[unclipped] / 255, np.ones(unclipped.sum())])
            gain, offset = robust_fit(line, (new - start)[unclipped])
            if np.abs((start + gain * start / 255 + offset).clip(0, 255) - new).max() <= _FILL_TOLERANCE:
                return True
    return False
