"""COCO JSON: one file that lists images, categories, and objects with boxes, polygons or runs."""

from pathlib import Path
from typing import Any

from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.types import Doubles
from lookalike.files.annotations.frames import Frame
from lookalike.files.annotations.instances import AnnotatedImage, Annotations, Instance
from lookalike.files.annotations.locating import Locator
from lookalike.files.annotations.reading import class_name, coordinates, is_true, naming, read_json
from lookalike.files.annotations.runs import Runs


def read_coco(path: Path, locator: Locator) -> Annotations:
    """The images that the file lists, in its order."""
    content = read_json(path)
    for key in ("images", "annotations", "categories"):
        if not isinstance(content, dict) or not isinstance(content.get(key), list):
            raise InputError(f"{path} is neither a LabelMe file nor a COCO one: it has no list of {key!r}")
    records, categories = _by_id(path, content, "images"), _by_id(path, content, "categories")
    names = {}
    for key, record in records.items():
        with naming(f"{path}, image {key}"):
            names[key] = record["file_name"].strip()
    found = locator.frames_in(path, names.values())
    frames = {}
    for key, record in records.items():
        if names[key] in found:
            with naming(f"{path}, image {key}"):
                frames[key] = found[names[key]].shown_at(record.get("width"), record.get("height"))
    labels = {}
    for key, category in categories.items():
        with naming(f"{path}, category {key}"):
            labels[key] = class_name(category["name"])

    category_ids = {labels[key]: category["id"] for key, category in categories.items()}
    instances: dict[str, list[Instance]] = {key: [] for key in frames}
    brushed = 0
    for number, entry in enumerate(content["annotations"], 1):
        place = f"{path}, annotation number {number}"
        with naming(place):
            image, category = str(_id(entry["image_id"])), str(_id(entry["category_id"]))
            if image not in records:
                raise ValueError(f"no image has the id {image}")
        place = f"{path}, annotation {entry.get('id', f'number {number}')} on {names[image]}"
        with naming(place):
            if category not in labels:
                raise ValueError(f"no category has the id {category}")
            # Roboflow lists an unused category first, often under the name of a real one.
            category_ids[labels[category]] = categories[category]["id"]
            brushed += _is_brushed(entry)
            if image in frames:
                instances[image] += _instances(place, frames[image], labels[category], entry)
    if brushed:
        notice(f"{path}: CVAT marks every painted mask as a crowd; {brushed:,} are taken as single objects")
    images = (AnnotatedImage(frames[key].path, instances[key], records[key]["id"]) for key in frames)
    return Annotations(images, category_ids)


def _by_id(path: Path, content: dict[str, Any], section: str) -> dict[str, Any]:
    """Ids are compared as text, since converters mix 7 and "7"."""
    entries: dict[str, Any] = {}
    for number, entry in enumerate(content[section], 1):
        with naming(f"{path}, entry {number} of {section!r}"):
            entry["id"] = _id(entry["id"])
            if entries.setdefault(str(entry["id"]), entry) is not entry:
                raise ValueError(f"the id {entry['id']} is used twice")
    return entries


def _id(value: object) -> int | str:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, int | str):
        raise ValueError("an id must be a whole number or text")
    return value


def _is_brushed(entry: dict[str, Any]) -> bool:
    """CVAT, known by its attributes, sets `iscrowd` to say that a mask is stored as runs."""
    attributes = entry.get("attributes")
    from_cvat = isinstance(attributes, dict) and "occluded" in attributes
    return from_cvat and is_true(entry.get("iscrowd")) and isinstance(entry.get("segmentation"), dict)


def _instances(place: str, frame: Frame, label: str, entry: dict[str, Any]) -> list[Instance]:
    outlines, box = _outlines(frame, entry.get("segmentation") or []), None
    if entry.get("bbox") or not outlines:
        if (numbers := coordinates(entry["bbox"] or [])).shape != (4,):
            raise ValueError("its bbox must be four numbers: x, y, width and height")
        box = [*numbers[:2], *(numbers[:2] + numbers[2:])]
    crowd = is_true(entry.get("iscrowd")) and not _is_brushed(entry)
    return frame.instances(place, label, box, outlines=outlines, crowd=crowd)


def _outlines(frame: Frame, segmentation: Any) -> list[Doubles | Runs]:
    if isinstance(segmentation, dict):
        height, width = segmentation["size"]
        return [Runs.from_coco(segmentation["counts"], frame.shown_at(width, height).shown)]
    if segmentation and not isinstance(segmentation[0], list):  # One polygon, without the list around it.
        segmentation = [segmentation]
    polygons = [coordinates(polygon) for polygon in segmentation]
    if any(polygon.size % 2 for polygon in polygons):
        raise ValueError("its polygon has an odd number of coordinates")
    return [polygon.reshape(-1, 2) for polygon in polygons if polygon.size >= 6]
