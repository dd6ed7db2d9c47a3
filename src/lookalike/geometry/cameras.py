"""The pinhole camera. It looks along +z, with x to the right and y down, as in the image."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Doubles

_USUAL_FOCAL = 1.2  # In longer sides: a field of view of 45°, between a phone's and a portrait lens's.
_LEAST_FOCAL = 0.1  # Anything wider than 157° is a fisheye, or more likely a length in millimetres.


@dataclass(frozen=True)
class Camera:
    """Square pixels, no distortion, and the axis through the middle of the image.

    The image spans (0, 0) to `size`, so the centre of its first pixel is (0.5, 0.5).
    """

    size: tuple[int, int]
    """Width and height."""
    focal: float
    """In pixels."""

    @classmethod
    def of(cls, size: tuple[int, int], focal: float | None = None) -> Self:
        """The camera behind an image of this size, with an ordinary lens unless a user gave `focal`."""
        if focal is None:
            return cls(size, _USUAL_FOCAL * max(size))
        if not isinstance(focal, Real) or not _LEAST_FOCAL * max(size) <= focal < math.inf:
            raise InputError(
                f"the focal length must be at least {_LEAST_FOCAL * max(size):g} pixels for this image, "
                f"not {focal!r}; multiply millimetres by the image's width over the sensor's"
            )
        return cls(size, float(focal))

    @property
    def centre(self) -> Doubles:
        return np.array([side / 2 for side in self.size])

    @property
    def matrix(self) -> Doubles:
        """The 3 × 3 matrix of intrinsics."""
        x, y = self.centre
        return np.array([[self.focal, 0, x], [0, self.focal, y], [0, 0, 1]])

    def project(self, points: Doubles) -> Doubles:
        """The pixels (... × 2) of points (... × 3) in the camera's frame."""
        return np.asarray(points[..., :2] * (self.focal / points[..., 2:]) + self.centre)
