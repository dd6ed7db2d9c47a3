import numpy as np
import pytest
from scipy.ndimage import morphological_gradient

from lookalike.base.threads import set_threads
from lookalike.features import get_feature
from lookalike.pose import JOINTS, Clips, synthesize
from lookalike.pose.renderer import SIDE, render
from lookalike.pose.skeleton import COLUMNS, joint_pixels, labels
from tests.bvh_files import bvh_text, dance

BLACK = np.array([[64, 64, 1, 0, 128, 128, 0, 0, 0, 0]], np.float32)
HEADLAMP, QUIET = np.array([0, 0, 1, 0], np.float32), np.zeros(SIDE * SIDE, np.float32)


@pytest.fixture
def clips(tmp_path):
    (tmp_path / "clip.bvh").write_text(bvh_text(dance(20)))
    return Clips.read(tmp_path)


def capsule(start, end, radius, colour):
    return [*start, radius, *end, radius, *colour, *colour, 2, 0, 0]


def test_capsules_hide_and_shade_as_rows_of_spheres_do():
    ends = np.random.default_rng(0).uniform([-10, -10, -40], [138, 138, 40], (3, 2, 3))
    capsules = np.array(
        [capsule(*pair, 14, colour) for pair, colour in zip(ends, np.eye(3), strict=True)], "f"
    )
    expected, depths, (y, x) = (
        np.zeros((SIDE, SIDE, 3)),
        np.full((SIDE, SIDE), -np.inf),
        np.indices((SIDE, SIDE)),
    )
    for (start, end), colour in zip(ends, np.eye(3), strict=True):
        for centre in np.linspace(start, end, 300):
            height = np.sqrt((14**2 - (x - centre[0]) ** 2 - (y - centre[1]) ** 2).clip(0))
            seen = (height > 0) & (centre[2] + height > depths)
            depths[seen], expected[seen] = centre[2] + height[seen], 255 * height[seen, None] / 14 * colour
    wrong = np.abs(render(BLACK, capsules, HEADLAMP, QUIET) - expected).max(axis=2) > 8
    outlines = morphological_gradient(expected, size=(3, 3, 1)).max(axis=2) > 60  # They are drawn soft.
    assert (np.isfinite(depths) & ~outlines).mean() > 0.15
    assert not wrong[~outlines].any()


def test_a_capsule_seen_end_on_is_a_ball():
    end_on, ball = (np.array([capsule((60, 60, z), (60, 60, 30), 9, (1, 1, 1))], "f") for z in (-30, 30))
    pictures = [render(BLACK, capsules, HEADLAMP, QUIET).astype(int) for capsules in (end_on, ball)]
    assert pictures[0][60, 60, 0] == 255
    assert np.abs(pictures[0] - pictures[1]).max() <= 2


def test_labelled_pixels_lie_on_the_body(clips, monkeypatch):
    monkeypatch.setattr(
        "lookalike.pose.synthesis.render", lambda _, parts, light, noise: render(BLACK, parts, light, QUIET)
    )
    (batch,) = synthesize(clips, 100)
    x, y = joint_pixels(batch.poses, SIDE, SIDE).round().astype(int).T
    assert batch.pictures[np.arange(100), y, x].any(axis=2).all()


def test_a_run_starts_with_a_shorter_ones_pictures_at_any_thread_count(clips):
    def run(count, seed, threads):
        set_threads(threads)
        return np.concatenate([batch.pictures for batch in synthesize(clips, count, seed)])

    longer, shorter, other = run(300, 1, 2), run(260, 1, 1), run(5, 2, None)
    assert np.array_equal(longer[:260], shorter)
    assert not np.array_equal(longer[:5], other)


def test_angles_of_a_known_pose():
    places = {
        "neck": (0, 50, 0), "head": (0, 70, 0), "pelvis": (0, 0, 100),
        "left_shoulder": (17, 50, 0), "left_elbow": (17, 50, 30), "left_wrist": (17, 75, 30),
        "right_shoulder": (-17, 50, 0), "right_elbow": (-37, 30, 0), "right_wrist": (-57, 10, 0),
        "left_hip": (9, 0, 0), "left_knee": (9, -30, -30), "left_ankle": (9, -30, -70),
        "right_hip": (-9, 0, 0), "right_knee": (-9, -40, 0), "right_ankle": (-9, -80, 0),
    }  # fmt: skip
    facing = np.array([[places[joint] for joint in JOINTS]], float)
    turned = np.concatenate([facing[:, :1], facing[:, 1:, ::-1] * [1, 1, -1]], axis=1)
    bent = {"left_shoulder_flexion": 90, "left_elbow_flexion": 90, "right_shoulder_abduction": 45}
    bent |= {"left_hip_flexion": -45, "left_knee_flexion": 45}
    for pose, turn in (facing, 0), (turned, 90):
        angles = {
            name: value[0]
            for name, value in labels(pose, 201, 101).items()
            if name[-3:] not in ("_cm", "_px")
        }
        assert angles == pytest.approx(dict.fromkeys(angles, 0) | bent | {"turn": turn}, abs=1e-5)
    columns = labels(facing, 200, 100)
    assert (columns["left_wrist_x_px"], columns["left_wrist_y_px"]) == pytest.approx((116.5, -25.5))
    assert tuple(columns) == COLUMNS


def test_compiled_edge_histograms_equal_plain_ones(clips):
    (batch,) = synthesize(clips, 3)
    for pixels in batch.pictures:
        padded = np.pad(pixels @ [0.299, 0.587, 0.114] / 255, 1, mode="edge")
        across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
        dx, dy = across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
        gaps = np.abs((np.arctan2(dy, dx)[..., None] * 8 / np.pi - np.arange(8) + 4) % 8 - 4)
        votes = (1 - gaps).clip(0) * np.hypot(dx, dy)[..., None] / 4
        means = np.array([
            votes[y : y + side, x : x + side].mean(axis=(0, 1))
            for side, stride in ((8, 4), (16, 8), (32, 8), (64, 8))
            for y in range(0, 129 - side, stride) for x in range(0, 129 - side, stride)
        ])  # fmt: skip
        expected = means / (means.sum(axis=1, keepdims=True) + 0.02)
        assert np.allclose(get_feature("edges").describe(pixels) ** 2, expected.ravel(), atol=1e-5)
