"""What `lookalike detect` gives besides the list of objects: pictures, COCO results and scores."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from lookalike.app.cli.console import counted, say, say_json
from lookalike.app.cli.inputs import Input, Inputs
from lookalike.app.report.overlays import draw_detections, numbered_mask, stacked
from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.detect.coco_results import coco_result, write_coco_results
from lookalike.detect.scoring import Scorer
from lookalike.files.annotations import AnnotatedImage, Annotations, read_truth
from lookalike.files.outputs import check_output, spare_inputs, write_image
from lookalike.geometry.detections import Detection
from lookalike.predict.detector import Detector

if TYPE_CHECKING:
    from lookalike.detect.model import ShapeModel

_MOST_EXPLAINED = 20
_COLUMNS = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "precision": "Precision", "recall": "Recall"}


class Pictures:
    """The files to draw for each image. Their places are checked before any time is spent."""

    def __init__(
        self,
        detector: Detector,
        inputs: Inputs,
        *,
        overlays: Path | None,
        masks: Path | None,
        votes: Path | None,
        force: bool,
    ) -> None:
        if (masks or votes) and detector.kind != "implicit shape model":
            raise InputError("--masks and --explain are for detectors trained on images, and this is not one")
        self._detector, self._force = detector, force
        wanted = (overlays, ".jpg"), (masks, ".png"), (votes, ".votes.jpg")
        self._overlays, self._masks, self._votes = (
            inputs.outputs(folder, suffix, force=force) if folder else {} for folder, suffix in wanted
        )

    def write(self, image: Input, found: list[Detection]) -> None:
        """Draw all that was asked for."""
        value_range = self._detector.value_range
        if self._overlays:
            write_image(
                self._overlays[image], draw_detections(image.path, found, value_range), force=self._force
            )
        if self._masks:
            write_image(self._masks[image], numbered_mask(image.path, found), force=self._force)
        if self._votes:
            from lookalike.app.report.votes import draw_votes

            model = cast("ShapeModel", self._detector)
            rows = [draw_votes(model, image.path, each) for each in found[:_MOST_EXPLAINED]]
            picture = stacked(rows) if rows else draw_detections(image.path, [], value_range)
            write_image(self._votes[image], picture, force=self._force)


class Results:
    """Gathers detections for `--truth` and `--coco`, so that those written are the ones that were scored."""

    def __init__(self, inputs: Inputs, truth: Path | None, coco: Path | None, *, force: bool) -> None:
        self._truth, self._coco, self._force = truth, coco, force
        if coco:
            spare_inputs([coco], [truth], "holds the annotations: give --coco another file")
            check_output(coco, force=force)
        paths = [Path(path) for path in inputs.paths]
        self._annotations = read_truth(truth, paths).annotations() if truth else Annotations()
        self._scorer = Scorer(self._annotations)
        self._ids: dict[Input, int | str] = {image: number for number, image in enumerate(inputs.images, 1)}
        self._annotated = self._pair(inputs.images) if truth else {}
        self._ids |= {image: known.id for image, known in self._annotated.items() if known.id is not None}
        self._records: dict[Input, list[dict[str, Any]]] = {image: [] for image in inputs.images}

    def _pair(self, images: list[Input]) -> dict[Input, AnnotatedImage]:
        known = {image: self._scorer.truth_of(image.path) for image in images}
        first = {annotated: image for image, annotated in reversed(known.items()) if annotated}
        if not first:
            other = self._annotations[0].path
            raise InputError(f"{self._truth} annotates none of these images, but others such as {other}")
        if strangers := [image.path for image, annotated in known.items() if not annotated]:
            notice(
                f"Not annotated, so not scored: {counted(len(strangers), 'image')}, such as {strangers[0]}"
            )
        if len(first) < len(self._annotations):
            notice(f"Scoring {len(first):,} of the {len(self._annotations):,} images in {self._truth}")
        return {image: annotated for annotated, image in first.items()}

    def add(self, image: Input, found: list[Detection]) -> None:
        """Take an image's detections, on any thread."""
        if image in self._annotated:
            self._scorer.add(self._annotated[image], found)
        elif self._truth:
            return
        if self._coco:
            self._records[image] = [
                coco_result(each, self._class_of(each.label), image.within, self._ids[image])
                for each in found
            ]

    def finish(self, labels: Sequence[str], threshold: float, *, as_json: bool) -> None:
        """Write the results and print the scores."""
        classes = {self._class_of(label) for label in labels}
        if self._coco:
            records = [record for each in self._records.values() for record in each]
            write_coco_results(
                self._coco, records, [*classes], self._annotations.category_ids, force=self._force
            )
        if not self._truth:
            return
        if unknown := [label for label in self._scorer.labels if label not in classes]:
            notice(f"The model has no class called {', '.join(unknown)}; each counts with an AP of 0")
        summary = self._scorer.summary(threshold)
        if as_json:
            say_json({"truth": str(self._truth), **summary})
        else:
            _print_scores(summary)

    def _class_of(self, label: str) -> str:
        return label if label in self._annotations.category_ids else self._scorer.class_of(label)


def _print_scores(summary: dict[str, Any]) -> None:
    say(
        f"{counted(summary['images'], 'image')}. Precision and recall are for scores of at least "
        f"{summary['threshold']:.2f}, at an IoU of 0.5."
    )
    rows = []
    for kind in ("boxes", "masks"):
        if figures := summary[kind]:
            rows.append((kind.capitalize(), figures))
            if len(figures["classes"]) > 1:
                rows += [(f"  {label}", each) for label, each in figures["classes"].items()]
    width = max(len(name) for name, _ in rows)
    say(" " * width + "".join(f"{heading:>10}" for heading in ("Objects", *_COLUMNS.values())))
    for name, figures in rows:
        cells = ("-" if figures[column] is None else f"{figures[column]:.3f}" for column in _COLUMNS)
        say(f"{name:<{width}}{figures['objects']:>10,}" + "".join(f"{cell:>10}" for cell in cells))
