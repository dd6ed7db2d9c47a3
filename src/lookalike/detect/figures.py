"""Figure and ground: from the votes behind a hypothesis to a probability for each pixel, and to a mask.

All of it happens on sheets, which have the same size whatever the object's, so the cost is bounded.
"""

import mmap
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.special import expit

from lookalike.base.types import Array, Bools, Bytes, Doubles, Floats, Ints
from lookalike.detect import boxes
from lookalike.detect.descriptors import affine
from lookalike.detect.views import Photo, warped
from lookalike.detect.voting import SHEET_SPAN, back_project
from lookalike.files.saved import Contents, array_in
from lookalike.geometry.filtering import blurred
from lookalike.geometry.transforms import corners, transformed, translation

SHEET = 64
"""The side of a stored sheet, in pixels."""
SPLIT = 4
"""A figure map has this many values along each side of a cell."""

_COARSE, _FINE = 32, 96  # The sides of the sheets that are projected onto, and that masks are drawn on
_UNSUPPORTED = (
    0.15  # Where votes weigh this share of what they do elsewhere, ground is as likely as they say.
)
_MAP_WEIGHT, _COLOUR_WEIGHT, _LEANING = 3.0, 0.7, 0.3
_EDGE_REACH, _EDGE_CONTRAST = 1.5, 12.0  # In pixels of the sheet, and in grey levels


@dataclass(frozen=True)
class Examples:
    """A sheet of each training object, and one of its figure, from 0 to 255."""

    pictures: Bytes
    figures: Bytes

    def contents(self) -> Contents:
        return dict(vars(self))

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        pictures = array_in(contents, "pictures", "uint8", None, SHEET, SHEET, 3)
        return cls(pictures, array_in(contents, "figures", "uint8", len(pictures), SHEET, SHEET))


def sheet_frame(box: Array) -> Doubles:
    """The transform from the unit square to the sheet of a box."""
    (x, y), (width, height) = boxes.centres(box), SHEET_SPAN * boxes.sides(box)
    return np.array([[width, 0, x - width / 2], [0, height, y - height / 2], [0, 0, 1]])


def on_sheet(points: Array, owners: Array) -> Doubles:
    """Where points lie on the sheets of their boxes, from 0 to 1."""
    return np.asarray((points - boxes.centres(owners)) / (SHEET_SPAN * boxes.sides(owners)) + 0.5)


def figure_at(figure: Array, places: Array) -> Array:
    """The values of a sheet at places from 0 to 1. Beyond it, those of its border."""
    pixels = (places * len(figure)).astype(np.int64).clip(0, len(figure) - 1)
    return np.asarray(figure[pixels[..., 1], pixels[..., 0]])


def in_box(side: int, slack: float = 1.0) -> Bools:
    """The pixels of a sheet that lie in its box, enlarged by `slack`."""
    inside = np.abs((np.arange(side) + 0.5) / side - 0.5) < 0.5 * slack / SHEET_SPAN
    return np.asarray(inside & inside[:, None])


def back_projection(here: Doubles, there: Doubles, owners: Ints, support: Floats, figures: Bytes) -> Floats:
    """The log-odds of figure that votes give a sheet: the mean of their examples' figures, by their weight."""
    sums = np.zeros((2, _COARSE, _COARSE), np.float32)
    back_project(here, there, owners, support, figures, sums)
    figure, weight = sums
    usual = float((figure * weight).sum() / max(figure.sum(), 1e-20))
    chance = (figure / (weight + _UNSUPPORTED * usual + 1e-20)).clip(0.02, 0.98)
    return _resized(np.log(chance / (1 - chance)), SHEET)


def neighbourhoods(cells: Floats, window: Array, channels: int) -> Floats:
    """For the cells x0, y0, x1, y1, their own numbers and the leading ones of the eight cells around."""
    x0, y0, x1, y1 = window
    ys, xs = (
        np.arange(y0 - 1, y1 + 1).clip(0, len(cells) - 1),
        np.arange(x0 - 1, x1 + 1).clip(0, cells.shape[1] - 1),
    )
    around = sliding_window_view(cells[ys[:, None], xs, :channels], (3, 3, channels))
    return np.concatenate([around.reshape(y1 - y0, x1 - x0, -1), cells[y0:y1, x0:x1, channels:]], axis=2)


def sheet_window(box: Array, size: tuple[int, int]) -> Ints:
    """The whole cells of a grid that a box's sheet touches."""
    sheet = boxes.around(boxes.centres(box), SHEET_SPAN * boxes.sides(box))
    low = np.floor(sheet[:2]).clip(0, np.subtract(size, 1))
    return np.concatenate([low, np.ceil(sheet[2:]).clip(low + 1, size)]).astype(np.int64)


def figure_map(cells: Floats, box: Array, weights: Floats, channels: int) -> Floats:
    """Log-odds of figure on a box's sheet, read linearly from the cells. It sees edges inside a cell."""
    window = sheet_window(box, (cells.shape[1], len(cells)))
    values = affine(neighbourhoods(cells, window, channels), weights)
    rows, columns = values.shape[:2]
    values = values.reshape(rows, columns, SPLIT, SPLIT).swapaxes(1, 2).reshape(rows * SPLIT, -1)
    back = np.diag([SPLIT, SPLIT, 1]) @ translation(*-window[:2]) @ sheet_frame(box)
    back = back @ np.diag([1 / SHEET, 1 / SHEET, 1])
    return np.asarray(_MAP_WEIGHT * np.asarray(warped(Image.fromarray(values), back, (SHEET, SHEET), -1.0)))


def sharpened(odds: Floats, sheet: Doubles, photo: Photo) -> Floats:
    """Log-odds that also heed the object's own colours, and that change where the picture does."""
    picture = np.asarray(photo.cut(sheet, _FINE).convert("YCbCr"))
    odds = _resized(odds, _FINE)
    chance, shades = expit(2 * odds).ravel(), picture.reshape(-1, 3) >> 4
    colours = (shades[:, 0].astype(np.int64) << 8) + (shades[:, 1] << 4) + shades[:, 2]
    figure, ground = (
        np.bincount(colours, share, 4096) / (share.sum() + 1e-9) + 2e-3 for share in (chance, 1 - chance)
    )
    odds = odds + _COLOUR_WEIGHT * np.log(figure / ground).astype(np.float32)[colours].reshape(odds.shape)
    # The guided filter (He, Sun and Tang): locally, the answer is a linear function of brightness.
    grey = picture[..., 0].astype(np.float32)
    odds = odds.clip(-3, 3)
    light, mean, square, product = (blurred(each, _EDGE_REACH) for each in (grey, odds, grey**2, grey * odds))
    slope = (product - light * mean) / (square - light**2 + _EDGE_CONTRAST**2)
    odds = blurred(slope, _EDGE_REACH) * grey + blurred(mean - slope * light, _EDGE_REACH) + _LEANING
    return np.where(in_box(_FINE, 1.1), odds, np.float32(-3))


def drawn(odds: Floats, sheet: Doubles, size: tuple[int, int]) -> Bools:
    """The mask of the whole image."""
    # Untouched pages of a private mapping take no memory, so many masks of a large image stay small.
    memory = mmap.mmap(-1, size[0] * size[1], access=mmap.ACCESS_COPY)
    mask = np.frombuffer(memory, np.bool_).reshape(size[::-1])
    region = boxes.clipped(boxes.bounds(transformed(sheet, corners((1, 1)))), size)
    x0, y0, x1, y1 = np.rint(region).astype(int).tolist()
    if x0 < x1 and y0 < y1:
        back = np.diag([len(odds), len(odds), 1]) @ np.linalg.inv(sheet) @ translation(x0, y0)
        levels = Image.fromarray((128 + 40 * odds).clip(0, 255).astype(np.uint8))
        mask[y0:y1, x0:x1] = np.asarray(warped(levels, back, (x1 - x0, y1 - y0), 0)) >= 128
    return mask


def _resized(values: Array, side: int) -> Floats:
    return np.asarray(Image.fromarray(values).resize((side, side), Image.Resampling.BILINEAR))
