"""Getting OpenCV, and listing a file's frames without decoding them."""

import os
from pathlib import Path
from typing import Any

from lookalike.base.extras import from_extra

LONGEST_DAMAGE = 1000
"""How many frames in a row may fail before a file is taken to have ended."""


def opencv() -> Any:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # FFmpeg complains of harmless flaws on stderr.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
    return from_extra("opencv", "cv2", "video")


def opencv_name(path: Path) -> str:
    """A path as OpenCV takes it: valid Unicode, and with no start that looks like a protocol."""
    return os.fsencode(path.resolve()).decode(errors="replace")


def packet_times(path: Path) -> list[float]:
    """When each stored frame is shown, in seconds and in rising order."""
    cv2 = opencv()
    capture = cv2.VideoCapture(opencv_name(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
    times, failures = [], 0
    try:
        while failures < LONGEST_DAMAGE:
            failures = 0 if capture.grab() else failures + 1
            if not failures:
                times.append(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
    finally:
        capture.release()
    return sorted(times)
