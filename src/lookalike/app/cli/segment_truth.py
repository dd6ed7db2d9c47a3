"""`lookalike segment --truth`"""

from pathlib import Path

from lookalike.app.cli.console import counted, say, say_json
from lookalike.app.cli.inputs import Input, Inputs
from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.types import Bytes
from lookalike.files.annotations import read_truth
from lookalike.files.annotations.selection import Originals
from lookalike.files.labelled import Legend, as_labelled
from lookalike.segment.scoring import Confusion


class Truth:
    """Pairs the images with their true masks, and scores the labels."""

    def __init__(self, place: Path, legend: Legend, inputs: Inputs) -> None:
        paths = [Path(path) for path in inputs.paths]
        truth = as_labelled(read_truth(place, paths, prefer="masks"), like=legend)
        self._place, self._confusion = place, Confusion(truth.legend.names)
        self.masks = [image.mask for image in truth.images]
        by_path = {image.path: image for image in truth.images}
        originals = Originals(by_path)
        self._truths = {
            each: by_path[path] for each in inputs.images if (path := originals.of(Path(each.path)))
        }
        if not self._truths:  # The images given are edited copies of those that lie beside the masks.
            namesakes = {each: originals.namesakes(Path(each.path)) for each in inputs.images}
            self._truths = {each: by_path[found[0]] for each, found in namesakes.items() if len(found) == 1}
        if not self._truths:
            raise InputError(
                f"{place} labels none of these images, but others such as {truth.images[0].path}"
            )
        if others := [image.path for image in inputs.images if image not in self._truths]:
            notice(f"No true mask, so not scored: {counted(len(others), 'image')}, such as {others[0]}")
        if unknown := truth.legend.names[len(legend) :]:
            notice(f"The model has no class {', '.join(unknown)}; those pixels count as wrong")

    def add(self, image: Input, labels: Bytes) -> None:
        """Take an image's labels, on any thread."""
        if truth := self._truths.get(image):
            if truth.size != labels.shape[::-1]:
                raise InputError(
                    f"{image.path} has another size than {truth.path}, to which its mask belongs"
                )
            self._confusion.add(truth.labels(), labels)

    def report(self, *, as_json: bool) -> None:
        scores = self._confusion.summary()
        if as_json:
            say_json({"truth": str(self._place), **scores})
            return
        width = max(len(each["name"]) for each in [*scores["classes"], {"name": "Class"}])
        say(f"{'Class':{width}}{'Pixels':>14}{'Accuracy':>10}{'IoU':>8}")
        for each in scores["classes"]:
            say(f"{each['name']:{width}}{each['pixels']:>14,}{each['accuracy']:>10.1%}{each['iou']:>8.3f}")
        say(
            f"{counted(scores['images'], 'image')}: global accuracy {scores['global_accuracy']:.1%}, "
            f"class-average accuracy {scores['class_average_accuracy']:.1%}, "
            f"mean IoU {scores['mean_iou']:.3f}"
        )
