"""Reading and writing video a frame at a time, with OpenCV."""

import math
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.extras import from_extra
from lookalike.base.progress import notice
from lookalike.base.types import Bytes, FilePath
from lookalike.files.images import ImageSource
from lookalike.files.outputs import check_output, writing

Frames = FilePath | Iterable[ImageSource]
"""A video file, or any images in order."""

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".wmv", ".flv", ".ogv", ".mxf"}
    | {".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".h264", ".mjpeg", ".mjpg"}
)
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}  # Those that every wheel has.
_USUAL_RATE = 30.0
_LONGEST_GAP = 1000  # Frames


@dataclass(frozen=True)
class Video:
    frames: Iterator[Bytes]
    """Upright RGB images, decoded as they are asked for."""
    rate: float
    """Frames a second."""
    count: int | None
    """What the file's header promises, which is good only for showing progress. None for a camera."""


@contextmanager
def reading_video(source: FilePath | int) -> Iterator[Video]:
    """Open a video file, or the camera with this number."""
    cv2 = _opencv()
    if isinstance(source, int):
        name, capture = f"camera {source}", cv2.VideoCapture(source)
    else:
        name, path = f"the video {source}", Path(source).expanduser()
        if not path.is_file():  # OpenCV would take it for a web address or a pipeline.
            raise InputError(
                f"cannot read {name}: {'it is not a file' if path.exists() else 'it does not exist'}"
            )
        capture = cv2.VideoCapture(_name(path))
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        rate, count = capture.get(cv2.CAP_PROP_FPS), max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        if (first := capture.read()[1]) is None:
            reason = "absent or in use" if isinstance(source, int) else "damaged, or in an unknown format"
            raise InputError(f"cannot read {name}: it is {reason}")
        frames = (cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) for frame in _decoded(capture, first, count, name))
        yield Video(frames, rate if 0 < rate < math.inf else _USUAL_RATE, count or None)
    finally:
        capture.release()


def _decoded(capture: Any, first: Bytes, count: int, name: str) -> Iterator[Bytes]:
    """A read fails at a damaged frame as it does at the end, so it is tried again while more are promised."""
    yield first
    read, gap = 1, 0
    while True:
        if (frame := capture.read()[1]) is not None:
            if gap:
                notice(f"Frames {read:,} to {read + gap - 1:,} of {name} are damaged, and are taken as black")
            yield from (np.zeros_like(frame) for _ in range(gap))  # Later frames keep their numbers.
            yield frame
            read, gap = read + gap + 1, 0
        elif (gap := gap + 1) >= min(count - read, _LONGEST_GAP):
            break
    if read < 0.9 * count - 1:  # Headers are often a little off.
        notice(f"Only {read:,} of {count:,} frames of {name} could be read: it may be cut short")


def each_frame(frames: Frames) -> Iterator[ImageSource]:
    if isinstance(frames, str | os.PathLike):
        with reading_video(frames) as video:
            yield from video.frames
    else:
        yield from frames


@contextmanager
def writing_video(path: Path, rate: float, *, force: bool = False) -> Iterator[Callable[[Bytes], None]]:
    """Give a function that appends an RGB frame. The file appears when the block ends without error."""
    cv2 = _opencv()
    if (suffix := path.suffix.lower()) not in _CODECS:
        raise InputError(f"cannot write {path}: give it one of the suffixes {', '.join(_CODECS)}")
    check_output(path, force=force)
    writer, shapes = cv2.VideoWriter(), set()
    # OpenCV writes only to a name. The system's temporary folder may be too small for a video.
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, "draft" + suffix)

        def append(frame: Bytes) -> None:
            shapes.add(frame.shape)
            if len(shapes) > 1:
                raise InputError(f"cannot write {path}: the frames of a video must all have one size")
            # The encoder would cut off an odd row or column.
            even = np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), "edge")
            codec = cv2.VideoWriter.fourcc(*_CODECS[suffix])
            if not (writer.isOpened() or writer.open(_name(draft), codec, round(rate, 2), even.shape[1::-1])):
                raise LookalikeError(f"cannot write {path}: OpenCV cannot encode it; try .avi")
            writer.write(cv2.cvtColor(even, cv2.COLOR_RGB2BGR))

        try:
            yield append
        finally:
            writer.release()
        if not shapes:
            raise InputError(f"cannot write {path}: there are no frames")
        with draft.open("rb") as encoded, writing(path, force=force) as file:
            shutil.copyfileobj(encoded, file)


def _name(path: Path) -> str:
    """A path as OpenCV takes it: valid Unicode, and with no start that looks like a protocol."""
    return os.fsencode(path.resolve()).decode(errors="replace")


def _opencv() -> Any:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # FFmpeg complains of harmless flaws on stderr.
    return from_extra("opencv", "cv2", "video")
