"""From an image's groups to likely objects and poses, by way of the nearest groups in the views."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from lookalike.base.types import Array, Doubles, Ints
from lookalike.geometry.pose_fitting import FIXED, Poses, fit_poses
from lookalike.geometry.poses import facing
from lookalike.search.kdtree import KDTree
from lookalike.shapes.indexing.groups import arms_of, corners_of, features_of, find_groups
from lookalike.shapes.indexing.lines import Lines
from lookalike.shapes.indexing.views import DISTANCE, Views

_MOST_GROUPS = 250  # Of each size, in an image.
_NEIGHBOURS = 16
_BUDGET = 200
_CLUTTER = 0.05  # The density of groups that belong to no object, in neighbours at distance 0.
_MOST_HYPOTHESES = 600  # Of each size.
_OUTER_WEIGHT = 0.15  # How firmly a group's outer ends are taken for the ends of their edges.


class Hypotheses(NamedTuple):
    views: Ints
    poses: Poses


class GroupIndex:
    """A kd-tree of the views' groups for each size."""

    def __init__(self, views: Views) -> None:
        arms = arms_of(views.segments())
        self._tables = [_Table(views, arms, groups) for groups in (views.triples, views.quadruples)]

    def hypotheses(self, lines: Lines, focal: float) -> Hypotheses | None:
        """The likeliest matches for groups of these segments, each with a pose that fits its group."""
        arms, chains = arms_of(lines.ends), find_groups(lines.ends, lines.prominence, _MOST_GROUPS)
        found = [
            table.hypotheses(corners_of(arms[groups]), salience, focal)
            for table, (groups, salience) in zip(self._tables, chains, strict=True)
            if len(groups) and len(table.tree)
        ]
        if not found:
            return None
        views, poses = zip(*found, strict=True)
        return Hypotheses(np.concatenate(views), Poses(*map(np.concatenate, zip(*poses, strict=True))))


class _Table:
    def __init__(self, views: Views, arms: Array, groups: Ints) -> None:
        self._rotations, self._arms, self._groups = views.rotations, arms_of(views.pieces), groups
        self._views = views.view_of_piece[groups[:, 0] // 2]
        self._corners = corners_of(arms[groups])
        # The same edges of the same object make the same hypothesis, in whichever view.
        self._identities = views.owners[self._views]
        for arm in groups.T:
            self._identities = self._identities << 10 | 2 * views.edges[arm // 2] + arm % 2
        self.tree = KDTree(budget=_BUDGET).add(features_of(self._corners)).build()

    def hypotheses(self, corners: Array, salience: Doubles, focal: float) -> Hypotheses:
        corners, salience = np.concatenate([corners, corners[:, ::-1]]), np.tile(salience, 2)
        near = self.tree.search(features_of(corners), _NEIGHBOURS)
        ranks = posteriors(self._identities[near.ids], near.distances) * salience[:, None]
        best = np.argsort(-ranks, axis=None, kind="stable")[
            : min(_MOST_HYPOTHESES, max(1, np.count_nonzero(ranks)))
        ]
        corners, rows = corners[best // ranks.shape[1]], near.ids.ravel()[best]
        ends = self._arms[self._groups[rows]].reshape(len(rows), -1, 3)
        points = np.concatenate([ends, ends[:, [0, -1]]], axis=1)
        poses = fit_poses(self._aligned(rows, corners, focal), points, _lines(corners), focal, FIXED, steps=3)
        return Hypotheses(self._views[rows], poses)

    def _aligned(self, rows: Ints, corners: Array, focal: float) -> Poses:
        """The views' poses, turned about the line of sight, moved and scaled to lie on the image's groups."""
        stored = self._corners[rows]
        centred = stored - stored.mean(axis=1, keepdims=True)
        factor = (centred.conj() * corners).sum(axis=1) / (np.abs(centred) ** 2).sum(axis=1)
        place = (corners.mean(axis=1) - factor * stored.mean(axis=1)) / focal
        rays = np.column_stack([place.real, place.imag, np.ones(len(rows))])
        rolls = Rotation.from_rotvec(np.angle(factor)[:, None] * [0, 0, 1]).as_matrix()
        depths = np.maximum(focal / np.abs(factor), DISTANCE / 4)
        return Poses(
            facing(rays) @ rolls @ self._rotations[self._views[rows]],
            rays * depths[:, None],
            np.full(len(rows), float(focal)),
        )


def posteriors(identities: Ints, distances: Array) -> Doubles:
    """The k-NN density estimate of how likely each query is to show each of its neighbours' identities.

    Neighbours (queries × k, nearest first) count by a Gaussian window. An identity's whole probability
    goes to its nearest neighbour, whose view is the best start for a pose.
    """
    weights = np.exp(-(distances.astype(np.float64) ** 2) / 2)
    same = identities[:, :, None] == identities[:, None]
    nearest = same.argmax(axis=2) == np.arange(identities.shape[1])
    densities = np.einsum("qij,qj->qi", same, weights)
    return np.asarray(nearest * densities / (weights.sum(axis=1, keepdims=True) + _CLUTTER))


def _lines(corners: Array) -> Doubles:
    """Each side's line twice, for its edge's two ends, and then weak lines across the two outer ends."""
    along = np.diff(corners, axis=1)
    along /= np.abs(along)
    normals = np.column_stack([1j * along.repeat(2, axis=1), _OUTER_WEIGHT * along[:, [0, -1]]])
    through = np.column_stack([corners[:, :-1].repeat(2, axis=1), corners[:, [0, -1]]])
    return np.stack([normals.real, normals.imag, -(normals.conj() * through).real], axis=2)
