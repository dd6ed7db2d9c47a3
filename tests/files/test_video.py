import sys

import numpy as np
import pytest

from lookalike.base.errors import InputError, LookalikeError
from lookalike.files.video import reading_video, writing_video

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]


def write(path, colours=COLOURS, *, force=False):
    with writing_video(path, 12.5, force=force) as append:
        for colour in colours:
            append(np.full((47, 65, 3), colour, np.uint8))


@pytest.mark.parametrize("name", ["é 100%d.MP4", "a.avi", "a.mkv", "a.mov"])
def test_frames_come_back_in_order_and_in_colour(tmp_path, name):
    write(tmp_path / name)
    with reading_video(tmp_path / name) as video:
        frames = np.array(list(video.frames))
    assert (video.rate, video.count, frames.shape) == (12.5, 3, (3, 48, 66, 3))
    np.testing.assert_allclose(frames.mean(axis=(1, 2)), COLOURS, atol=8)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_only_our_own_file_is_replaced_and_only_by_a_whole_one(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        write(path)
    write(path, force=True)
    write(path, COLOURS[:2])
    before = path.read_bytes()
    with pytest.raises(InputError, match="one size"), writing_video(path, 30, force=False) as append:
        append(np.zeros((32, 32, 3), np.uint8))
        append(np.zeros((32, 48, 3), np.uint8))
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_bad_files_are_named(tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    for name, cause in {"text.mp4": "damaged", "gone.mp4": "does not exist"}.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"), reading_video(tmp_path / name):
            pass
    with pytest.raises(InputError, match="suffixes"):
        write(tmp_path / "a.gif")
    with pytest.raises(InputError, match="no frames"):
        write(tmp_path / "a.mp4", [])


def test_a_file_cut_short_gives_its_frames_and_a_notice(tmp_path, caplog):
    write(path := tmp_path / "a.avi", COLOURS * 30)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with reading_video(path) as video:
        assert 0 < len(list(video.frames)) < 60
    assert "of 90 frames" in caplog.text


def test_frames_after_a_damaged_stretch_keep_their_numbers(tmp_path, caplog):
    write(path := tmp_path / "a.mp4", COLOURS * 30)
    data = bytearray(path.read_bytes())
    middle = (data.index(b"mdat") + data.index(b"moov")) // 2
    data[middle : middle + 500] = bytes(500)
    path.write_bytes(data)
    with reading_video(path) as video:
        colours = np.array([frame.mean(axis=(0, 1)) for frame in video.frames])
    assert len(colours) == 90
    assert not colours.any(axis=1).all()
    np.testing.assert_allclose(colours[-6:], COLOURS * 2, atol=8)
    assert "are damaged" in caplog.text


def test_a_camera_is_opened_by_its_number(tmp_path, monkeypatch):
    import cv2

    write(tmp_path / "0.avi")
    capture = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: capture(str(tmp_path / f"{number}.avi")))
    with reading_video(0) as video:
        assert next(video.frames).shape == (48, 66, 3)
    with pytest.raises(InputError, match="camera 1: it is absent"), reading_video(1):
        pass


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(LookalikeError, match=r"lookalike\[opencv\]"):
        write(tmp_path / "a.mp4")
