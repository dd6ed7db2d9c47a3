"""`dinov2`: a small network on DINOv2's patch vectors, which classifies each quarter of a patch."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from lookalike.base.types import Array, Bytes, Floats
from lookalike.features.dinov2 import PATCH, Dinov2
from lookalike.files.saved import Contents, array_in, require
from lookalike.geometry.directions import unit
from lookalike.geometry.transforms import Size, scaled_size
from lookalike.segment.context import Context, Reading
from lookalike.segment.edges import box_mean
from lookalike.segment.forest import Forest
from lookalike.segment.interpolation import centres, interpolated, taps
from lookalike.segment.views import View, Window, glimpses, resampled, windows_of
from lookalike.segment.work import worked_through

VECTOR = 384
DIMENSIONS = 2 * VECTOR
PARTS = 2
"""Along each side of a patch."""

_LONGEST_WHOLE, _LONGEST_PIECE, _OVERLAP = 48, 38, 6  # In patches.
_SURROUNDINGS = 7
_LONGEST_GLIMPSE, _GLIMPSES_A_SIDE = 32, 2
# A close call keeps the scale, above all where the sizes differ little and keeping it costs little.
_FACTORS, _BARS = (2, 4), (1.1, 1.03)


def patch_grid(size: Size, zoom: float) -> Size:
    return scaled_size(size, zoom / PATCH)


def patch_windows(grid: Size) -> list[Window]:
    """What the network sees at a time. Windows overlap, since a patch at the rim of one lacks context."""

    def overlapping(length: int) -> list[tuple[int, int]]:
        count = (
            1 if length <= _LONGEST_WHOLE else math.ceil((length - _OVERLAP) / (_LONGEST_PIECE - _OVERLAP))
        )
        starts = [number * (length - _OVERLAP) // count for number in range(count + 1)]
        return [(start, following + _OVERLAP) for start, following in pairwise(starts)]

    return windows_of(overlapping(grid[0]), overlapping(grid[1]))


def patch_vectors(network: Dinov2, image: Image.Image, grid: Size, window: Window) -> Floats:
    """Rows × columns × `DIMENSIONS`: each patch's own vector, and the mean of those around it."""
    vectors = _vectors(network, resampled(image, (grid[0] * PATCH, grid[1] * PATCH), window.times(PATCH)))
    return np.dstack([vectors, box_mean(vectors, _SURROUNDINGS // 2)])


def _vectors(network: Dinov2, pixels: Bytes) -> Floats:
    return unit(network.patches(pixels, (pixels.shape[1], pixels.shape[0])))


class Head(NamedTuple):
    """A linear classifier for the whole patch, plus a hidden layer for each of its parts."""

    linear: Floats
    biases: Floats
    hidden: Floats
    hidden_biases: Floats
    outputs: Floats

    def activations(self, vectors: Floats) -> Floats:
        return np.asarray(np.maximum(vectors @ self.hidden + self.hidden_biases, 0))

    def probabilities(self, vectors: Floats, activations: Floats) -> Floats:
        """Vectors × parts × classes."""
        odds = (activations @ self.outputs).reshape(len(vectors), PARTS**2, -1)
        odds += (vectors @ self.linear + self.biases)[:, None]
        shares = np.exp(odds - odds.max(axis=2, keepdims=True))
        return np.asarray(shares / shares.sum(axis=2, keepdims=True))


@dataclass(frozen=True, eq=False)
class Patches(Context):
    name = "dinov2"
    radius = 2

    head: Head
    zoom: float
    """The network's pixels for each of a view's."""
    examples: Array
    """A sample of the training vectors."""
    network: Dinov2 = field(default_factory=Dinov2)

    @property
    def cell(self) -> int:
        return max(1, round(PATCH / self.zoom / 4))

    def read(self, view: View) -> Reading:
        grid = patch_grid(view.image.size, view.scale * self.zoom)
        windows, classes = patch_windows(grid), len(self.head.biases)

        def classify(window: Window) -> Floats:
            vectors, (columns, rows) = patch_vectors(self.network, view.image, grid, window), window.size
            vectors = vectors.reshape(-1, DIMENSIONS)
            parts = self.head.probabilities(vectors, self.head.activations(vectors))
            parts = (
                parts.reshape(rows, columns, PARTS, PARTS, -1)
                .swapaxes(1, 2)
                .reshape(rows * PARTS, -1, classes)
            )
            return np.asarray(
                parts * _fading(rows * PARTS)[:, None, None] * _fading(columns * PARTS)[:, None]
            )

        # Half precision, since a scan with many classes has hundreds of millions of these.
        sums = np.zeros((grid[1] * PARTS, grid[0] * PARTS, classes), np.float16)
        self.network.prepare()
        for window, parts in zip(windows, worked_through("Describing tiles", classify, windows), strict=True):
            sums[window.times(PARTS).slices] += parts
        ratios = np.divide(sums.shape[1::-1], view.size) * self.cell

        def probabilities(window: Window) -> Floats:
            across = taps(centres(window.left, window.right, ratios[0]), 0, sums.shape[1])
            down = taps(centres(window.top, window.bottom, ratios[1]), 0, len(sums))
            (left, right), (top, bottom) = ((pairs[0, 0], pairs[-1, 1] + 1) for pairs, _ in (across, down))
            near = sums[top:bottom, left:right].astype(np.float32)
            near /= near.sum(axis=2, keepdims=True)
            return interpolated(near, (across[0] - left, across[1]), (down[0] - top, down[1]))

        return probabilities

    def prefers(self, resized: View, kept: View) -> bool:
        """A patch's vector depends on its surroundings, so windows have the training images' size."""
        longest = max(round(_LONGEST_GLIMPSE * PATCH / self.zoom), 1)
        size = min(resized.size[0], longest), min(resized.size[1], longest)
        bar = float(np.interp(max(kept.scale / resized.scale, resized.scale / kept.scale), _FACTORS, _BARS))
        return self._familiarity(resized, size) > bar * self._familiarity(kept, size)

    def _familiarity(self, view: View, size: Size) -> float:
        """The mean cosine between a patch and the most similar training vector."""
        self.network.prepare()
        parts = list(glimpses(view, size, _GLIMPSES_A_SIDE))
        columns, rows = patch_grid(parts[0].size, self.zoom)
        seen = columns * PATCH, rows * PATCH
        windows = (resampled(part.image, seen, Window(0, 0, *seen)) for part in parts)
        vectors = np.vstack([_vectors(self.network, pixels).reshape(-1, VECTOR) for pixels in windows])
        return float((vectors @ self.examples.T.astype(np.float32)).max(axis=1).mean())

    def summary(self) -> dict[str, Any]:
        return {}

    def contents(self) -> Contents:
        return {
            "network": self.network.key,
            "zoom": self.zoom,
            "examples": self.examples,
            **self.head._asdict(),
        }

    @classmethod
    def restore(cls, contents: Contents, textons: Forest) -> Self:
        require(contents["network"] == Dinov2().key, "another version of its features trained it")
        classes, units = textons.posteriors.shape[1], len(contents["hidden_biases"])
        shapes = (DIMENSIONS, classes), (classes,), (DIMENSIONS, units), (units,), (units, PARTS**2 * classes)
        head = Head(
            *(
                array_in(contents, name, "float32", *shape)
                for name, shape in zip(Head._fields, shapes, strict=True)
            )
        )
        require(0.1 <= (zoom := float(contents["zoom"])) <= PATCH, "its zoom is out of range")
        return cls(head, zoom, array_in(contents, "examples", "float16", None, VECTOR))


def _fading(length: int) -> Floats:
    """Weights that fall towards both ends of a window."""
    steps = np.arange(length, dtype=np.float32) + 0.5
    return np.asarray(np.minimum(np.minimum(steps, length - steps), PARTS * _OVERLAP))
