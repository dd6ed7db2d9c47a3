"""`lookalike segment`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Inputs
from lookalike.base.errors import InputError
from lookalike.base.threads import set_threads


def segment(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that `train segmenter` wrote.")],
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Images, folders of them, or videos.")],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Write palette PNGs with the training masks' values."),
    ] = None,
    overlays: Annotated[
        Path | None, Option(metavar="DIR", help="Draw the classes on each image or video, with a legend.")
    ] = None,
    probabilities: Annotated[
        Path | None, Option(metavar="DIR", help="Write TIFFs with a page for each class, from 0 to 255.")
    ] = None,
    explain: Annotated[
        Path | None, Option(metavar="DIR", help="Draw each image's textons, and the leaves' mean patches.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="DIR", help="Print accuracy and IoU against these masks or polygons.")
    ] = None,
    scale: Annotated[
        float | None,
        Option(
            metavar="FACTOR", help="Enlarge by this to match the training images. By default it is chosen."
        ),
    ] = None,
    tile: Annotated[
        int | None, Option(metavar="PIXELS", help="The side of a tile. It affects memory, not the labels.")
    ] = None,
    force: options.Force = False,
    device: options.Device = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Label every pixel of images or videos."""
    from lookalike.app.cli.segment_outputs import Job
    from lookalike.app.cli.segment_truth import Truth
    from lookalike.models import load_trained
    from lookalike.segment.model import Segmenter

    set_threads(threads)
    if not (output or overlays or probabilities or explain or truth):
        raise InputError("give -o DIR for the masks, or --truth DIR for scores alone")
    segmenter: Segmenter = load_trained(model, Segmenter, "segmenter")
    inputs = Inputs(images)
    scores = Truth(truth, segmenter.legend, inputs) if truth else None
    folders = {"mask": output, "overlay": overlays, "probabilities": probabilities, "textons": explain}
    job = Job(segmenter, inputs, folders, scores, scale=scale, tile=tile, force=force)
    for image, records in inputs.each("Segmenting", job.answers()):
        if as_json:
            for record in records:
                say_json({"image": image.path, "mask": None, **record})
        elif not scores:
            frames = f"{len(records):,} frames, the last " if "frame" in records[-1] else ""
            files = [records[-1][name] for name in folders if name in records[-1]]
            say(f"{image.path}: {frames}{', '.join(files)}")
    if scores and inputs.answered:
        scores.report(as_json=as_json)
    inputs.finish()
