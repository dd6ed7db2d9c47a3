"""Pictures of a solid object, tied to its mesh by a few points that the user has marked."""

import math
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lookalike.base.errors import InputError
from lookalike.base.types import Doubles, FilePath
from lookalike.files.annotations.locating import Locator
from lookalike.files.folders import has_image_suffix
from lookalike.files.images import ImageSource
from lookalike.files.key_columns import WHOLE
from lookalike.files.resolver import spellings
from lookalike.files.tables import Row, read_table
from lookalike.geometry.transforms import Size
from lookalike.track.pnp import find_pose, projection_of
from lookalike.track.surfaces import Surface, project

_WORST_ERROR = 0.03  # Of the marked points' extent


class Registered(NamedTuple):
    """A picture of a solid object, and the pixels at which it shows some points of the mesh."""

    image: ImageSource
    pixels: ArrayLike  # n × 2, in the upright, full-size image
    points: ArrayLike  # n × 3, in the mesh's coordinates


def read_registration(path: FilePath) -> list[Registered]:
    """The pictures in a table with the columns image, x, y, X, Y and Z. Paths are relative to the table."""
    path = Path(path).expanduser()
    marks = defaultdict(list)
    rows = read_table(path, lambda cell: WHOLE * _is_image(cell), cased=True)
    columns = _columns(path, {heading for row in rows for heading in row.values})
    found = Locator(path.parent).search(path.parent, path.stem, {row.key: [row.key] for row in rows})
    for row in rows:
        if not _is_image(row.key):
            raise InputError(f"{path}, {row.place} names no image")
        image = found[row.key][0] if len(found[row.key]) == 1 else path.parent / spellings(row.key)[0]
        marks[image].append([_number(path, row, name) for name in columns])
    return [Registered(image, np.array(rows)[:, :2], np.array(rows)[:, 2:]) for image, rows in marks.items()]


def _is_image(cell: str) -> bool:
    return has_image_suffix(spellings(cell)[-1])


def _columns(path: Path, headings: set[str]) -> list[str]:
    """The headings of the pixel and of the point. Case matters only where it tells the two apart."""
    if headings >= set("xyXYZ"):
        return list("xyXYZ")
    spellings = [headings & {letter, letter.upper()} for letter in "uvxyz"]
    if any(len(each) != 1 for each in spellings):
        raise InputError(
            f"{path} needs filled columns x and y (or u and v) for the pixel, and X, Y and Z for the point "
            f"of the mesh; it has {', '.join(sorted(headings)) or 'none'}"
        )
    return [each.pop() for each in spellings]


def _number(path: Path, row: Row, column: str) -> float:
    if (cell := row.values.get(column)) is None:
        raise InputError(f"{path}, {row.place} has no {column}")
    with suppress(ValueError):
        if math.isfinite(number := float(cell)):
            return number
    raise InputError(f"{path}, {row.place}: {column} must be a number such as 12.5, not {cell!r}")


def registered_projection(view: Registered, surface: Surface, size: Size) -> Doubles:
    """The projection that the marked points give, unless they contradict each other or the mesh."""
    name = view.image if isinstance(view.image, str | Path) else "a registered picture"
    pixels, points = np.asarray(view.pixels, float), np.asarray(view.points, float)
    if pixels.shape[1:] != (2,) or points.shape != (len(pixels), 3) or len(np.unique(points, axis=0)) < 4:
        raise InputError(f"{name} needs four or more different points, each with x, y and X, Y, Z")
    if not ((pixels >= 0) & (pixels <= size)).all():
        raise InputError(f"a point of {name} lies outside its {size[0]} × {size[1]} pixels")
    low, high = surface.bounds.min(axis=0), surface.bounds.max(axis=0)
    extent, slack = np.ptp(points, axis=0).max(), 0.05 * (high - low).max()
    if not ((points >= low - slack) & (points <= high + slack)).all() or extent < 3 * slack:
        raise InputError(f"the points of {name} must be spread over the mesh, and in the mesh's own units")
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if spreads[1] < 0.02 * spreads[0] or not (found := find_pose(points, pixels, size)):
        raise InputError(f"the points of {name} give no pose: mark some that do not lie on a line")
    projection = projection_of(*found)
    errors = np.linalg.norm(project(projection, points) - pixels, axis=1)
    if errors.max() > _WORST_ERROR * np.ptp(pixels, axis=0).max():
        x, y = pixels[errors.argmax()]
        raise InputError(
            f"no pose fits the points of {name}: ({x:g}, {y:g}) is {errors.max():.0f} pixels off; "
            "check it, and that the axes are not mirrored"
        )
    return projection
