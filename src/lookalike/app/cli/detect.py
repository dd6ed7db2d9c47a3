"""`lookalike detect`"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Input, Inputs
from lookalike.base.errors import InputError
from lookalike.base.threads import parallel_map, set_threads

if TYPE_CHECKING:
    from lookalike.geometry.detections import Detection


def detect(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `train detector` wrote.")],
    images: options.Images,
    min_score: Annotated[
        float | None,
        Option(metavar="S", help="Report scores of at least S, from 0 to 1. The default is the model's own."),
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Also draw what was found on each image.")
    ] = None,
    focal: Annotated[
        float | None,
        Option(metavar="PIXELS", help="The camera's focal length, for meshes. By default it is estimated."),
    ] = None,
    force: options.Force = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find objects in images."""
    from lookalike.app.report.overlays import draw_detections
    from lookalike.files.images import ImageError
    from lookalike.files.outputs import write_image
    from lookalike.models import load
    from lookalike.predict.detector import Detector

    set_threads(threads)
    detector = load(model)
    if not isinstance(detector, Detector):
        raise InputError(f"{model} holds a {detector.kind}, not a detector: make one with `train detector`")
    find = partial(detector.detect, min_score=detector.threshold(min_score))
    if focal is not None:
        from lookalike.shapes.indexing import ShapeIndex

        if not isinstance(detector, ShapeIndex):
            raise InputError(f"--focal is for detectors trained on meshes, and {model} is not one")
        find = partial(detector.detect, min_score=min_score, focal=focal)
    inputs = Inputs(images)
    overlays = inputs.outputs(output, ".jpg", force=force) if output else {}

    def answer(image: Input) -> "list[Detection] | ImageError":
        try:
            found = find(image.path)
            if overlays:
                write_image(overlays[image], draw_detections(image.path, found), force=force)
        except ImageError as error:
            return error
        return found

    for image, found in inputs.each("Detecting", parallel_map(answer, inputs.images)):
        if as_json:
            say_json({"image": image.path, "objects": [each.as_json() for each in found]})
        else:
            _print_objects(image.path, found)
    inputs.finish()


def _print_objects(image: str, found: "list[Detection]") -> None:
    say(image if found else f"{image}: nothing found")
    for each in found:
        x0, y0, x1, y1 = each.box
        say(f"  {each.score:.2f}  {each.label}  from ({x0:.0f}, {y0:.0f}) to ({x1:.0f}, {y1:.0f})")
