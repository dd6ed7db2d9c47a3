import gzip
from itertools import permutations

import numpy as np
import pytest

from lookalike.base.errors import InputError
from lookalike.files import bvh
from lookalike.files.bvh import read_bvh
from tests.bvh_files import bvh_text, dance, true_places
from tests.files.damage import read_or_refused

TEXT = bvh_text(dance(3))


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "clip.bvh").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_bvh(tmp_path / "clip.bvh")

    return read


@pytest.mark.parametrize(("seed", "order"), list(enumerate(map("".join, permutations("XYZ")))))
def test_places_agree_with_scipy_in_every_rotation_order(read, seed, order):
    turns = dance(4, seed)
    motion, expected = read(bvh_text(turns, order=order, positions=seed % 2)), true_places(turns)
    for joint, places in zip(motion.joints, motion.posed()[0], strict=True):
        assert joint.name == "Site" or np.allclose(places, expected[joint.name], atol=1e-4)


def test_unused_position_channels_leave_the_offset(read):
    motion = read(bvh_text(dance(3), positions=True))
    for joint in motion.joints[1:]:
        motion.frames[:, [column for name, column in joint.columns.items() if "position" in name]] = 0
    assert np.allclose(motion.posed()[0], read(TEXT).posed()[0])


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress(TEXT.encode()),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"Take 3\n{TEXT}".replace("\n", "\r"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", " \n\n").replace(" ", "\t"),
        TEXT.replace("\n{", "{").replace("Frames: ", "Frames :"),
        TEXT.replace("left_", "rig:Bip01 L é ").encode("latin-1"),
        TEXT.replace(".", ","),
        TEXT.lower().strip(),
        f"Take 3, exported today\n{TEXT}",
    ],
    ids=range(12),
)
def test_files_as_people_save_them(read, saved):
    assert np.array_equal(read(saved).posed()[0], read(TEXT).posed()[0])


def test_a_wrong_frame_count_is_mentioned(read, caplog):
    assert len(read(TEXT.replace("Frames: 3", "Frames: 4000000000")).frames) == 3
    assert "holds 3 frames" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a BVH file"),
        (gzip.compress(TEXT.encode())[:-30], "cannot read"),
        (TEXT[: TEXT.index("MOTION")], "ends before its frames"),
        (TEXT[:-40], f"line {TEXT.count(chr(10))}: a frame has"),
        (TEXT[: TEXT.index("0.025") + 5], "no frames"),
        (TEXT.replace("95.000000 ", "nan "), "'nan' is not a number"),
        (TEXT.replace("Zrotation", "Wrotation"), "line 5: the channel 'wrotation'"),
        (TEXT.replace("MOTION", "ROOT twin\n{\n}\nMOTION"), "a second skeleton"),
        ("HIERARCHY\nROOT a {" + " JOINT b {" * 2000, "limit of 1,000 joints"),
    ],
    ids=range(9),
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_too_many_frames(read, monkeypatch):
    monkeypatch.setattr(bvh, "MAX_JOINT_FRAMES", 70)
    with pytest.raises(InputError, match="frames × joints"):
        read(TEXT)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_damaged_file_is_read_or_refused(tmp_path, pack):
    def read():
        assert np.isfinite(read_bvh(path).posed()[0]).all()

    (path := tmp_path / "clip.bvh").write_bytes(pack(TEXT.encode()))
    read_or_refused(path, read, 70)
