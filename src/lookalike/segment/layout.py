"""`pixels`: the segmentation forest on bags of semantic textons, times the image-level prior."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from PIL import Image

from lookalike.base.types import Array, Floats
from lookalike.files.saved import Contents, array_in, require
from lookalike.segment.bags import CELL, Bags
from lookalike.segment.categories import Categoriser, bag_of
from lookalike.segment.context import Context, Reading
from lookalike.segment.forest import Forest
from lookalike.segment.rectangles import integral_of, leaves_in, restore_rectangles
from lookalike.segment.textons import REACH, in_vectors, pooled
from lookalike.segment.views import View, Window, lab_window, samples

_SAMPLE_SIDE, _SAMPLES_A_SIDE, _JUDGED_A_SIDE = 384, 3, 2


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

    @property
    def sees_scenes(self) -> bool:
        return self.exponent > 0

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

    def familiarity(self, view: View) -> float:
        """Textons change little with scale, so how sure the forest is of its labels counts too."""
        windows = samples(view.image, view.scale, _SAMPLE_SIDE, _JUDGED_A_SIDE)
        parts = (View(Image.fromarray(pixels), 1.0) for pixels in windows)
        sureness = np.mean([self.read(part)(Window(0, 0, *part.grid(CELL))).max(2).mean() for part in parts])
        return float(sureness) * self.categoriser.typicality(self._bag(view))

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
