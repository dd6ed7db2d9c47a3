"""Objects marked in images, in the formats that labelling tools write."""

from lookalike.files.annotations.instances import ANY_CLASS, UNNAMED, AnnotatedImage, Annotations, Instance
from lookalike.files.annotations.parts import part_named
from lookalike.files.annotations.runs import Runs
from lookalike.files.annotations.sources import read_annotations

__all__ = [
    "ANY_CLASS",
    "UNNAMED",
    "AnnotatedImage",
    "Annotations",
    "Instance",
    "Runs",
    "part_named",
    "read_annotations",
]
