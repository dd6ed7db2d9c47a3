"""An object's shape, and the projections (3 × 4 matrices) that take its points to a frame's pixels."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from lookalike.base.types import Array, Bools, Doubles, Ints
from lookalike.files.meshes import Mesh
from lookalike.files.saved import Contents, array_in, require
from lookalike.geometry.cameras import Camera
from lookalike.geometry.directions import unit
from lookalike.geometry.rendering import render
from lookalike.geometry.transforms import Size, corners
from lookalike.track.opencv import cv2
from lookalike.track.pnp import find_pose, projection_of

# The corners of each side of a box, in order around it, clockwise from outside.
_SIDES = np.array([[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]])


def homogeneous(projection: Doubles, points: Doubles) -> Doubles:
    """Pixels times depth, and depth, which is positive before the camera."""
    return points @ projection[:, :3].T + projection[:, 3]


def project(projection: Doubles, points: Doubles) -> Doubles:
    """The pixels of the object's points."""
    seen = homogeneous(projection, points)
    return np.asarray(seen[..., :2] / np.maximum(seen[..., 2:], 1e-12))


def _homography(points: Doubles, pixels: Doubles, unit: float, tolerance: float) -> Doubles | None:
    """MAGSAC's consensus, refitted by least squares. `unit` brings the points to about the size of pixels."""
    plane = points[:, :2] * unit
    matrix, agree = cv2.findHomography(plane, pixels, cv2.USAC_MAGSAC, tolerance, maxIters=200)
    if matrix is None or (agree := agree.ravel() > 0).sum() < 5:
        return None
    if (matrix := cv2.findHomography(plane[agree], pixels[agree])[0]) is None:
        return None
    ahead = np.sign(matrix[2, :2] @ plane[agree.argmax()] + matrix[2, 2])
    return np.asarray(matrix[:, [0, 1, 2, 2]] * [unit, unit, 0, 1] * ahead)


@dataclass(frozen=True)
class Surface:
    mesh: Mesh
    flat: bool
    """A picture in the plane z = 0, with x to its right and y down. Its projections need no camera."""
    measured: bool
    """Whether its units are real ones, so that a pose means something."""

    @classmethod
    def of_picture(cls, size: Size, width: float | None = None) -> Self:
        vertices = np.column_stack([corners(size), np.zeros(4)]) * (width or size[0]) / size[0]
        return cls(Mesh(vertices, np.array([[0, 1, 2], [0, 2, 3]])), True, width is not None)

    @cached_property
    def bounds(self) -> Doubles:
        """The corners of a picture, or of the box around a mesh."""
        vertices = self.mesh.vertices
        ranges = np.column_stack([vertices.min(axis=0), vertices.max(axis=0)])
        return vertices if self.flat else np.array(list(product(*ranges)))

    @cached_property
    def normals(self) -> Doubles:
        a, b, c = np.moveaxis(self.mesh.vertices[self.mesh.triangles], 1, 0)
        return unit(np.cross(b - a, c - a))

    def fit(
        self, points: Doubles, pixels: Doubles, tolerance: float, size: Size
    ) -> tuple[Doubles, Bools] | None:
        """The projection that most matches agree with, and which those are."""
        if self.flat:
            projection = _homography(points, pixels, 1000 / self.bounds[2, 0], tolerance)
        else:
            found = find_pose(points, pixels, size, tolerance=tolerance)
            projection = projection_of(*found) if found else None
        if projection is None:
            return None
        return projection, np.square(project(projection, points) - pixels).sum(axis=1) < tolerance**2

    def corners(self, projection: Doubles) -> Doubles:
        """A picture's corners, or those of the upright rectangle around a mesh; clockwise from top left."""
        pixels = project(projection, self.mesh.vertices)
        (left, top), (right, bottom) = pixels.min(axis=0), pixels.max(axis=0)
        return pixels if self.flat else np.array([(left, top), (right, top), (right, bottom), (left, bottom)])

    def edges(self, projection: Doubles) -> Doubles:
        """Lines (n × 2 ends × 2) that outline a picture, or the near sides of the box around a mesh."""
        rings = project(projection, self.bounds)[np.arange(4)[None] if self.flat else _SIDES]
        lines = np.stack([rings, np.roll(rings, -1, axis=1)], axis=2)
        return np.asarray(lines[np.linalg.det(lines).sum(axis=1) > 0].reshape(-1, 2, 2))

    def triangles_seen(self, projection: Doubles, size: Size) -> Array:
        """The triangle at each pixel, or -1."""
        camera, seen = Camera(size, 1.0), homogeneous(projection, self.mesh.vertices)
        seen[:, :2] -= camera.centre * seen[:, 2:]
        rendering = render(seen, self.mesh.triangles, camera)
        return np.where(rendering.mask, rendering.triangles, -1)

    def lift(self, projection: Doubles, pixels: Doubles, triangles: Ints) -> Doubles:
        """The points at which the pixels' rays meet the planes of their triangles."""
        normals, anchors = self.normals[triangles], self.mesh.vertices[self.mesh.triangles[triangles, 0]]
        planes = np.column_stack([normals, -(normals * anchors).sum(axis=1)])
        equations = np.concatenate([projection[:2] - pixels[..., None] * projection[2], planes[:, None]], 1)
        return np.asarray(np.linalg.solve(equations[..., :3], -equations[..., 3:])[..., 0], float)

    def contents(self) -> Contents:
        return {**self.mesh._asdict(), "flat": self.flat, "measured": self.measured}

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        vertices = array_in(contents, "vertices", "float64", 4 if contents["flat"] else None, 3)
        triangles = array_in(contents, "triangles", "int64", None, 3)
        whole = np.isfinite(vertices).all() and 0 <= triangles.min() <= triangles.max() < len(vertices)
        require(whole, "a mesh is broken")
        return cls(Mesh(vertices, triangles), bool(contents["flat"]), bool(contents["measured"]))
