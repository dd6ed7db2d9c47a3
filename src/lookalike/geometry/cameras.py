"""The pinhole camera. It looks along +z, with x to the right and y down, as in the image."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Doubles

_USUAL_FOCAL = 1.2  # In longer sides: a field of view of 45°, between a phone's and a portrait lens's.


@dataclass(frozen=True)
class Camera:
    """Square pixels, no distortion, and the axis through the middle of the image.

    The image spans (0, 0) to `size`, so the centre of its first pixel is (0.5, 0.5).
    """

    size: tuple[int, int]
    """Width and height."""
    focal: float
    """In pixels."""

    def __post_init__(self) -> None:
        if not isinstance(self.focal, Real) or not 0 < self.focal < math.inf:
            raise InputError(f"the focal length must be a positive number of pixels, not {self.focal!r}")

    @classmethod
    def of(cls, size: tuple[int, int], focal: float | None = None) -> Self:
        """The camera behind an image of this size, with an ordinary lens unless `focal` is known."""
        return cls(size, _USUAL_FOCAL * max(size) if focal is None else focal)

    @property
    def centre(self) -> Doubles:
        return np.array(self.size) / 2

    @property
    def matrix(self) -> Doubles:
        """The 3 × 3 matrix of intrinsics."""
        x, y = self.centre
        return np.array([[self.focal, 0, x], [0, self.focal, y], [0, 0, 1]])

    def project(self, points: Doubles) -> Doubles:
        """The pixels (... × 2) of points (... × 3) in the camera's frame."""
        return points[..., :2] * (self.focal / points[..., 2:]) + self.centre
