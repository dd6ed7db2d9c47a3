"""`lookalike detect`"""

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Input, Inputs
from lookalike.base.errors import InputError
from lookalike.base.threads import parallel_map, set_threads

if TYPE_CHECKING:
    from lookalike.predict.detector import Detector


def detect(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `train detector` wrote.")],
    images: options.Images,
    min_score: Annotated[
        float | None,
        Option(metavar="S", help="Report scores of at least S, from 0 to 1. The default is the model's own."),
    ] = None,
    min_size: Annotated[
        float | None,
        Option(
            metavar="PIXELS",
            help="Seek objects down to this size, at least 8. The default follows the training boxes.",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Also draw what was found on each image.")
    ] = None,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="Also write a PNG in which the nth object's pixels are n.")
    ] = None,
    explain: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also draw the votes and training patches behind each object."),
    ] = None,
    coco: Annotated[Path | None, Option(metavar="FILE", help="Also write COCO results.")] = None,
    truth: Annotated[
        Path | None,
        Option(
            metavar="ANNOTATIONS",
            help="Print average precision. It ranks all candidates, so --json and --coco then hold those "
            "below the model's threshold too, unless --min-score is given.",
        ),
    ] = None,
    focal: Annotated[
        float | None,
        Option(metavar="PIXELS", help="The camera's focal length, for meshes. By default it is estimated."),
    ] = None,
    force: options.Force = False,
    device: options.Device = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find objects in images."""
    from lookalike.app.cli.detect_outputs import Pictures, Results
    from lookalike.files.images import or_image_error
    from lookalike.models import load_trained
    from lookalike.predict.detector import Detector

    set_threads(threads)
    detector: Detector = load_trained(model, Detector, "detector")
    threshold = detector.threshold(min_score)
    least = 0.0 if truth and min_score is None else threshold
    settings = _own_settings(detector, focal=focal, min_size=min_size)
    inputs = Inputs(images)
    results = Results(inputs, truth, coco, force=force)
    pictures = Pictures(detector, inputs, overlays=output, masks=masks, votes=explain, force=force)

    @or_image_error
    def answer(image: Input) -> list[dict[str, Any]]:
        found = detector.detect(image.path, least, **settings)
        pictures.write(image, [each for each in found if each.score >= threshold])
        results.add(image, found)
        return [each.as_json() for each in found]  # Without masks, as answers may wait in a queue.

    for image, objects in inputs.each("Detecting", parallel_map(answer, inputs.images)):
        if as_json:
            say_json({"image": image.path, "objects": objects})
        elif not truth:
            _print_objects(image.path, objects)
    results.finish(detector.labels, threshold, as_json=as_json)
    inputs.finish()


def _own_settings(detector: "Detector", **given: float | None) -> dict[str, Any]:
    """The options given that only one kind of detector takes."""
    settings = {name: value for name, value in given.items() if value is not None}
    for name in settings.keys() - inspect.signature(detector.detect).parameters.keys():
        trained_on = "meshes" if name == "focal" else "images"
        raise InputError(
            f"--{name.replace('_', '-')} is for detectors trained on {trained_on}, and this is not one"
        )
    return settings


def _print_objects(image: str, objects: list[dict[str, Any]]) -> None:
    say(image if objects else f"{image}: nothing found")
    for each in objects:
        x0, y0, x1, y1 = each["box"]
        say(f"  {each['score']:.2f}  {each['label']}  from ({x0:.0f}, {y0:.0f}) to ({x1:.0f}, {y1:.0f})")
