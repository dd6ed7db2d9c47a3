"""Small annotated sets, written as the tools write them."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from lookalike.files.annotations import read_annotations

BOX = (10, 8, 30, 24)


def write(path, content):
    """Text, JSON or an array of pixels."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def pictures(*paths, size=(80, 40)):
    for path in paths:
        write(path, np.full(size[::-1], 128, np.uint8))


def coco(*names, size=(80, 40), **entry):
    """One cat on the first image."""
    images = [
        {"id": at, "file_name": name, "width": size[0], "height": size[1]} for at, name in enumerate(names)
    ]
    cat = {"id": 5, "image_id": 0, "category_id": 3, "bbox": [10, 8, 20, 16], "iscrowd": 0, **entry}
    return {"images": images, "annotations": [cat], "categories": [{"id": 3, "name": "cat"}]}


def voc(name="a.png", label="cat", box=(11, 9, 30, 24), more=""):
    sides = "".join(
        f"<{tag}>{side}</{tag}>" for tag, side in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return (
        f"<annotation><filename>{name}</filename><size><width>80</width><height>40</height></size>"
        f"<object><name>{label}</name>{more}<bndbox>{sides}</bndbox></object></annotation>"
    )


def labelme(*shapes, name="a.png"):
    keys = "label", "shape_type", "points", "group_id", "mask"
    shapes = [dict(zip(keys, shape, strict=False)) for shape in shapes]
    return {"shapes": shapes, "imagePath": name, "imageWidth": 80, "imageHeight": 40}


YOLO = "0 0.25 0.4 0.25 0.4\n"


def objects(data=".", part=None):
    """Labels and rounded boxes by image."""
    return {
        image.path.as_posix(): [
            (each.label, *(round(side, 3) for side in each.box)) for each in image.instances
        ]
        for image in read_annotations(data, part)
    }


def yolo_set(*images):
    for image in images:
        pictures(f"{image}.png")
        write(f"{image.replace('images', 'labels')}.txt", YOLO)


def stems(data, part):
    return "".join(sorted(image.path.stem for image in read_annotations(data, part)))
