"""The one body that every clip is moved onto, and the numbers that describe its pose.

A pose is 15 × 3 numbers in cm, with x to the picture's right, y up and z towards the camera. Each joint's
row is its place relative to the pelvis. The pelvis's own row places the body in the picture: its x and y
from the picture's centre, and then half of the picture's side.
"""

import numpy as np

from lookalike.base.types import Array, Doubles
from lookalike.geometry.directions import unit

SIDES = "left", "right"
_PAIRED = "shoulder", "elbow", "wrist", "hip", "knee", "ankle"
JOINTS = ("pelvis", "neck", "head", *(f"{side}_{joint}" for joint in _PAIRED for side in SIDES))
PELVIS, NECK, HEAD = range(3)
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = (slice(first, first + 2) for first in range(3, 15, 2))
# Chains of joints: the trunk, the shoulders, the hips, and the upper and lower part of each limb.
BONES = [0, 1, 2], [3, 1, 4], [9, 0, 10], *([joint, joint + 2] for joint in (3, 4, 5, 6, 9, 10, 11, 12))

_LIMBS = ("shoulder", "elbow", SHOULDERS, ELBOWS, WRISTS), ("hip", "knee", HIPS, KNEES, ANKLES)


def dot(first: Array, second: Array) -> Array:
    return np.asarray((first * second).sum(axis=-1))


def joint_error(poses: Array, others: Array) -> Doubles:
    """The mean distance in cm between like joints, the pelvis aside, for poses that broadcast together."""
    gaps = poses[..., NECK:, :].astype(float) - others[..., NECK:, :]
    return np.asarray(np.linalg.norm(gaps, axis=-1).mean(axis=-1))


def joint_places(poses: Array) -> Doubles:
    """Poses with the pelvis at the origin."""
    places = poses.astype(float)
    places[:, PELVIS] = 0
    return places


def joint_pixels(poses: Array, width: int, height: int) -> Doubles:
    """Each joint's (x, y) in a picture whose longer side the pose's square spans."""
    framing = poses[:, PELVIS, None].astype(float)
    from_centre = (joint_places(poses)[..., :2] + framing[..., :2]) / framing[..., 2:]
    return np.asarray(from_centre * [1, -1] * max(width, height) / 2 + [(width - 1) / 2, (height - 1) / 2])


def labels(poses: Array, width: int, height: int) -> dict[str, Doubles]:
    """The columns of a label table: angles in degrees, then places in cm and in pixels."""
    places, pixels = joint_places(poses), joint_pixels(poses, width, height)
    columns = {name: np.degrees(radians) for name, radians in _angles(places).items()}
    for values, axes, measure, first in (places, "xyz", "cm", NECK), (pixels, "xy", "px", PELVIS):
        for number, joint in enumerate(JOINTS[first:], first):
            columns |= {f"{joint}_{axis}_{measure}": values[:, number, at] for at, axis in enumerate(axes)}
    return columns


def _angles(places: Doubles) -> dict[str, Doubles]:
    up = unit(places[:, NECK])
    facing = np.cross(np.subtract(*places[:, SHOULDERS].swapaxes(0, 1)), up)
    angles = {"turn": np.arctan2(facing[:, 0], facing[:, 2]), "lean": np.arccos(up[:, 1].clip(-1, 1))}
    for joint, hinge, roots, hinges, ends in _LIMBS:
        forward = unit(np.cross(np.subtract(*places[:, roots].swapaxes(0, 1)), up))
        uppers, lowers = unit(places[:, hinges] - places[:, roots]), unit(places[:, ends] - places[:, hinges])
        for number, (side, outward) in enumerate(zip(SIDES, (1, -1), strict=True)):
            upper, lower = uppers[:, number], lowers[:, number]
            sideways = outward * dot(upper, np.cross(up, forward))
            angles[f"{side}_{joint}_flexion"] = np.arctan2(dot(upper, forward), -dot(upper, up))
            angles[f"{side}_{joint}_abduction"] = np.arcsin(sideways.clip(-1, 1))
            angles[f"{side}_{hinge}_flexion"] = np.arccos(dot(upper, lower).clip(-1, 1))
    return angles


COLUMNS = tuple(labels(np.ones((0, len(JOINTS), 3)), 1, 1))
