"""The codebook of appearance, where each of its words occurred on objects, and the votes that follow."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lookalike.base.types import Array, Floats, Ints
from lookalike.detect.descriptors import Patches
from lookalike.detect.voting import cast_votes
from lookalike.files.saved import Contents, array_in, require
from lookalike.search import ExactIndex

_MATCHES = 3
_SOFTNESS = 0.1  # In squared distance between unit vectors
_STRANGER = 1.1  # A patch this far from every word is as likely to be none of them.
_FAINTEST = 0.1


class Matches(NamedTuple):
    """For each patch, its nearest words, and p(word | patch). What is missing from 1 is left to no word."""

    words: Ints
    shares: Floats


class Codebook:
    def __init__(self, words: Floats) -> None:
        self.words = words
        self._index = ExactIndex().add(words)

    def match(self, vectors: Floats) -> Matches:
        if not len(vectors):
            return Matches(np.empty((0, 1), np.int64), np.empty((0, 1), np.float32))
        found = self._index.search(vectors, _MATCHES)
        odds = np.exp((_STRANGER - np.square(found.distances, dtype=np.float32)) / _SOFTNESS)
        shares = odds / (odds.sum(axis=1, keepdims=True) + 1)
        shares[shares < _FAINTEST] = 0
        return Matches(np.ascontiguousarray(found.ids), shares)


class Votes(NamedTuple):
    places: Floats
    """The centre's x and y, the logarithm of the size, and that of width over height."""
    weights: Floats
    sources: Array
    """The patch that cast each vote, and the occurrence that it followed."""


@dataclass(frozen=True)
class Occurrences:
    """Where the words were seen on one kind of object. Word w owns rows starts[w] to starts[w + 1]."""

    starts: Ints
    places: Floats
    """Like a vote's, for a patch of scale 1 at the origin."""
    weights: Floats
    """p(object | word) × p(place | word, object)."""
    examples: Ints

    def vote(self, patches: Patches, matches: Matches) -> Votes:
        count = int(np.diff(self.starts)[matches.words[matches.shares > 0]].sum())
        votes = Votes(
            np.empty((count, 4), np.float32), np.empty(count, np.float32), np.empty((count, 2), np.int32)
        )
        cast_votes(patches.points, patches.scales, *matches, self.starts, self.places, self.weights, *votes)
        return votes

    def contents(self) -> Contents:
        return dict(vars(self))

    @classmethod
    def restore(cls, contents: Contents, words: int, examples: int) -> Self:
        starts = array_in(contents, "starts", "int64", words + 1)
        require(starts[0] == 0 and (starts[1:] >= starts[:-1]).all(), "its occurrences are out of order")
        places = array_in(contents, "places", "float32", starts[-1], 4)
        weights = array_in(contents, "weights", "float32", starts[-1])
        owners = array_in(contents, "examples", "int64", starts[-1])
        require(((owners >= 0) & (owners < examples)).all(), "an occurrence belongs to no example")
        require((weights >= 0).all(), "an occurrence has a negative weight")
        return cls(starts, places, weights, owners)
