"""`lookalike track`"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Input, Inputs
from lookalike.base.errors import InputError
from lookalike.base.progress import task
from lookalike.base.threads import parallel_map, set_threads, thread_count

if TYPE_CHECKING:
    from lookalike.base.types import Bytes
    from lookalike.track.model import Sighting, Tracker

_Report = Callable[[int, str | None, list["Sighting"]], None]


def track(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `train tracker` wrote.")],
    sources: Annotated[
        list[str] | None, Argument(metavar="VIDEO|IMAGE...", help="A video; or images, or folders of them.")
    ] = None,
    camera: Annotated[
        int | None,
        Option(metavar="N", min=0, help="Read the camera with this number until Ctrl-C, which completes -o."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="VIDEO|DIR", help="Also draw what was found; for images, in a folder."
        ),
    ] = None,
    focal: Annotated[
        float | None,
        Option(metavar="PIXELS", help="The camera's focal length, for poses. By default it is estimated."),
    ] = None,
    force: options.Force = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find and follow known objects in a video, in images or before a camera."""
    from lookalike.models import load_trained
    from lookalike.track.model import Tracker

    use_threads(threads)
    tracker: Tracker = load_trained(model, Tracker, "tracker")
    if bool(sources) == (camera is not None):
        raise InputError("give a video, or images, or --camera N")

    def report(frame: int, image: str | None, sightings: list["Sighting"]) -> None:
        if as_json:
            origin = {"image": image} if image else {}
            say_json({"frame": frame, **origin, "objects": [each.as_json() for each in sightings]})
        else:
            say(f"{image or f'Frame {frame}'}: {'; '.join(map(_told, sightings)) or 'nothing found'}")

    if (source := video_among(sources) if sources else camera) is None:
        _in_images(tracker, Inputs(sources or []), report, output, focal, force)
    else:
        _in_video(tracker, source, report, output, focal, force)


def use_threads(threads: int | None) -> None:
    """Cap Lookalike's threads, and OpenCV's with them."""
    from lookalike.track.opencv import cv2

    set_threads(threads)
    cv2.setNumThreads(thread_count())


def video_among(sources: list[str]) -> Path | None:
    """The video, if that is what the arguments name."""
    from lookalike.files.video import VIDEO_SUFFIXES

    videos = [
        path for path in map(Path, sources) if path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()
    ]
    if videos and len(sources) > 1:
        raise InputError(f"{videos[0]} is a video: give one at a time, and without images")
    return videos[0] if videos else None


def _in_video(
    tracker: "Tracker",
    source: Path | int,
    report: _Report,
    output: Path | None,
    focal: float | None,
    force: bool,
) -> None:
    import numpy as np

    from lookalike.app.report.tracking import draw_sightings
    from lookalike.files.outputs import spare_inputs
    from lookalike.files.video import reading_video, writing_video

    if isinstance(source, Path):
        spare_inputs([output], [source])
    latest: deque[Bytes] = deque(maxlen=1)  # itertools.tee would hold on to dozens of frames.

    def remembered(frames: Iterable["Bytes"]) -> Iterator["Bytes"]:
        for frame in frames:
            latest.append(frame)
            yield frame

    with ExitStack() as stack:
        video = stack.enter_context(reading_video(source))
        append = None
        if output:
            overlay = writing_video(output, video.rate, force=force, timeline=video.timeline)
            append = stack.enter_context(overlay)
        advance = stack.enter_context(task("Tracking", video.count))
        if isinstance(source, int):  # Ctrl-C is how a recording ends, so it keeps the overlay.
            stack.enter_context(suppress(KeyboardInterrupt))
        for number, sightings in enumerate(tracker.follow(remembered(video.frames), focal)):
            if append:
                append(np.asarray(draw_sightings(latest[0], sightings)))
            advance(1)
            report(number, None, sightings)


def _in_images(
    tracker: "Tracker", inputs: Inputs, report: _Report, output: Path | None, focal: float | None, force: bool
) -> None:
    from lookalike.app.report.tracking import draw_on_image
    from lookalike.files.images import or_image_error
    from lookalike.files.outputs import write_image
    from lookalike.files.video import VIDEO_SUFFIXES

    if output and output.suffix.lower() in VIDEO_SUFFIXES:
        raise InputError(f"overlays of images go into a folder, not into the video {output}")
    overlays = inputs.outputs(output, ".jpg", force=force) if output else {}

    @or_image_error
    def answer(numbered: tuple[int, Input]) -> tuple[int, list["Sighting"]]:
        number, image = numbered
        sightings = tracker.track(image.path, focal)
        if output:
            picture = draw_on_image(image.path, sightings, tracker.value_range)
            write_image(overlays[image], picture, force=force)
        return number, sightings

    for image, (number, sightings) in inputs.each("Tracking", parallel_map(answer, enumerate(inputs.images))):
        report(number, image.path, sightings)
    inputs.finish()


def _told(found: "Sighting") -> str:
    x, y = found.corners.mean(axis=0)
    return f"{found.label} around ({x:.0f}, {y:.0f}), {found.inliers} of {found.checked} landmarks verified"
