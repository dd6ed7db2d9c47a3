"""Which space ranks the results of which query.

Verdicts on a few searches say little about any other. Their coordinates draw the judged images together, and
so away from everything else, which would rob other queries of their best matches. So only a query that is
like a taught one is ranked with those coordinates, and the rest are ranked exactly as before.
"""

from dataclasses import dataclass, replace

import numpy as np

from lookalike.base.types import Array, Bools
from lookalike.files.saved import Contents
from lookalike.learn.feedback_map import FeedbackMap
from lookalike.learn.space import Space, straightened


@dataclass(frozen=True, eq=False)
class Ranking:
    """All that a collection has learned. `feedback` is built on top of the map of `general`."""

    general: Space
    feedback: FeedbackMap | None = None

    def space(self, taught: bool) -> Space:
        return Space(self.general.metric, self.feedback) if taught else self.general

    def is_taught(self, queries: Array) -> Bools:
        """For each query, whether the verdicts apply to it."""
        if self.feedback is None:
            return np.zeros(len(queries), bool)
        return self.feedback.recognises(straightened(queries, self.general.metric))

    def contents(self) -> Contents:
        """The feedback takes the place of the general map, which it contains."""
        return replace(self.general, map=self.feedback or self.general.map).contents()

    @classmethod
    def restore(cls, contents: Contents) -> "Ranking":
        space = Space.restore(contents)
        if isinstance(space.map, FeedbackMap):
            return cls(replace(space, map=space.map.earlier), space.map)
        return cls(space)
