"""`pixels`: the segmentation forest on bags of semantic textons, times the image-level prior."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from lookalike.base.types import Array, Floats
from lookalike.files.saved import Contents, array_in, require
from lookalike.geometry.transforms import Size
from lookalike.segment.bags import CELL, Bags
from lookalike.segment.categories import Categoriser, bag_of
from lookalike.segment.context import Context, Reading
from lookalike.segment.forest import Forest
from lookalike.segment.rectangles import integral_of, leaves_in, restore_rectangles
from lookalike.segment.textons import REACH, in_vectors, pooled
from lookalike.segment.views import View, Window, glimpses, lab_window, samples

_SAMPLE_SIDE, _SAMPLES_A_SIDE = 384, 3
_LONGEST_GLIMPSE = 512  # As long as a training crop.
# The leaning towards resizing, in the logarithm of familiarity, from views of one specimen to photographs.
_DIVERSITIES, _LEANINGS = (0.3, 0.65), (0.0, 0.5)


@dataclass(frozen=True, eq=False)
class Layout(Context):
    name = "pixels"
    radius = 2

    bags: Bags
    forest: Forest
    categoriser: Categoriser
    exponent: float
    """Of the image-level prior."""
    class_weights: Floats
    """They undo a part of the class balancing."""

    @property
    def cell(self) -> int:
        return CELL

    @cached_property
    def _posteriors(self) -> Floats:
        return in_vectors(self.forest.posteriors)

    @cached_property
    def _reach(self) -> int:
        return int(np.abs(self.forest.tests[:, 1:]).max())

    def read(self, view: View) -> Reading:
        grid = view.grid(CELL)

        @lru_cache(1)  # A small image is counted once, for the prior and for the forest.
        def counted(cells: Window) -> tuple[Array, Array]:
            leaves = self.bags.leaves(lab := lab_window(view.pixels, cells.times(CELL).grown(REACH)))
            return leaves, integral_of(self.bags.cells(lab, leaves))

        prior = self.class_weights
        if self.exponent:
            small = max(view.size) <= _SAMPLE_SIDE
            bag = bag_of(self.bags.forest, counted(Window(0, 0, *grid))[0]) if small else self._bag(view)
            prior = prior * self.categoriser.presence(bag) ** self.exponent

        def posteriors(window: Window) -> Floats:
            around = window.grown(self._reach).clipped(grid)
            leaves = leaves_in(self.forest, counted(around)[1], *window.within(around))
            votes = prior * pooled(self._posteriors, leaves)[..., : len(prior)]
            return np.asarray(votes / np.maximum(votes.sum(axis=2, keepdims=True), 1e-30), np.float32)

        return posteriors

    def presence(self, view: View) -> Floats:
        """For each class, the probability that the image shows it."""
        return self.categoriser.presence(self._bag(view))

    def prefers(self, resized: View, kept: View) -> bool:
        """Compare the resized image with windows of its size from the one kept.

        Textures look wrong at another scale. Scenes barely do, so there the image is taken for one scene,
        unless it shows more than a training image does.
        """
        size = min(resized.size[0], _LONGEST_GLIMPSE), min(resized.size[1], _LONGEST_GLIMPSE)
        (whole, bags), (pieces, _) = (self._familiarity(view, size) for view in (resized, kept))
        leaning = float(np.interp(self.categoriser.diversity, _DIVERSITIES, _LEANINGS))
        return whole + leaning - self.categoriser.excess_variety(bags) > pieces

    def _familiarity(self, view: View, size: Size) -> tuple[float, Array]:
        """The logarithm of the best window's typicality times the forest's usual sureness; and their bags."""
        parts = list(glimpses(view, size, _SAMPLES_A_SIDE))
        bags = np.array([self._bag(part) for part in parts])
        sureness = [self.read(part)(Window(0, 0, *part.grid(CELL))).max(axis=2).mean() for part in parts]
        return float(np.log(max(map(self.categoriser.typicality, bags))) + np.log(sureness).mean()), bags

    def _bag(self, view: View) -> Floats:
        bags = []
        for pixels in samples(view.image, view.scale, _SAMPLE_SIDE, _SAMPLES_A_SIDE):
            lab = lab_window(pixels, Window(0, 0, pixels.shape[1], pixels.shape[0]).grown(REACH))
            bags.append(bag_of(self.bags.forest, self.bags.leaves(lab)))
        return np.asarray(np.mean(bags, axis=0))

    def summary(self) -> dict[str, Any]:
        return {"prior_exponent": self.exponent}

    def contents(self) -> Contents:
        return {
            "nodes": self.bags.nodes,
            "forest": self.forest.contents(),
            "categoriser": self.categoriser.contents(),
            "exponent": self.exponent,
            "class_weights": self.class_weights,
        }

    @classmethod
    def restore(cls, contents: Contents, textons: Forest) -> Self:
        classes, nodes = textons.posteriors.shape[1], array_in(contents, "nodes", "int32", None)
        require(((nodes >= 0) & (nodes < len(textons.children))).all(), "a bag counts no node")
        bags = Bags(textons, nodes)
        return cls(
            bags,
            restore_rectangles(contents["forest"], classes, bags.channels),
            Categoriser.restore(contents["categoriser"], textons),
            float(contents["exponent"]),
            array_in(contents, "class_weights", "float32", classes),
        )
