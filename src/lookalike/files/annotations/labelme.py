"""LabelMe: a JSON file of shapes for each image."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lookalike.base.types import Doubles
from lookalike.files.annotations.frames import Frame
from lookalike.files.annotations.instances import ANY_CLASS, AnnotatedImage, Annotations
from lookalike.files.annotations.locating import Locator
from lookalike.files.annotations.mask_files import stored_mask
from lookalike.files.annotations.reading import class_name, coordinates, left_out, naming, read_json
from lookalike.files.annotations.runs import Runs

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64).view(np.float64).reshape(-1, 2)


def read_labelme(files: Sequence[Path], locator: Locator) -> Annotations:
    """The image of each file. Shapes with one label and one group id are one object."""
    contents, stated = {}, {}
    for file in files:
        with naming(file):
            contents[file] = {**read_json(file), "imageData": None}  # That is a copy of the whole image.
            stated[file] = str(contents[file].get("imagePath") or "")
    thin: list[str] = []
    images = [_image(file, contents[file], frame, thin) for file, frame in locator.frames_for(stated).items()]
    left_out("as points and lines have no area", thin)
    return Annotations(filter(None, images))


def _image(file: Path, content: dict[str, Any], frame: Frame, thin: list[str]) -> AnnotatedImage | None:
    with naming(file):
        frame = frame.shown_at(content.get("imageWidth"), content.get("imageHeight"))
        shapes = list(content["shapes"])
    groups: dict[tuple[str, str], list[tuple[str, str, Doubles | Runs]]] = {}
    for number, shape in enumerate(shapes, 1):
        with naming(place := f"{file}, shape {number}"):
            kind = shape.get("shape_type") or "polygon"
            if kind in _WITHOUT_AREA:
                thin.append(place)
                continue
            group = place if shape.get("group_id") is None else str(shape["group_id"])
            part = place, kind, _outline(shape, kind, frame)
            groups.setdefault((class_name(shape["label"]), group), []).append(part)
    instances = []
    for (label, _), parts in groups.items():
        # A rectangle only says where an object is, so any other shape in its group is the mask.
        outlines = [outline for _, kind, outline in parts if kind != "rectangle"]
        box = None
        if corners := [each for _, kind, each in parts if kind == "rectangle" and not isinstance(each, Runs)]:
            box = [*np.vstack(corners).min(axis=0), *np.vstack(corners).max(axis=0)]
        with naming(place := parts[0][0]):
            if label != "_background_":
                label = ANY_CLASS if label == "__ignore__" else label
                instances += frame.instances(place, label, box, outlines=outlines, crowd=label == ANY_CLASS)
    # An image whose objects are marked only by points is not background.
    return AnnotatedImage(frame.path, instances) if groups or not shapes else None


def _outline(shape: dict[str, Any], kind: str, frame: Frame) -> Doubles | Runs:
    points = coordinates(shape["points"])
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 2:
        raise ValueError("its points must be two or more pairs of x and y")
    if kind == "circle":
        return np.asarray(points[0] + np.linalg.norm(points[1] - points[0]) * _CIRCLE)
    if kind == "mask":
        (width, height), (x, y) = frame.shown, points.min(axis=0).astype(int).tolist()
        piece = stored_mask(io.BytesIO(base64.b64decode(shape["mask"])))[0] > 0
        piece = piece[max(-y, 0) : max(height - y, 0), max(-x, 0) : max(width - x, 0)]
        return Runs.of(piece, (max(x, 0), max(y, 0)), frame.shown)
    if kind not in ("polygon", "rectangle", "oriented_rectangle", "rotation"):
        raise ValueError(f"the shape type {kind!r} is unknown; use polygons, rectangles, circles or masks")
    return points
