"""A folder of masks beside one of images: pairing them, and reading a mask's values as they are stored."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Array
from lookalike.files.annotations.frames import Frame
from lookalike.files.annotations.locating import Locator
from lookalike.files.annotations.reading import naming
from lookalike.files.decoders import hushed, open_header
from lookalike.files.deep_samples import read_tiff
from lookalike.files.images import orientation_of

_TAG = re.compile(r"^masks?[-_ ]|[-_. ](masks?|labels?|seg|segmentation|gt)$", re.IGNORECASE)


def pair_masks(masks: Sequence[Path], locator: Locator) -> dict[Path, Frame]:
    """Each mask's image: a.jpg for a.png, a.jpg.png or a_mask.png."""
    frames = locator.without(masks).frames_for({mask: _TAG.sub("", mask.stem) for mask in masks})
    owners: dict[Path, Path] = {}
    for mask, frame in frames.items():
        if owners.setdefault(frame.path, mask) != mask:
            raise InputError(f"{frame.path} has two masks, {owners[frame.path]} and {mask}: remove one")
    return frames


def read_mask(path: Path, frame: Frame) -> Array:
    """The value at each pixel of the upright, full-size image."""
    with naming(path), path.open("rb") as file:
        values = frame.as_tagged(*stored_mask(file))
        return np.asarray(frame.shown_at(*values.shape[::-1]).upright_pixels(values))


def stored_mask(file: BinaryIO) -> tuple[Array, int]:
    """A mask's values as they are stored, and its EXIF orientation."""
    try:
        with hushed():
            if tiff := read_tiff(file):
                samples, orientation, _ = tiff
            else:
                image = open_header(file)
                samples = np.atleast_3d(np.asarray(image.convert("L") if image.mode == "1" else image))
                orientation = orientation_of(
                    image
                )  # Only now, since some decoders turn the image themselves.
    except Exception as error:  # Decoders raise nearly every kind of error on damaged files.
        raise ValueError(f"the mask cannot be read: {error}") from error
    return _values(samples), orientation


def _values(samples: Array) -> Array:
    """Height × width palette indices or grey levels; for colours, 0xRRGGBB. What is transparent is 0."""
    colours = samples[..., : 1 if samples.shape[2] < 3 else 3]
    values: Array = colours[..., 0]
    if (colours != colours[..., :1]).any():
        values = values.astype(np.int32) << 16 | colours[..., 1].astype(np.int32) << 8 | colours[..., 2]
    if samples.shape[2] in (2, 4) and (alpha := samples[..., -1]).min() < alpha.max():
        opaque = alpha > alpha.max() / 2
        # A shape painted in black on nothing is held by the alpha channel alone.
        return np.where(opaque, values, 0) if values[opaque].any() else opaque * np.uint8(255)
    return values if samples.shape[2] in (1, 3) or samples[..., -1].any() else np.zeros_like(values)
