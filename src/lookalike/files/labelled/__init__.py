"""Images with a class for each pixel, or for a few: from masks, scribbles or polygons."""

from lookalike.files.labelled.legend import UNLABELLED, LabelledImage, LabelledSet, Legend
from lookalike.files.labelled.sources import as_labelled, read_labelled

__all__ = ["UNLABELLED", "LabelledImage", "LabelledSet", "Legend", "as_labelled", "read_labelled"]
