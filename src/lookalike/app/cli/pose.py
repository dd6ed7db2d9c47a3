"""`lookalike predict` with a saved body-pose model."""

from dataclasses import asdict
from pathlib import Path

from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Input, Inputs
from lookalike.base.progress import notice
from lookalike.base.threads import parallel_map
from lookalike.files.images import or_image_error
from lookalike.files.outputs import write_csv, write_image
from lookalike.pose.model import PoseEstimate, PoseModel
from lookalike.pose.overlay import draw_skeleton
from lookalike.pose.skeleton import COLUMNS


def estimate(
    model: PoseModel, inputs: Inputs, *, as_json: bool, csv: Path | None, overlays: Path | None, force: bool
) -> None:
    """Print a pose for each image, write the files asked for, and finish `inputs`."""
    drawn = inputs.outputs(overlays, ".png", force=force) if overlays else {}

    @or_image_error
    def answer(image: Input) -> PoseEstimate:
        pose = model.predict(image.path)
        if drawn:
            write_image(drawn[image], draw_skeleton(image.path, pose), force=force)
        return pose

    rows = []
    for image, pose in inputs.each("Estimating", parallel_map(answer, inputs.images)):
        if as_json:
            fields = {"prediction": pose.prediction, "confidence": pose.confidence}
            evidence = {
                "examples": list(map(asdict, pose.examples)),
                "overlay": str(drawn[image]) if drawn else None,
            }
            say_json({"image": image.path, **fields, **evidence})
        else:
            _print(image.path, pose)
        if csv:
            rows.append([image.path, pose.confidence, *pose.prediction.values()])
    if csv and rows:
        write_csv(csv, ["image", "confidence", *COLUMNS], rows, force=force)
        notice(f"Wrote {csv}")
    inputs.finish()


def _print(path: str, pose: PoseEstimate) -> None:
    angles, nearest = {name: round(value) for name, value in pose.prediction.items()}, pose.examples[0]
    say(f"{path}: turn {angles['turn']}°, lean {angles['lean']}°  (confidence {pose.confidence:.2f})")
    for side in "left", "right":
        bends = (
            f"{joint} {angles[f'{side}_{joint}_flexion']}°" for joint in ("shoulder", "elbow", "hip", "knee")
        )
        say(f"  {side + ' flexion':15}{', '.join(bends)}")
    say(f"  {'most like':15}{nearest.clip}, frame {nearest.frame}")
