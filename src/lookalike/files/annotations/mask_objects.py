"""Telling objects apart in masks that are binary, or have a value for each object or for each class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from lookalike.base.threads import parallel_map
from lookalike.base.types import Array, Bools
from lookalike.files.annotations.frames import Frame
from lookalike.files.annotations.instances import UNNAMED, AnnotatedImage, Annotations
from lookalike.files.annotations.locating import Locator, folders_up
from lookalike.files.annotations.mask_files import pair_masks, read_mask
from lookalike.files.annotations.reading import naming
from lookalike.files.annotations.runs import Runs
from lookalike.files.annotations.yolo import read_classes

MAX_OBJECTS = 20_000
"""In one mask."""

_VOID = 255
_CRUMB = 1 / 25  # Of the largest region's area: an object a fifth as long as it is still whole.
_REACH = 0.1  # Of a region's length: the gap across which crumbs belong to it.
_SPECK = 16  # Pixels.


@dataclass(frozen=True)
class _Scheme:
    """What the values mean. That is decided over the whole set: a single mask may show too little."""

    names: dict[int, str]
    """The class of each value, in masks of classes."""
    label: str
    binary: bool
    inverted: bool
    void: bool


def read_mask_objects(masks: Sequence[Path], locator: Locator) -> Annotations:
    """The image of each mask, with the objects in it."""
    frames = pair_masks(masks, locator)
    class_list = next(
        filter(None, (locator.child(up, "classes.txt") for up in folders_up(masks[0].parent))), None
    )

    def survey(mask: Path) -> tuple[set[float], float]:
        values = _hardened(mask, frames[mask])
        border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
        return set(np.unique(values).tolist()) - {0}, float((border != 0).mean())

    def annotate(mask: Path) -> AnnotatedImage:
        frame = frames[mask]
        with naming(mask):
            found = _objects(_hardened(mask, frame), scheme)
            each = (frame.instances(str(mask), label, outlines=[runs]) for label, runs in found)
            return AnnotatedImage(frame.path, [instance for one in each for instance in one])

    scheme = _scheme(list(parallel_map(survey, frames)), read_classes(class_list).names if class_list else {})
    return Annotations(parallel_map(annotate, frames))


def _scheme(surveys: list[tuple[set[float], float]], classes: dict[int, str]) -> _Scheme:
    names = {value: name for value, name in classes.items() if name.strip("_").casefold() != "background"}
    others = set().union(*(values for values, _ in surveys)) - {_VOID}
    binary = all(len(values) <= 1 for values, _ in surveys)
    return _Scheme(
        names if len(names) > 1 else {},
        next(iter(names.values()), UNNAMED),
        binary,
        inverted=binary and sum(border for _, border in surveys) > 0.9 * len(surveys),
        # After values that count up from 1, 255 is the usual mark for outlines and unsure pixels.
        void=not binary and max(others) <= min(2 * len(others), _VOID - 2),
    )


def _hardened(mask: Path, frame: Frame) -> Array:
    """The mask's values, or figure and ground if smoothing or JPEG has blurred a binary mask."""
    values = read_mask(mask, frame)
    top = values.max()
    between = ((values != 0) & (values != top))[1:, 1:]
    flat = between & (values[1:, 1:] == values[:-1, 1:]) & (values[1:, 1:] == values[1:, :-1])
    lossy = mask.suffix.lower() in (".jpg", ".jpeg")
    if not lossy and flat.sum() >= between.sum() / 4:
        return values
    if top > 0xFFFF:
        values = np.maximum.reduce([values >> shift & 0xFF for shift in (0, 8, 16)])
    figure = values > max(values.max() / 2, 32 if lossy else 0)
    if (
        lossy
        and (flat & (np.abs(values[1:, 1:] / max(values.max(), 128) - 0.5) < 0.3)).sum() > figure.sum() / 20
    ):
        with naming(mask):
            raise ValueError("JPEG blurs the values that tell objects apart; save the masks as PNG")
    return figure * np.uint8(255)


def _objects(values: Array, scheme: _Scheme) -> Iterator[tuple[str, Runs]]:
    if scheme.names:
        for value in np.unique(values).tolist():
            if value in scheme.names:
                yield from ((scheme.names[value], runs) for runs in _pieces(_regions(values == value)))
            elif value not in (0, _VOID):
                raise ValueError(f"the value {value} has no line in classes.txt, which counts from 0")
    elif scheme.binary:
        yield from ((scheme.label, runs) for runs in _pieces(_regions((values != 0) != scheme.inverted)))
    else:
        kept = np.setdiff1d(values, [0, _VOID] if scheme.void else [0])
        numbers = np.where(np.isin(values, kept), np.searchsorted(kept, values) + 1, 0)
        yield from ((scheme.label, runs) for runs in _pieces(numbers))


def _pieces(numbers: Array) -> Iterator[Runs]:
    _check_count(numbers.max())
    for number, window in enumerate(ndimage.find_objects(numbers), 1):
        if window:
            yield Runs.of(numbers[window] == number, (window[1].start, window[0].start), numbers.shape[::-1])


def _regions(figure: Bools) -> Array:
    """Number the connected regions. A crumb, such as a hoof cut off by grass, joins a large one near it."""
    numbers, count = ndimage.label(figure, np.ones((3, 3)))
    _check_count(count)
    if count < 2:
        return np.asarray(numbers)
    areas = np.bincount(numbers.ravel())[1:]
    spans = np.array(
        [[(axis.start, axis.stop) for axis in window] for window in ndimage.find_objects(numbers)]
    )
    large = np.flatnonzero(areas >= _CRUMB * areas.max())
    starts, stops = spans[large, :, 0], spans[large, :, 1]
    owners = np.arange(count + 1, dtype=np.int32)
    for crumb in np.flatnonzero(areas < _CRUMB * areas.max()):
        gaps = np.maximum(starts - spans[crumb, :, 1], spans[crumb, :, 0] - stops).max(axis=1)
        nearest = gaps.argmin()
        if gaps[nearest] <= _REACH * (stops - starts)[nearest].max():
            owners[crumb + 1] = large[nearest] + 1
        elif areas[crumb] < _SPECK:
            owners[crumb + 1] = 0
    return np.asarray(owners[numbers])


def _check_count(count: int) -> None:
    if count > MAX_OBJECTS:
        raise ValueError(f"it has {count:,} regions, and the limit for a mask is {MAX_OBJECTS:,}")
