"""Where an object stands before a camera."""

from dataclasses import dataclass

import numpy as np

from lookalike.base.types import Doubles
from lookalike.geometry.directions import unit


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes a point p of the object to `rotation @ p + translation` in the camera's frame."""

    rotation: Doubles
    """3 × 3."""
    translation: Doubles
    """In the object's units."""

    def apply(self, points: Doubles) -> Doubles:
        """The object's points (... × 3) in the camera's frame."""
        return points @ self.rotation.T + self.translation

    def as_json(self) -> dict[str, object]:
        return {"rotation": self.rotation.tolist(), "translation": self.translation.tolist()}


def facing(directions: Doubles) -> Doubles:
    """The smallest rotations (n × 3 × 3) that take +z to each direction (n × 3), which must not be -z."""
    x, y, z = unit(directions).T
    shear = -x * y / (1 + z)
    rows = [[1 - x * x / (1 + z), shear, x], [shear, 1 - y * y / (1 + z), y], [-x, -y, z]]
    return np.array(rows).transpose(2, 0, 1)
