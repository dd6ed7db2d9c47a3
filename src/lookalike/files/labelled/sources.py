"""The view of a set that segmenters are trained and scored on."""

from collections.abc import Sequence
from pathlib import Path

from lookalike.base.types import FilePath
from lookalike.files.annotations.dataset import Dataset
from lookalike.files.annotations.instances import Part
from lookalike.files.annotations.selection import Selection
from lookalike.files.annotations.sources import read_selection
from lookalike.files.labelled.legend import LabelledSet, Legend
from lookalike.files.labelled.masks import from_masks
from lookalike.files.labelled.polygons import from_outlines


def read_labelled(
    data: FilePath,
    part: Part | None = None,
    *,
    ignore: Sequence[int | str] | None = None,
    like: Legend | None = None,
    images: Sequence[Path] = (),
) -> LabelledSet:
    """The images in `images/` beside `masks/`, or those of COCO or LabelMe outlines.

    `ignore` lists the values or "#rrggbb" colours that mean unlabelled, in place of 255. With `like`, the
    values mean what they did in a model's training set. Given `images`, `data` may be their masks' folder.
    """
    dataset = read_selection(data, Selection(part, one_part=True), "masks", images)
    return as_labelled(dataset, ignore=ignore, like=like)


def as_labelled(
    dataset: Dataset, *, ignore: Sequence[int | str] | None = None, like: Legend | None = None
) -> LabelledSet:
    """The class of each pixel, from a set's masks or else from its outlines."""
    if any(sample.mask for sample in dataset.samples):
        return from_masks(dataset.samples, ignore, like)
    return from_outlines(dataset, ignore, like)
