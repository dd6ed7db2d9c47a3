"""Describing queries in parallel, and answering them a batch at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np
from PIL import Image

from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.threads import parallel_map
from lookalike.base.types import FilePath, Floats
from lookalike.features.feature import Feature
from lookalike.files.depth import Range
from lookalike.files.images import ImageError, ImageSource, LoadedImage, load_image

Answer = TypeVar("Answer")
_BATCH = 128


def vector_of(feature: Feature, image: LoadedImage, name: FilePath) -> Floats:
    """Describe an image, naming it if the feature fails: a user's function may raise anything."""
    try:
        return feature.describe(image.stencil if feature.reads_silhouettes else image.pixels)
    except ImageError as error:  # It has no such vector, which does not stop the other images.
        raise ImageError(os.fspath(name), error.reason) from error
    except Exception as error:
        cause = str(error) if isinstance(error, LookalikeError) else f"{type(error).__name__}: {error}"
        raise InputError(f"cannot describe {name} with {feature.name}: {' '.join(cause.split())}") from error


def answer_in_batches(
    images: Iterable[ImageSource],
    features: Sequence[Feature],
    value_range: Range | None,
    answer: Callable[..., Iterable[Answer]],
) -> Iterator[Answer | ImageError]:
    """Each image's answer, in order, or why it cannot be read. `answer` takes a matrix for each feature."""
    if _is_one_image(images):
        raise InputError("this takes a list of images; for one image, use the method without `_many`")
    distinct = dict.fromkeys(features)
    for feature in distinct:
        feature.prepare()

    def describe(source: ImageSource) -> list[Floats] | ImageError:
        name, vectors = source if isinstance(source, str | os.PathLike) else "the query", {}
        for feature in distinct:
            try:
                image = load_image(source, at_least=feature.side, value_range=value_range, keep_contrast=True)
                vectors[feature] = vector_of(feature, image, name)
            except ImageError as error:
                return error
        return [vectors[feature] for feature in features]

    def answers() -> Iterator[Answer | ImageError]:
        described = parallel_map(describe, images)
        while batch := list(islice(described, _BATCH)):
            read = [item for item in batch if not isinstance(item, ImageError)]
            found = iter(answer(*map(np.stack, zip(*read, strict=True))) if read else [])
            yield from (item if isinstance(item, ImageError) else next(found) for item in batch)

    return answers()


def _is_one_image(images: object) -> bool:
    """A path or an array can be iterated, but its pieces are not images."""
    if isinstance(images, np.ndarray):
        return images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4)
    return isinstance(images, str | bytes | os.PathLike | Image.Image)
