"""Encoding a video, which replaces the old file only once it is known to be whole."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.types import Bytes
from lookalike.files.outputs import check_output, writing
from lookalike.files.video.capture import opencv, opencv_name, packet_times
from lookalike.files.video.containers import read_container
from lookalike.files.video.timeline import Timeline

_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}  # Those that every wheel has.


@contextmanager
def writing_video(
    path: Path, rate: float, *, force: bool = False, timeline: Timeline | None = None
) -> Iterator[Callable[[Bytes], None]]:
    """Give a function that appends an RGB frame. The file appears when the block ends without error.

    With the `timeline` of a video that is being read, each frame is shown when that video's frame is.
    """
    opencv()
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"cannot write {path}: give it one of the suffixes {', '.join(_CODECS)}")
    check_output(path, force=force)
    # OpenCV writes only to a name. The system's temporary folder may be too small for a video.
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        draft = Path(folder, "draft" + path.suffix.lower())
        encoder = _Encoder(path, draft, timeline.rate if timeline else round(rate, 2), timeline)
        try:
            yield encoder.append
            encoder.finish()
        finally:
            encoder.release()
        with draft.open("rb") as encoded, writing(path, force=force) as file:
            shutil.copyfileobj(encoded, file)


class _Encoder:
    """OpenCV writes at a steady rate only, so a frame that lasts longer is repeated."""

    def __init__(self, path: Path, draft: Path, rate: float, timeline: Timeline | None) -> None:
        self._path, self._draft, self._rate, self._timeline = path, draft, rate, timeline
        self._cv2 = opencv()
        self._writer = self._cv2.VideoWriter()
        self._shape: tuple[int, ...] | None = None
        self._latest: Bytes | None = None
        self._appended = self._written = 0

    def append(self, frame: Bytes) -> None:
        if self._shape not in (None, frame.shape):
            raise InputError(f"cannot write {self._path}: the frames of a video must all have one size")
        self._shape = frame.shape
        # The encoder would cut off an odd row or column.
        even = np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), "edge")
        if self._latest is None:
            self._open(even.shape[1::-1])
        self._show_latest_until(self._start_of(self._appended))
        self._latest = self._cv2.cvtColor(even, self._cv2.COLOR_RGB2BGR)
        self._appended += 1

    def finish(self) -> None:
        """Close the draft and read it back, since OpenCV does not report every write that fails."""
        if self._latest is None:
            raise InputError(f"cannot write {self._path}: there are no frames")
        duration = self._timeline.last_duration if self._timeline else 0
        self._show_latest_until(self._start_of(self._appended - 1) + max(duration, 1 / self._rate))
        self.release()
        container = read_container(self._draft)
        if container.is_cut or not container.states_size or len(packet_times(self._draft)) != self._written:
            raise self._failure("the video could not be read back")

    def release(self) -> None:
        self._writer.release()

    def _open(self, size: tuple[int, ...]) -> None:
        codec = self._cv2.VideoWriter.fourcc(*_CODECS[self._draft.suffix])
        if not self._writer.open(opencv_name(self._draft), self._cv2.CAP_FFMPEG, codec, self._rate, size):
            raise self._failure("OpenCV cannot encode it; try .avi")

    def _start_of(self, number: int) -> float:
        return self._timeline.starts[number] if self._timeline else number / self._rate

    def _show_latest_until(self, time: float) -> None:
        while self._written < round(time * self._rate):
            if self._writer.write(self._latest) is False:  # Older releases return None.
                raise self._failure("OpenCV could not encode a frame")
            self._written += 1

    def _failure(self, reason: str) -> LookalikeError:
        """OpenCV keeps the system's error to itself, so a further write to the draft finds it out."""
        try:
            with self._draft.open("ab") as file:
                file.write(bytes(2**20))
        except OSError as error:
            reason = error.strerror or reason
        return LookalikeError(f"cannot write {self._path}: {reason}")
