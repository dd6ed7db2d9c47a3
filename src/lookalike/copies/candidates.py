"""Pairs worth a look, from two indexes: one of whole thumbnails, and one of keypoints.

Both hold vectors that mirroring and quarter turns leave as they are. Each image proposes a bounded number of
others, so the number of pairs is linear however alike the images are.
"""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dctn

from lookalike.base.progress import task
from lookalike.base.threads import spans
from lookalike.base.types import Bytes, Floats, Ints
from lookalike.copies.sketch import Sketch
from lookalike.features.keypoints import mirrored_descriptors
from lookalike.search import Index

_BATCH = 512
_FREQUENCIES = 8
_BY_THUMBNAIL, _BY_KEYPOINTS, _NEAR_KEYPOINTS = 4, 6, 10
_FARTHEST_THUMBNAIL, _FARTHEST_TINY = 0.25, 0.08
_FARTHEST_KEYPOINT = 130.0
_LEAST_VOTES = 3
_RECALL = 0.9  # A copy is far nearer than the rest, and so is found more often than this.


def candidate_pairs(sketches: Sequence[Sketch], queries: Ints, known: Ints) -> Ints:
    """Distinct pairs, n × 2, of a row in `queries` and another in `known`. The smaller comes first."""
    if not len(queries) or not len(known):
        return np.empty((0, 2), np.int64)
    whole, local = Index(recall=_RECALL), Index(recall=_RECALL)
    for start, stop in spans(len(known), 16 * _BATCH):
        batch = [sketches[row] for row in known[start:stop]]
        whole.add(_signatures(batch))
        local.add(_descriptors(batch))
    owners = np.repeat(known, [len(sketches[row].points) for row in known])
    pairs = []
    with task("Looking for candidates", len(queries)) as advance:
        for start, stop in spans(len(queries), _BATCH):
            rows = queries[start:stop]
            batch = [sketches[row] for row in rows]
            found = whole.search(_signatures(batch), _BY_THUMBNAIL + 1)
            reach = np.where([sketch.tiny for sketch in batch], _FARTHEST_TINY, _FARTHEST_THUMBNAIL)
            at, rank = np.nonzero(found.distances <= reach[:, None])
            pairs.append(np.column_stack([rows[at], known[found.ids[at, rank]]]))
            askers = np.repeat(rows, [len(sketch.points) for sketch in batch])
            if len(askers) and len(owners):
                found = local.search(_descriptors(batch), _NEAR_KEYPOINTS)
                pairs.append(_most_voted(askers, owners[found.ids], found.distances))
            advance(len(rows))
    ends = np.sort(np.concatenate(pairs), axis=1)
    return np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0)


def _signatures(sketches: list[Sketch]) -> Floats:
    """Sizes of a thumbnail's low frequencies. Mirroring changes their signs, and turning swaps them."""
    thumbnails = np.array([sketch.thumbnail for sketch in sketches], np.float32)
    waves = np.abs(dctn(thumbnails, axes=(1, 2), norm="ortho")[:, :_FREQUENCIES, :_FREQUENCIES])
    brightness, waves[:, 0, 0] = waves[:, 0, 0] / 4096, 0
    swapped = waves.swapaxes(1, 2)
    rows = np.where(np.tri(_FREQUENCIES, dtype=bool), waves + swapped, np.abs(waves - swapped))
    rows = rows.reshape(len(sketches), -1)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1)
    # This only breaks ties, so that a flat image finds those that have its very pixels.
    rows[:, 0] = 0.01 * brightness + 0.001 * np.log([sketch.size for sketch in sketches]).sum(axis=1)
    return np.asarray(rows)


def _descriptors(sketches: list[Sketch]) -> Bytes:
    """Each descriptor or its mirror image, whichever leans to one chosen side."""
    rows = np.concatenate([sketch.descriptors for sketch in sketches])
    mirrored, half = mirrored_descriptors(rows), rows.shape[1] // 2
    leans = rows[:, :half].sum(axis=1, dtype=np.int32) >= mirrored[:, :half].sum(axis=1, dtype=np.int32)
    return np.where(leans[:, None], rows, mirrored)


def _most_voted(askers: Ints, found: Ints, distances: Floats) -> Ints:
    """Each keypoint votes once for an image, and the more strongly the nearer its match there is."""
    first_of_image = ~np.tril(found[:, :, None] == found[:, None, :], -1).any(axis=2)
    at, rank = np.nonzero(first_of_image & (found != askers[:, None]) & (distances < _FARTHEST_KEYPOINT))
    keys, pair, votes = np.unique(askers[at] << 32 | found[at, rank], return_inverse=True, return_counts=True)
    scores = np.bincount(pair, (_FARTHEST_KEYPOINT - distances[at, rank]) ** 2)[votes >= _LEAST_VOTES]
    keys = keys[votes >= _LEAST_VOTES]
    keys = keys[np.lexsort((-scores, keys >> 32))]
    keys = keys[np.arange(len(keys)) - np.searchsorted(keys >> 32, keys >> 32) < _BY_KEYPOINTS]
    return np.column_stack(np.divmod(keys, 1 << 32))
