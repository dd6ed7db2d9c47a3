"""A mesh's straight, sharp edges, and the parts of them that a viewpoint shows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Doubles, Ints
from lookalike.files.meshes import Mesh
from lookalike.geometry.directions import unit
from lookalike.geometry.poses import Pose
from lookalike.geometry.rendering import visible

SHARP_DEGREES = 25
_SMOOTH = math.cos(math.radians(SHARP_DEGREES))
_STRAIGHT = math.cos(math.radians(2))
_MOST_EDGES = 500
_MOST_OPEN_SIDES = 4000

# Lengths, in radii of the object.
_SAME_PLACE = 2e-5
_ON_EDGE = 3e-3
_SPACING = 0.02
_LONGEST_CHORD = 0.3


@dataclass(frozen=True, eq=False)
class Wireframe:
    """An object moved and scaled into the unit ball, so that its own units never matter."""

    centre: Doubles
    radius: float
    vertices: Doubles
    triangles: Ints
    edges: Doubles  # n × 2 ends × 3

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        used, triangles = np.unique(mesh.triangles.ravel(), return_inverse=True)
        vertices = mesh.vertices[used]
        centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        radius = float(np.linalg.norm(vertices - centre, axis=1).max())
        vertices, triangles = _welded((vertices - centre) / (radius or 1), triangles.reshape(-1, 3))
        if not len(triangles):
            raise InputError("its faces have no area")
        return cls(
            centre, radius, vertices, triangles, _straightened(vertices, _creases(vertices, triangles))
        )

    @cached_property
    def _samples(self) -> tuple[Ints, Doubles, Doubles]:
        """The edges cut into short steps: each one's edge, its two ends and its middle."""
        starts, spans = self.edges[:, 0], self.edges[:, 1] - self.edges[:, 0]
        counts = np.ceil(np.linalg.norm(spans, axis=1) / _SPACING).astype(np.int64)
        edge = np.repeat(np.arange(len(counts)), counts)
        step = np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]
        shares = (step[:, None] + np.arange(2)) / counts[edge, None]
        ends = starts[edge, None] + shares[..., None] * spans[edge, None]
        return edge, ends, ends.mean(axis=1)

    def seen(self, pose: Pose) -> tuple[Doubles, Ints]:
        """The visible pieces of the edges (n × 2 ends × 3, in the object's frame), and the edge of each."""
        edge, ends, middles = self._samples
        shown = visible(pose.apply(middles), pose.apply(self.vertices), self.triangles, _ON_EDGE)
        continues = shown[1:] & shown[:-1] & (edge[1:] == edge[:-1])
        first = np.flatnonzero(shown & ~np.append(False, continues))
        last = np.flatnonzero(shown & ~np.append(continues, False))
        first, last = first[last > first], last[last > first]
        return np.stack([ends[first, 0], ends[last, 1]], axis=1), edge[first]


def _components(count: int, pairs: Array) -> Ints:
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _welded(vertices: Doubles, triangles: Ints) -> tuple[Doubles, Ints]:
    """The mesh without repeated vertices, repeated triangles or triangles of no width."""
    vertices, same = np.unique(vertices.round(6), axis=0, return_inverse=True)
    groups = _components(len(vertices), cKDTree(vertices).query_pairs(_SAME_PLACE, output_type="ndarray"))
    vertices = vertices[np.unique(groups, return_index=True)[1]]
    triangles = np.unique(np.sort(groups[same.ravel()][triangles], axis=1), axis=0)
    sides = vertices[triangles] - vertices[np.roll(triangles, 1, axis=1)]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    return vertices, triangles[areas > _SAME_PLACE * np.linalg.norm(sides, axis=2).max(axis=1)]


def _creases(vertices: Doubles, triangles: Ints) -> Ints:
    """The pairs of vertices between which the surface bends sharply or ends. Winding plays no part."""
    # A side is its two ends and its triangle's third corner.
    sides = np.concatenate([triangles, triangles[:, [0, 2, 1]], triangles[:, [1, 2, 0]]])
    sides = _split_at_vertices(vertices, sides)
    a, b, third = vertices[sides.T]
    along = unit(b - a)
    inward = unit(third - a - along * ((third - a) * along).sum(axis=1, keepdims=True))
    first, edge, counts = _matching(sides)
    total = np.zeros((len(first), 3))
    np.add.at(total, edge, inward)
    flat = (counts == 2) & ((total**2).sum(axis=1) < 2 - 2 * _SMOOTH)
    return sides[first[~flat], :2]


def _matching(sides: Ints) -> tuple[Ints, Ints, Ints]:
    """One side for each pair of ends, the pair of each side, and how many sides each pair has."""
    keys = sides[:, :2].min(axis=1) << 32 | sides[:, :2].max(axis=1)
    return np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]


def _split_at_vertices(vertices: Doubles, sides: Ints) -> Ints:
    """Cut open sides where others end on them, as in the output of solid modellers, so that they pair up."""
    _, edge, counts = _matching(sides)
    is_open = counts[edge] == 1
    if is_open.sum() > _MOST_OPEN_SIDES:
        return sides
    loose, pieces = np.unique(sides[is_open, :2]), [sides[~is_open]]
    for a, b, third in sides[is_open]:
        offsets, span = vertices[loose] - vertices[a], vertices[b] - vertices[a]
        shares = offsets @ span / (span @ span)
        on = np.linalg.norm(offsets - shares.clip(0, 1)[:, None] * span, axis=1) < 2 * _SAME_PLACE
        stops = loose[on][np.argsort(shares[on])]
        pieces.append(np.stack(np.broadcast_arrays(stops[:-1], stops[1:], third), axis=1))
    return np.concatenate(pieces)


def _straightened(vertices: Doubles, creases: Ints) -> Doubles:
    """The longest straight runs of creases, without the chords of curves."""
    ends = vertices[creases]
    order = np.argsort(creases.ravel(), kind="stable")
    meetings = order[np.bincount(creases.ravel())[creases.ravel()[order]] == 2].reshape(-1, 2)
    leaving = unit(ends[:, ::-1] - ends).reshape(-1, 3)
    straightness = -(leaving[meetings[:, 0]] * leaving[meetings[:, 1]]).sum(axis=1)
    run = _components(len(ends), meetings[straightness > _STRAIGHT] // 2)
    bends = meetings[(straightness > _SMOOTH) & (straightness <= _STRAIGHT)] // 2
    lengths = np.bincount(run, np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1))
    lengths[(np.bincount(run[bends.ravel()], minlength=len(lengths)) == 2) & (lengths < _LONGEST_CHORD)] = 0
    edges = []
    for chosen in np.argsort(-lengths, kind="stable")[: min(_MOST_EDGES, int((lengths > _SPACING).sum()))]:
        points = ends[run == chosen].reshape(-1, 3)
        direction = unit(points[1] - points[0])
        start, stop = points[np.argsort(points @ direction)[[0, -1]]]
        if np.linalg.norm(np.cross(points - start, unit(stop - start)), axis=1).max() < _ON_EDGE:
            edges.append((start, stop))
    return np.reshape(edges, (-1, 2, 3))
