"""Fitting hypotheses to all the edges that they predict, and judging them by what the image confirms.

Most hypotheses are wrong, so all get a cheap look and only the best a closer one. At first a hypothesis
borrows the visible edges of its view; the last few have theirs worked out exactly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookalike.base.types import Array, Doubles, Ints
from lookalike.geometry.pose_fitting import Poses, fit_poses
from lookalike.geometry.poses import Pose
from lookalike.shapes.indexing.hypotheses import Hypotheses
from lookalike.shapes.indexing.matching import Matches, match, segment_table
from lookalike.shapes.indexing.views import Views
from lookalike.shapes.indexing.wireframes import Wireframe


class _Stage(NamedTuple):
    samples: int
    reaches: tuple[float, ...]  # In tolerances: one for each fit, and then one for judging.
    survivors: int


_ROUGH = (_Stage(40, (4, 2.5), 250), _Stage(80, (4, 2.5, 1.5), 24))
_EXACT = (_Stage(160, (3, 2, 1.5, 1), 8), _Stage(320, (1.5, 1, 1), 8))

_TOLERANCE = 1.5, 0.012  # An edge may be off by these pixels, plus this share of the object's radius.
_MISS_COST = 0.5  # What a pixel of edge that the image lacks takes from the evidence; one that it has adds 1.
_FULL_LINE = 20.0  # Pixels. A shorter edge counts as less than one line.
_FREE_LINES = 3  # A pose can be fitted to any three lines.
_LINES_TO_CONVINCE = 1.5
_FOCAL_TRUST, _FIXED = 8.0, 1e12


class Verdicts(NamedTuple):
    owners: Ints
    poses: Poses
    scores: Doubles
    evidence: Doubles  # Pixels of edge explained, less those predicted in vain. It decides between rivals.
    shares: Doubles  # Hypotheses × segments: how much of each segment is explained.


def verify(
    hypotheses: Hypotheses,
    views: Views,
    wireframes: Sequence[Wireframe],
    segments: Array,
    focal: float,
    fixed: bool,
) -> Verdicts:
    """The best few hypotheses, fitted and scored. Unless `fixed`, the focal length is fitted too."""
    table, stops = segment_table(segments), np.cumsum(views.counts)
    rows, poses = hypotheses
    for stage in (*_ROUGH, *_EXACT):
        if stage in _ROUGH:
            pieces, spans = views.pieces, np.column_stack([stops[rows] - views.counts[rows], stops[rows]])
        else:
            pieces, spans = _exact_pieces([wireframes[owner] for owner in views.owners[rows]], poses)
        trust = _FIXED if fixed or stage is _ROUGH[0] else _FOCAL_TRUST
        for number, factor in enumerate(stage.reaches, 1):
            reach = factor * (_TOLERANCE[0] + _TOLERANCE[1] * poses.focals / poses.translations[:, 2])
            found = match(poses, pieces, spans, table, reach, stage.samples)
            closeness = np.maximum(1 - (found.distances / reach[:, None]) ** 2, 0)
            if number < len(stage.reaches):  # Tukey's weights, with all the samples worth 100 points.
                lines = table[:, :3][found.segments] * (closeness * 10 / stage.samples**0.5)[..., None]
                poses = fit_poses(poses, found.points, lines, focal, trust, steps=1)
        scores, evidence, shares = _judge(found, closeness, 2 * table[:, 5])
        best = _distinct(views.owners[rows], poses, np.argsort(-evidence, kind="stable"))[: stage.survivors]
        rows, poses = rows[best], poses.take(best)
    return Verdicts(views.owners[rows], poses, scores[best], evidence[best], shares[best])


def _exact_pieces(wireframes: Sequence[Wireframe], poses: Poses) -> tuple[Doubles, Ints]:
    pieces = [each.seen(Pose(*pose))[0] for each, *pose in zip(wireframes, *poses[:2], strict=True)]
    stops = np.cumsum([0, *map(len, pieces)])
    return np.concatenate(pieces), np.column_stack([stops[:-1], stops[1:]])


def _judge(found: Matches, closeness: Doubles, lengths: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    count, steps = len(closeness), found.steps[:, None]
    cells = found.segments + len(lengths) * np.arange(count)[:, None]
    claimed = np.bincount(cells.ravel(), ((closeness > 0) * steps).ravel(), count * len(lengths))
    shares = claimed.reshape(count, -1) / lengths
    share = shares.ravel()[cells]
    # A segment is poor support if it runs far past the edge, or is a scrap such as any texture offers.
    support = closeness * np.minimum(share / 0.7, 1)
    support *= np.minimum(lengths[found.segments] / np.minimum(found.edge_lengths / 3, 30), 1)
    unshared = (
        steps * support / np.maximum(share / 1.2, 1)
    )  # Edges that coincide are only one piece of evidence.
    lines = (unshared / np.maximum(found.edge_lengths, _FULL_LINE)).sum(axis=1)
    conviction = 1 - np.exp(-np.maximum(lines - _FREE_LINES, 0) / _LINES_TO_CONVINCE)
    evidence = (unshared - _MISS_COST * steps * (1 - support)).sum(axis=1)
    return support.mean(axis=1) * conviction, evidence, shares


def _distinct(owners: Ints, poses: Poses, order: Ints) -> Ints:
    """The rows in `order`, without those whose pose is close to an earlier one's."""
    places = poses.translations[:, :2] / poses.translations[:, 2:] * poses.focals[:, None]
    cells = np.column_stack([owners, places / 8, poses.rotations[:, :2].reshape(-1, 6) / 0.1]).round()
    return order[np.sort(np.unique(cells[order], axis=0, return_index=True)[1])]
