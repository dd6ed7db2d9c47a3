"""Telling from the pixels which of two copies of one frame was made from the other.

Size and compression settings cannot tell: an enlargement is larger than its original, and a PNG made from a
JPEG is lossless. But JPEG rounds the cosine coefficients of each 8 × 8 block to multiples of a step, and that
leaves a trace. Redraw picture A on the blocks of the JPEG B, and look at its coefficients:

- If B was made from A, they lie within half a step of B's, and anywhere in that range.
- If A was made from B, they crowd around B's, since they started there.

Between lossless files, an enlargement is the one that resampling the other reproduces.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.fft import dctn

from lookalike.base.types import Array, Doubles
from lookalike.copies.comparison import SAME_PIXELS, Comparison
from lookalike.files.decoders import hushed, open_header
from lookalike.geometry.filtering import LUMA

_WINDOW_BLOCKS, _WINDOWS_A_SIDE = 10, 3  # Only this sample of a picture is measured.
_KERNELS = [Image.Resampling[name] for name in ("BILINEAR", "BICUBIC", "LANCZOS", "BOX", "NEAREST")]
_MOST_PIXELS = 110_000_000  # Both pictures are held at full size.
_FEWEST = 40  # Coefficients, for a statistic to count
_CROWDED = 0.16  # The mean distance from a multiple, in steps. It is 0.25 for evenly spread values.
_LOW = np.add.outer(range(8), range(8)) <= 2  # Resampling hardly changes these frequencies.
_LOW[0, 0] = False
_ARITHMETIC = 1.5  # Grey levels, by which encoders and decoders differ

_Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class _Stored:
    """A picture as its file stores it: not turned upright, and without its colour profile."""

    image: Image.Image
    steps: Doubles | None
    """A JPEG's 8 × 8 steps for brightness."""
    lossless: bool

    @property
    def area(self) -> int:
        return math.prod(self.image.size)


@dataclass(frozen=True)
class _Fit:
    """How well one picture, redrawn, gives another."""

    error: float
    """The root of the mean squared difference, in grey levels."""
    within_steps: bool = False
    """Whether rounding to the other's JPEG steps explains the difference."""
    crowded: bool = False
    """Whether the redrawn picture bears the trace of those steps."""
    strays: float = 1.0
    """The share of coefficients that would round to another multiple than the one stored."""


def traced(found: Comparison, first: Path, second: Path) -> Comparison:
    """The comparison, with `derived` set on the edits that lead from the original, if the pixels show it."""
    reframed = any(name.startswith(("cropped", "padded", "less cropped")) for name in found.forward.names)
    if not found.is_copy or reframed or found.forward.lossy or found.backward.lossy:
        return found
    if not ((one := _read(first)) and (two := _read(second))):
        return found
    if found.kind == SAME_PIXELS:
        original = _lossy_one(one, two)
    else:
        original = _original(one, two, any(name.startswith("recoloured") for name in found.forward.names))
    forward, backward = (
        replace(edits, derived=original is source)
        for edits, source in ((found.forward, one), (found.backward, two))
    )
    return Comparison(found.kind, forward, backward)


def _read(path: Path) -> _Stored | None:
    # Pillow may not read what the loader does, and then raises nearly any kind of error.
    with suppress(Exception), hushed(), path.open("rb") as file:
        start = file.read(16384)
        if math.prod((image := open_header(file)).size) > _MOST_PIXELS:
            return None
        tables = getattr(image, "quantization", None) if image.mode != "CMYK" else None
        lossy = image.format in ("JPEG", "MPO", "HEIF", "AVIF") or image.info.get("compression") == "jpeg"
        lossy |= image.format == "WEBP" and b"VP8L" not in start
        steps = np.reshape(tables[0], (8, 8)).astype(float) if tables else None
        if image.mode.startswith("I;16"):
            return _Stored(
                Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB"), None, True
            )
        return _Stored(image.convert("RGB"), steps, not lossy)
    return None


def _original(one: _Stored, two: _Stored, recoloured: bool) -> _Stored | None:
    if min(*one.image.size, *two.image.size) < 16:
        return None
    small, large = sorted((one, two), key=lambda each: each.area)
    up, down = _fit(small, large, recoloured), _fit(large, small, recoloured)
    if small.area == large.area and up.error < 0.01:
        return _lossy_one(one, two)
    if up.crowded != down.crowded:
        return large if up.crowded else small
    if small.area < large.area:
        # A reduction has lost detail, so it gives the large picture less well than that gives it.
        rounded = up.within_steps and down.error > (1 if down.within_steps else 0.5) * up.error
        redrawn = large.lossless and up.error < 0.75 * min(down.error, 1) and not down.within_steps
        return small if (rounded or redrawn or up.error <= 0.5 * down.error) and not up.crowded else None
    if up.within_steps != down.within_steps:
        return small if up.within_steps else large
    if up.within_steps and (first := _first_of_two_jpegs((small, down), (large, up))):
        return first
    # One of them may have passed through a coarse JPEG that is gone.
    earlier = [(_earlier_step(each), each) for each in (one, two)]
    (fine, better), (coarse, worse) = sorted(earlier, key=lambda pair: pair[0])
    return better if coarse > 1.3 * max(fine, _own_step(better), _own_step(worse)) else None


def _first_of_two_jpegs(*files: tuple[_Stored, _Fit]) -> _Stored | None:
    """The earlier of two JPEGs that lie within each other's steps. Each comes with the other's fit to it."""
    (fine, to_fine), (coarse, to_coarse) = sorted(files, key=lambda file: _own_step(file[0]))
    # Coarser rounding loses about this share of the finer multiples, unless they were made from its own.
    lost = 1 - _own_step(fine) / _own_step(coarse)
    if lost > 0.2:
        return coarse if to_fine.strays < 0.45 * lost else None
    fewer, more = sorted((to_fine.strays, to_coarse.strays))
    if fewer + 0.005 < 0.6 * more:
        return coarse if to_fine.strays == fewer else fine
    return None


def _lossy_one(one: _Stored, two: _Stored) -> _Stored | None:
    """Of two files with the same samples, the original: saving with loss would have changed them."""
    return None if one.lossless == two.lossless else two if one.lossless else one


def _fit(source: _Stored, target: _Stored, recoloured: bool) -> _Fit:
    """Redraw the source on the target's pixels, with the resampling that suits best."""
    size, turned = target.image.size, _turned_like(source.image, target.image)
    windows, resized = _windows(size), turned.size != size
    colours = _blocks([target.image.crop(window) for window in windows])
    wanted, usable = colours @ LUMA, _usable(colours)
    pieces = (_resamplings(turned, size, each) if resized else [turned.crop(each)] for each in windows)
    versions = [_blocks(version) for version in zip(*pieces, strict=True)]
    if recoloured:
        usable = np.intersect1d(usable, _usable(versions[0]))
    greys = [_toned(each @ LUMA, wanted, usable) if recoloured else each @ LUMA for each in versions]
    error = math.sqrt(min(np.square(each - wanted).mean() for each in greys))
    if (steps := target.steps) is None:
        return _Fit(error)
    stored = _coefficients(wanted[usable])
    busy = np.abs(stored) > np.maximum(steps / 2, _ARITHMETIC)  # Zeros are near zero whatever their history.
    if busy.sum() < _FEWEST:
        return _Fit(error)
    redrawn = np.array([_coefficients(each[usable].round()) for each in greys])
    distances = np.abs(redrawn - stored)
    beyond = (distances > steps / 2 + _ARITHMETIC).sum(axis=(1, 2, 3)).min()
    strays = (np.round(redrawn / steps) != np.round(stored / steps))[:, busy].mean(axis=1).min()
    telling = busy & (_LOW if resized else steps >= 3)  # Finer steps drown in the rounding of pixels.
    crowded = telling.sum() >= _FEWEST and (distances / steps)[:, telling].mean(axis=1).min() < _CROWDED
    # On the same blocks, a JPEG with steps as coarse lies close to the other whichever came first.
    crowded &= resized or source.steps is None or source.steps.mean() <= 0.7 * steps.mean()
    return _Fit(error, bool(beyond <= 0.005 * busy.sum()), bool(crowded), float(strays))


def _own_step(picture: _Stored) -> float:
    return 0.0 if picture.steps is None else float(picture.steps[_LOW].mean())


def _earlier_step(picture: _Stored) -> float:
    """The typical step at low frequencies of the coarsest JPEG that the picture has been, or 0."""
    image, coarsest = picture.image, 0.0
    candidates = np.arange(4, 100)
    # After mirroring or turning, that JPEG's blocks start at another corner.
    for left, top in {(x, y) for x in (0, image.width % 8) for y in (0, image.height % 8)}:
        windows = _windows((image.width - left, image.height - top))
        colours = _blocks([image.crop((a + left, b + top, c + left, d + top)) for a, b, c, d in windows])
        steps = []
        for values in _coefficients(colours[_usable(colours)] @ LUMA)[:, _LOW].T:
            ratios = np.abs(values) / candidates[:, None]
            counts = np.count_nonzero(ratios > 0.5, axis=1)
            distances = np.where(ratios > 0.5, np.abs(ratios - ratios.round()), 0).sum(axis=1)
            steps.append(candidates[(counts >= _FEWEST / 2) & (distances < 0.1 * counts)].max(initial=0))
        coarsest = max(coarsest, float(np.median(steps)))
    return coarsest


def _windows(size: tuple[int, int]) -> list[_Window]:
    """Evenly spread parts of a picture, each made of whole blocks."""

    def spans(length: int) -> list[tuple[int, int]]:
        blocks = length // 8
        count = min(_WINDOWS_A_SIDE, math.ceil(blocks / _WINDOW_BLOCKS))
        side = min(_WINDOW_BLOCKS, blocks // count)
        starts = [
            (2 * part + 1) * (blocks - count * side) // (2 * count) + part * side for part in range(count)
        ]
        return [(8 * start, 8 * (start + side)) for start in starts]

    return [(left, top, right, bottom) for left, right in spans(size[0]) for top, bottom in spans(size[1])]


def _resamplings(image: Image.Image, size: tuple[int, int], window: _Window) -> list[Image.Image]:
    """One window of the image as common programs would draw it at another size."""
    (left, top, right, bottom), (width, height) = window, image.size
    box = left * width / size[0], top * height / size[1], right * width / size[0], bottom * height / size[1]
    shape = right - left, bottom - top
    versions = [image.resize(shape, kernel, box) for kernel in _KERNELS]
    # OpenCV and PyTorch do not smooth first, and their cubic lies halfway between Pillow's two.
    linear, sharp = (image.transform(shape, Image.Transform.EXTENT, box, each) for each in _KERNELS[:2])
    return [*versions, linear, Image.blend(versions[1], sharp, 0.5)]


def _turned_like(image: Image.Image, model: Image.Image) -> Image.Image:
    """The image, mirrored or turned by quarters so as to lie on the model."""
    mine, theirs = (each.resize((32, 32), Image.Resampling.BOX).convert("L") for each in (image, model))

    def unlikeness(turn: Image.Transpose | None) -> float:
        return float(np.std(np.asarray(mine if turn is None else mine.transpose(turn), float) - theirs))

    turn = min([None, *Image.Transpose], key=unlikeness)
    return image if turn is None else image.transpose(turn)


def _blocks(pieces: Iterable[Image.Image]) -> Doubles:
    """Blocks × 8 × 8 × RGB."""
    grids = (np.asarray(piece).reshape(piece.height // 8, 8, piece.width // 8, 8, 3) for piece in pieces)
    return np.concatenate([grid.swapaxes(1, 2).reshape(-1, 8, 8, 3) for grid in grids], dtype=float)


def _usable(colours: Doubles) -> Array:
    """Each distinct block, unless a decoder may have cut it off at black or white and so changed it."""
    _, distinct = np.unique(colours.reshape(len(colours), -1) @ np.sqrt(np.arange(2, 194)), return_index=True)
    return distinct[((colours[distinct] > 0) & (colours[distinct] < 255)).all(axis=(1, 2, 3))]


def _coefficients(greys: Doubles) -> Doubles:
    """Without the blocks' means, in which the rounding of all 64 pixels can add up."""
    return np.asarray(dctn(greys - greys.mean(axis=(1, 2), keepdims=True), axes=(1, 2), norm="ortho"))


def _toned(greys: Doubles, wanted: Doubles, blocks: Array) -> Doubles:
    """The grey levels after the tone curve that brings these blocks nearest to the wanted ones."""
    powers = (greys[..., None] / 255) ** np.arange(4)
    return np.asarray(
        powers @ np.linalg.lstsq(powers[blocks].reshape(-1, 4), wanted[blocks].ravel(), None)[0]
    )
