"""Bags of semantic textons for each cell of an image: what the segmentation forest sums over rectangles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lookalike.base.types import Array, Bytes, Floats
from lookalike.segment.forest import Forest
from lookalike.segment.rectangles import FULL
from lookalike.segment.textons import REACH, leaves_of, pooled
from lookalike.segment.views import cell_means

CELL = 4
STEP = 2
"""Bags count every second pixel each way."""

_DIRECTIONS = (1, 0), (0, 1), (1, 1), (1, -1)
_LAB_SLOPES, _LAB_OFFSETS = np.array([0.25, 0.6, 0.6], np.float32), np.array([0, -44, -48], np.float32)
APPEARANCE_CHANNELS = 3 + len(_DIRECTIONS)


@dataclass(frozen=True, eq=False)
class Bags:
    """A cell's channels are its region prior, its counts of some nodes, its colour, and its contrast."""

    forest: Forest
    nodes: Array

    @property
    def channels(self) -> int:
        return int(self.forest.posteriors.shape[1]) + len(self.nodes) + APPEARANCE_CHANNELS

    @cached_property
    def _table(self) -> Floats:
        below = np.zeros((len(self.forest.children), len(self.nodes)), np.float32)
        below[self.nodes, np.arange(len(self.nodes))] = len(self.forest.roots)  # Only one tree has the node.
        for nodes in self.forest.levels:
            for side in (0, 1):
                below[self.forest.children[nodes] + side] += below[nodes]
        return np.asarray(FULL * np.hstack([self.forest.posteriors, below]))

    def leaves(self, lab: Bytes) -> Array:
        return leaves_of(self.forest, lab, STEP)

    def cells(self, lab: Bytes, leaves: Array) -> Bytes:
        """Rows × columns × channels, for Lab pixels that cover whole cells and a border of `REACH`."""
        inner = lab[REACH:-REACH, REACH:-REACH]
        (height, width), light, contrasts = inner.shape[:2], lab[..., 0].astype(np.int16), []
        for x, y in _DIRECTIONS:
            steps = light[REACH + y :, REACH + x :][:height, :width] - light[REACH:-REACH, REACH:-REACH]
            contrasts.append(cell_means(np.minimum(4 * np.abs(steps), 255).astype(np.uint8), CELL))
        parts = [
            pooled(self._table, leaves, CELL // STEP),
            cell_means(inner, CELL) * _LAB_SLOPES + _LAB_OFFSETS,
            np.sqrt(np.dstack(contrasts), dtype=np.float32) * 4,
        ]
        return np.asarray(np.rint(np.dstack(parts)).clip(0, FULL), np.uint8)
