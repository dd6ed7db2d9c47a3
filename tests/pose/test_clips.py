import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lookalike.base.errors import InputError
from lookalike.geometry.directions import unit
from lookalike.pose import Clips, clips
from tests.bvh_files import PERSON, bvh_text, dance, true_places

TURNS = dance(30)
BARE = {
    name: joint
    for name, joint in PERSON.items()
    if not name.endswith(("knuckle", "finger", "thumb", "ball", "toe", "crown"))
}
HANGING = {
    name: (
        parent,
        (0, -abs(x), 0) if name.endswith(("roll", "elbow", "wrist", "knuckle", "finger")) else (x, y, z),
    )
    for name, (parent, (x, y, z)) in PERSON.items()
}
LEFT_FIRST = dict(sorted(PERSON.items(), key=lambda joint: joint[0].startswith("right")))
ON_THE_FLOOR = {"floor": (None, (0, 0, 0)), **PERSON, "pelvis": ("floor", (0, 95, 0))}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "clip.bvh").write_text(text)
        return Clips.read(tmp_path / "clip.bvh").directions

    return read


def assert_limbs_found(directions, turns, skeleton):
    places = true_places(turns, skeleton)
    for bones, start, end in [
        (clips.UPPER_ARMS, "shoulder", "elbow"), (clips.FOREARMS, "elbow", "wrist"),
        (clips.THIGHS, "hip", "knee"), (clips.SHINS, "knee", "ankle"),
    ]:  # fmt: skip
        expected = [unit(places[f"{side}_{end}"] - places[f"{side}_{start}"]) for side in ("left", "right")]
        assert np.allclose(directions[:, bones], np.stack(expected, axis=1), atol=1e-4)
    assert np.allclose(np.linalg.norm(directions, axis=2), 1)


@pytest.mark.parametrize("skeleton", [PERSON, BARE, HANGING, ON_THE_FLOOR, LEFT_FIRST])
@pytest.mark.parametrize("frames", [1, 30])
def test_limbs_are_found_by_shape(read, skeleton, frames):
    turns = {**dance(frames), "floor": Rotation.identity(frames)}
    assert_limbs_found(read(bvh_text(turns, skeleton, rename=lambda name: "bone")), turns, skeleton)


@pytest.mark.parametrize("seed", range(8))
def test_limbs_are_found_in_other_proportions(read, seed):
    rng = np.random.default_rng(seed)
    sizes = {name.removeprefix("left_"): rng.uniform(0.8, 1.25) for name in PERSON}
    skeleton = {
        name: (parent, sizes[name.removeprefix("left_").removeprefix("right_")] * np.array(offset))
        for name, (parent, offset) in PERSON.items()
    }
    assert_limbs_found(read(bvh_text(TURNS, skeleton)), TURNS, skeleton)


@pytest.mark.parametrize(
    "options", [{"unit": 0.01}, {"unit": 10, "z_up": True}, {"order": "XYZ", "positions": True}]
)
def test_units_and_axes_do_not_matter(read, options):
    assert np.allclose(read(bvh_text(TURNS, **options)), read(bvh_text(TURNS)), atol=1e-4)


def test_the_head_looks_where_the_file_turns_it(read):
    turns = {name: Rotation.identity(1) for name in PERSON} | {
        "head": Rotation.from_euler("y", [[90]], degrees=True)
    }
    assert np.allclose(read(bvh_text(turns))[0, [clips.CROWN, clips.GAZE]], [[0, 1, 0], [1, 0, 0]], atol=1e-6)


def test_mirroring_equals_the_mirrored_motion(read):
    other = {
        name: name.replace("left", "_").replace("right", "left").replace("__", "right_") for name in PERSON
    }
    turns = {name: Rotation.from_rotvec(TURNS[other[name]].as_rotvec() * [1, -1, -1]) for name in PERSON}
    assert np.allclose(clips.mirrored(read(bvh_text(TURNS))), read(bvh_text(turns)), atol=1e-4)


@pytest.mark.parametrize(
    "skeleton",
    [
        {name: joint for name, joint in BARE.items() if not name.endswith(("hip", "knee", "ankle"))},
        {
            name: joint
            for name, joint in PERSON.items()
            if not name.endswith(("hip", "knee", "ankle", "ball", "toe"))
        },
        {name: (parent, (0, 0, 0)) for name, (parent, _) in PERSON.items()},
    ],
)
def test_other_skeletons_are_refused(read, skeleton):
    with pytest.raises(InputError, match=r"clip\.bvh does not hold a human skeleton"):
        read(bvh_text(TURNS, skeleton))


def test_clips_of_one_name_stay_apart(tmp_path):
    for name in "a/walk.bvh", "b/walk.bvh", "b/RUN.BVH", "b/._RUN.BVH":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(bvh_text(dance(2)))
    found = Clips.read([tmp_path, tmp_path / "b/walk.bvh"])
    assert found.names == [f"{tmp_path}/a/walk.bvh", "RUN", f"{tmp_path}/b/walk.bvh"]
    assert np.array_equal(clips.locate(found.starts, np.array([1, 2, 5])), [[0, 1, 2], [1, 0, 1]])


def test_a_real_walker_stands_and_goes_where_they_face(shared_data):
    directions = Clips.read(shared_data / "cmu-mocap" / "05_01.bvh.gz").directions.mean(axis=0)
    assert directions[clips.UPPER_BACK, 1] > 0.95
    assert directions[clips.GAZE, 2] > 0.9
    assert directions[clips.HIP_LINE, 0] > 0.9
