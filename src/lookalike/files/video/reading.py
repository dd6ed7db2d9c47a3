"""Decoding a video file or a camera a frame at a time."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.sources import note_source
from lookalike.base.types import Bytes, FilePath
from lookalike.files.images import ImageSource
from lookalike.files.video.capture import LONGEST_DAMAGE, opencv, opencv_name, packet_times
from lookalike.files.video.containers import Container, read_container
from lookalike.files.video.timeline import Timeline, timeline_for

Frames = FilePath | Iterable[ImageSource]
"""A video file, or any images in order."""

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".wmv", ".flv", ".ogv", ".mxf"}
    | {".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".h264", ".mjpeg", ".mjpg"}
)
_USUAL_RATE = 30.0


@dataclass(frozen=True)
class Video:
    frames: Iterator[Bytes]
    """Upright RGB images, decoded as they are asked for."""
    rate: float
    """Frames a second, as the file's header gives it."""
    count: int | None
    """How many frames the file stores, which is good only for showing progress. None for a camera."""
    timeline: Timeline | None = None
    """The frames' times if the rate varies. Otherwise frame n is shown at n / `rate` seconds."""


@contextmanager
def reading_video(source: FilePath | int) -> Iterator[Video]:
    """Open a video file, or the camera with this number."""
    cv2, path = opencv(), None
    if isinstance(source, int):
        name, capture = f"camera {source}", cv2.VideoCapture(source)
    else:
        name, path = f"the video {source}", Path(source).expanduser()
        if not path.is_file():  # OpenCV would take it for a web address or a pipeline.
            raise InputError(
                f"cannot read {name}: {'it is not a file' if path.exists() else 'it does not exist'}"
            )
        note_source(path)
        capture = cv2.VideoCapture(opencv_name(path))
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        if (first := capture.read()[1]) is None:
            reason = "absent or in use" if path is None else "damaged, or in an unknown format"
            raise InputError(f"cannot read {name}: it is {reason}")
        decoder = _Decoder(capture, name, path)
        yield Video(decoder.frames(first), decoder.rate, len(decoder.times) or None, decoder.timeline)
    finally:
        capture.release()


def each_frame(frames: Frames) -> Iterator[ImageSource]:
    if isinstance(frames, str | os.PathLike):
        with reading_video(frames) as video:
            yield from video.frames
    else:
        yield from frames


class _Decoder:
    def __init__(self, capture: Any, name: str, path: Path | None) -> None:
        self._cv2, self._capture, self._name = opencv(), capture, name
        rate = capture.get(self._cv2.CAP_PROP_FPS)
        self.rate: float = rate if 0 < rate < math.inf else _USUAL_RATE
        # Most formats store a length and no count. OpenCV then multiplies the length by the rate.
        self._promised = max(0, int(capture.get(self._cv2.CAP_PROP_FRAME_COUNT)))
        self._is_live = path is None
        self._container = read_container(path) if path else Container()
        self._is_sideways = round(capture.get(self._cv2.CAP_PROP_ORIENTATION_META)) % 180 == 90
        self.times = packet_times(path) if path else []
        self.timeline = timeline_for(self.times, self.rate, self._promised)
        if self._is_live:  # A camera's frames come as fast as they are asked for.
            self.timeline = Timeline(round(self.rate, 2), 1 / self.rate)

    def frames(self, first: Bytes) -> Iterator[Bytes]:
        read, reached = 0, 0.0
        for lost, frame in chain([(0, first)], self._later_frames()):
            stamp = monotonic() if self._is_live else self._capture.get(self._cv2.CAP_PROP_POS_MSEC) / 1000
            if lost:
                numbers = f"{read:,} to {read + lost - 1:,}"
                notice(f"Frames {numbers} of {self._name} are damaged, and are taken as black")
            for left in range(lost, -1, -1):  # Later frames keep their numbers.
                if self.timeline:
                    self.timeline.add(None if left else stamp)
                yield np.zeros_like(frame) if left else self._upright(frame)
            read, reached = read + lost + 1, max(reached, stamp)
        if self._is_cut_short(read, reached):
            share = f"{read:,} of {self._promised:,}" if read < self._promised else f"{read:,}"
            notice(f"Only {share} frames of {self._name} could be read: it may be cut short")

    def _later_frames(self) -> Iterator[tuple[int, Bytes]]:
        """Each frame, and how many were lost before it. A read fails at damage as it does at the end."""
        left, lost = max(self._promised, len(self.times)) - 1, 0
        while True:
            if (frame := self._capture.read()[1]) is not None:
                yield lost, frame
                left, lost = left - lost - 1, 0
            elif (lost := lost + 1) >= min(left, LONGEST_DAMAGE):
                return

    def _upright(self, frame: Bytes) -> Bytes:
        """OpenCV has applied the rotation, but not the mirror."""
        if self._container.is_mirrored:
            frame = self._cv2.flip(frame, 1 if self._is_sideways else 0)
        return np.asarray(self._cv2.cvtColor(frame, self._cv2.COLOR_BGR2RGB))

    def _is_cut_short(self, read: int, reached: float) -> bool:
        """Lengths are compared in time, since a count of frames says nothing if the rate varies."""
        length = self.times[-1] if self.times else 0.0
        if self._container.has_video_length:
            length = max(length, (self._promised - 1) / self.rate)
        if not self.timeline:  # Some formats have no times.
            reached = max(reached, (read - 1) / self.rate)
        slack = float(np.diff(self.times).max(initial=0)) if self.timeline else 1 / self.rate
        return self._container.is_cut or reached + slack < 0.9 * length  # Headers are often a little off.
