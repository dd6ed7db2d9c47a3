"""Objects marked in images, in the formats that labelling tools write."""

from lookalike.files.annotations.instances import ANY_CLASS, AnnotatedImage, Annotations, Instance

__all__ = ["ANY_CLASS", "AnnotatedImage", "Annotations", "Instance"]
