import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lookalike.base.errors import InputError
from lookalike.geometry.cameras import Camera
from lookalike.geometry.pose_fitting import FIXED, Poses, fit_poses
from lookalike.geometry.poses import Pose, facing
from lookalike.geometry.rendering import render, visible

CAMERA = Camera((31, 24), 40.0)
RNG = np.random.default_rng(0)
VERTICES, TRIANGLES = RNG.normal(size=(30, 3)) + np.array([0, 0, 6]), np.arange(30).reshape(10, 3)


def hits(rays):
    """The multiple of each ray at which it meets each triangle, by solving for it."""
    a, b, c = VERTICES[TRIANGLES.T]
    matrices = np.stack(np.broadcast_arrays(rays[:, None], a - b, a - c), axis=-1)
    along, u, v = np.linalg.solve(matrices, a[None, ..., None])[..., 0].transpose(2, 0, 1)
    return np.where((u >= 0) & (v >= 0) & (u + v <= 1), along, np.inf)


def test_rendering_equals_ray_casting():
    y, x = np.mgrid[:24, :31].reshape(2, -1) + 0.5
    depths = hits(np.column_stack([x, y, np.ones(len(x))]) @ np.linalg.inv(CAMERA.matrix).T)
    drawn = render(VERTICES, TRIANGLES, CAMERA)
    np.testing.assert_allclose(drawn.depth.ravel(), depths.min(axis=1))
    assert 50 < drawn.mask.sum() < 700
    assert (drawn.triangles.ravel() == depths.argmin(axis=1))[drawn.mask.ravel()].all()
    assert not render(-VERTICES, TRIANGLES, CAMERA).mask.any()


def test_visibility_equals_ray_casting():
    points = np.random.default_rng(1).normal(size=(300, 3)) + np.array([0, 0, 6])
    shown = visible(points, VERTICES, TRIANGLES, 1e-9)
    assert 30 < shown.sum() < 270
    assert (shown == (hits(points).min(axis=1) > 1)).all()


def test_projection_agrees_with_opencv():
    turn, shift = np.array([0.1, -0.2, 0.3]), np.array([0.5, -0.2, 3])
    ours = CAMERA.project(Pose(Rotation.from_rotvec(turn).as_matrix(), shift).apply(VERTICES))
    np.testing.assert_allclose(ours, cv2.projectPoints(VERTICES, turn, shift, CAMERA.matrix, None)[0][:, 0])


@pytest.mark.parametrize("focal", [0, 55, np.nan, np.inf, "50"])
def test_a_bad_focal_length_is_refused(focal):
    with pytest.raises(InputError, match="focal length"):
        Camera.of((640, 480), focal)


def test_facing_turns_the_axis_onto_each_direction():
    turns = facing(VERTICES)
    for turn, direction in zip(turns, VERTICES, strict=True):
        np.testing.assert_allclose(
            turn, Rotation.align_vectors(direction, [0, 0, 1])[0].as_matrix(), atol=1e-9
        )


@pytest.mark.parametrize(("focal", "trust"), [(700.0, FIXED), (500.0, 1e-6)])
def test_fitting_recovers_planted_poses(focal, trust):
    rng = np.random.default_rng(2)
    turns, shifts = Rotation.from_quat(rng.normal(size=(5, 4))), rng.normal(size=(5, 3)) / 2 + [0, 0, 5]
    points, normals = rng.uniform(-0.6, 0.6, (5, 20, 3)), np.exp(7j * rng.random((5, 20, 1))).view(float)
    seen = points @ turns.as_matrix().transpose(0, 2, 1) + shifts[:, None]
    lines = np.dstack([normals, -(normals * 700 * seen[..., :2] / seen[..., 2:]).sum(axis=2)])
    start = Poses(
        (Rotation.from_rotvec([0.2, -0.2, 0.1]) * turns).as_matrix(), shifts + 0.2, np.full(5, focal)
    )
    fitted = fit_poses(start, points, lines, focal, trust, steps=12)
    np.testing.assert_allclose(fitted.rotations, turns.as_matrix(), atol=1e-4)
    np.testing.assert_allclose(fitted.translations, shifts, atol=1e-3)
    np.testing.assert_allclose(fitted.focals, 700, rtol=1e-3)
