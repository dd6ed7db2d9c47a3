import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lookalike.base.errors import InputError
from lookalike.files.video import Video, reading_video, writing_video

pytest.importorskip("cv2")

from benchmarks import tracking_scenes as scenes
from lookalike.track import read_registration

POSTER = scenes.picture("motorcycle")[200:310, 290:420]


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    monkeypatch.setattr("lookalike.track.training.train._VIEWS", 60)
    monkeypatch.setattr("lookalike.track.training.harvest._SYNTHESISED", 30)


def frame(left):
    pixels = np.full((240, 320, 3), 100, np.uint8)
    if left is not None:
        pixels[60:170, left : left + 130] = POSTER[..., None]
    return pixels


def test_a_poster_in_a_video_and_in_images(cli):
    Image.fromarray(POSTER).save("poster.png")
    with writing_video(Path("clip.avi"), 25) as append:
        for left in (40, 43, None, 150):
            append(frame(left))
    (run,) = cli("train tracker poster.png -o a.model --width 13 --val clip.avi --harvest clip.avi --json")
    assert run["val"] == {"frames": 4, "found": {"poster": 3}}
    records = cli("track a.model clip.avi -o overlay.mp4 --focal 400 --json")
    assert [(each["frame"], len(each["objects"])) for each in records] == [(0, 1), (1, 1), (2, 0), (3, 1)]
    (found,) = records[3]["objects"]
    assert np.allclose(found["corners"], [(150, 60), (280, 60), (280, 170), (150, 170)], atol=1.5)
    assert found["pose"]["translation"] == pytest.approx([-1, -6, 40], abs=0.6)
    with reading_video("overlay.mp4") as video:
        assert [np.ptp(each, axis=2).max() > 40 for each in video.frames] == [True, True, False, True]

    Path("shots/day").mkdir(parents=True)
    Image.fromarray(frame(9)).save("shots/day/a.png")
    Image.fromarray(frame(None)).save("shots/z.png")
    Path("shots/empty.jpg").touch()
    printed = cli("track a.model shots -o drawn")
    assert "a.png: poster around (74, 115)" in printed.out
    assert "z.png: nothing found" in printed.out
    assert "empty.jpg" in printed.err
    assert Path("drawn/day/a.jpg").exists()
    for line, message in {
        "track a.model": "give a video",
        "track a.model clip.avi shots": "one at a time",
        "track a.model clip.avi -o clip.avi --force": "write elsewhere",
        "track a.model shots -o a.mp4": "into a folder",
        "track a.model shots --focal 5": "focal length",
        "train tracker poster.png -o poster.png": "--force",
        "train tracker poster.png -o b.model --width 0": "positive",
        "train tracker poster.png -o b.model --harvest shots/z.png": "not clearly seen",
    }.items():
        assert message in cli(line, 1).err


def test_ctrl_c_ends_a_recording_and_keeps_its_overlay(cli, monkeypatch):
    def frames():
        yield from (frame(None), frame(None))
        raise KeyboardInterrupt

    monkeypatch.setattr(
        "lookalike.files.video.reading_video", lambda _: nullcontext(Video(frames(), 30, None))
    )
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "tracker-1.model", "a.model")
    assert cli("track a.model --camera 0 -o a.avi --json") == [{"frame": n, "objects": []} for n in (0, 1)]
    with reading_video("a.avi") as video:
        assert len(list(video.frames)) == 2


def test_a_mesh_with_a_table(cli):
    pose = scenes.box_pose(30, distance=90)
    Image.fromarray(
        scenes.box_frame(pose, [POSTER, POSTER.T.copy()] * 3, np.zeros((480, 640), np.uint8))
    ).save("a.png")
    lines = [f"v {x} {y} {z}" for x, y, z in scenes.BOX] + [
        f"f {a} {b} {c} {d}" for a, b, c, d in np.add(scenes.SIDES, 1)
    ]
    Path("box.obj").write_text("\n".join(lines))
    rows = np.hstack([scenes.CAMERA.project(pose.apply(scenes.BOX)), scenes.BOX])
    Path("marks.csv").write_text(
        "image,x,y,X,Y,Z\n" + "".join(f"a.png,{','.join(map(str, row))}\n" for row in rows)
    )
    assert "--register" in cli("train tracker box.obj -o a.model", 1).err
    cli("train tracker box.obj --register marks.csv -o a.model")
    ((found,),) = (each["objects"] for each in cli("track a.model a.png --focal 700 --json"))
    assert found["pose"]["translation"] == pytest.approx(pose.translation, abs=0.5)


@pytest.mark.parametrize(
    "text",
    [
        "image,x,y,X,Y,Z\nx y.png,1.5,2,3,4,5\n",
        '\ufeffx;y;"Image";X;Y;Z\r\n\r\n1,5;2;x y.png;3;4;5\r\n',
        "Corners\nZ\tY\tX\tv\tu\tfile\n5\t4\t3\t2\t1.5\tx y.png",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "marks.csv").write_text(text)
    (view,) = read_registration(tmp_path / "marks.csv")
    assert (view.image, view.pixels.tolist(), view.points.tolist()) == (
        tmp_path / "x y.png",
        [[1.5, 2]],
        [[3, 4, 5]],
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2,3,4,", "line 2 has no Z"),
        ("1,2,3,4,5\nTotal,1,2,3,4,5", "line 3 names no image"),
        ("1,2,nan,4,5", "X must be a number"),
    ],
)
def test_bad_cells_are_named(tmp_path, row, message):
    (tmp_path / "marks.csv").write_text(f"image,x,y,X,Y,Z\na.png,{row}\n")
    with pytest.raises(InputError, match=message):
        read_registration(tmp_path / "marks.csv")
