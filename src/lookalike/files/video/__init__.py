"""Reading and writing video a frame at a time, with OpenCV."""

from lookalike.files.video.reading import VIDEO_SUFFIXES, Frames, Video, each_frame, reading_video
from lookalike.files.video.timeline import Timeline
from lookalike.files.video.writing import writing_video

__all__ = ["VIDEO_SUFFIXES", "Frames", "Timeline", "Video", "each_frame", "reading_video", "writing_video"]
