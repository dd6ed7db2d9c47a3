"""Random sets read back as they were written, and damaged ones are read or refused."""

import base64
import io
from pathlib import Path
from unittest.mock import patch

import numpy as np
import openpyxl
import pytest
import tifffile
import yaml
from PIL import Image
from pycocotools import mask as pycocotools

from lookalike.base.errors import InputError
from lookalike.files.annotations import Runs, read_annotations, settings
from lookalike.files.annotations.formats import box_tables
from lookalike.files.labelled import read_labelled
from tests.files.annotations.sets import YOLO, coco, labelme, objects, pictures, voc, write
from tests.files.damage import cheaply, read_or_refused

LABELS = ["cat", "no", "traffic light", "größe, 2", "猫"]
HEADER = ["image", "label", "xmin", "ymin", "xmax", "ymax"]


def random_set(seed):
    """Each image's size, and the label and box of its objects, which lie in columns of their own."""
    rng, images = np.random.default_rng(seed), {}
    for number in range(rng.integers(1, 4)):
        count, height = rng.integers(not number, 4), int(rng.integers(20, 60))
        found = []
        for left in range(0, 20 * count, 20):
            x0, y0, x1, y1 = rng.integers([1, 1, 13, 13], [6, 6, 19, 19]).tolist()
            found.append((LABELS[rng.integers(len(LABELS))], left + x0, y0, left + x1, y1))
        images[f"images/p{number}.png"] = (int(rng.integers(60, 99)), height), found
        pictures(f"images/p{number}.png", size=images[f"images/p{number}.png"][0])
    return images


def filled(size, x0, y0, x1, y1):
    mask = np.zeros(size[::-1], np.uint8, "F")
    mask[y0:y1, x0:x1] = 1
    return mask


def as_coco(images):
    content = {"images": [], "annotations": [], "categories": [{"id": name, "name": name} for name in LABELS]}
    for at, (name, (size, found)) in enumerate(images.items()):
        content["images"].append({"id": at, "file_name": name, "width": size[0], "height": size[1]})
        for number, (label, x0, y0, x1, y1) in enumerate(found):
            runs = pycocotools.encode(filled(size, x0, y0, x1, y1))
            outline = [[x0, y0, x1, y0, x1, y1, x0, y1]] if number % 2 else runs
            runs["counts"] = runs["counts"].decode()
            content["annotations"].append({"image_id": at, "category_id": label, "segmentation": outline})
    return write("x.json", content)


def as_labelme(images):
    for name, (size, found) in reversed(images.items()):
        shapes = []
        for number, (label, x0, y0, x1, y1) in enumerate(found):
            Image.new("L", (x1 - x0, y1 - y0), 1).save(piece := io.BytesIO(), "PNG")
            shapes.append(
                (label, "polygon", [[x0, y0], [x1, y0], [x1, y1], [x0, y1]])
                if number % 2
                else (label, "mask", [[x0, y0], [x1, y1]], None, base64.b64encode(piece.getvalue()).decode())
            )
        content = labelme(*shapes, name=name) | {"imageWidth": size[0], "imageHeight": size[1]}
        path = write(f"{Path(name).stem}.json", content)
    return path


def as_voc(images):
    for name, ((width, height), found) in reversed(images.items()):
        text = f"<annotation><size><width>{width}</width><height>{height}</height></size>\n"
        for label, x0, y0, x1, y1 in found:
            whole = voc(name, label, (x0 + 1, y0 + 1, x1, y1))
            text += whole[whole.index("<object>") :].removesuffix("</annotation>")
        path = write(f"Annotations/{Path(name).stem}.xml", text + "</annotation>")
    return path


def as_yolo(images):
    write("data.yaml", yaml.safe_dump({"path": ".", "train": "images", "names": dict(enumerate(LABELS))}))
    for name, (size, found) in reversed(images.items()):
        lines = []
        for number, (label, *box) in enumerate(found):
            x0, y0, x1, y1 = np.divide(box, size * 2)
            centred = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
            numbers = (x0, y0, x1, y0, x1, y1, x0, y1) if number % 2 else centred
            lines.append(" ".join(map(str, [LABELS.index(label), *numbers])))
        path = write(f"labels/{Path(name).stem}.txt", "\n".join(lines))
    return path


def as_yolo_settings(images):
    as_yolo(images)
    return Path("data.yaml")


def rows_of(images):
    return [HEADER, *([name, *each] for name, (_, found) in images.items() for each in found or [()])]


def as_csv(images):
    return write("x.csv", "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows_of(images)))


def as_workbook(images):
    book = openpyxl.Workbook()
    for row in rows_of(images):
        book.active.append(row)
    book.save("x.xlsx")
    return Path("x.xlsx")


def class_map(size, found):
    return sum(
        (filled(size, *box) * (1 + LABELS.index(label)) for label, *box in found), filled(size, *[0] * 4)
    )


def as_masks(images, suffix=".png"):
    write("classes.txt", "\n".join(["background", *LABELS]))
    for name, image in reversed(images.items()):
        path = write(f"masks/{Path(name).stem}{suffix}", class_map(*image))
        if suffix == ".tif":
            tifffile.imwrite(path, class_map(*image).astype(np.float32), compression="zlib")
    return path


def as_tiff_masks(images):
    return as_masks(images, ".tif")


OUTLINED = [as_coco, as_labelme, as_masks, as_tiff_masks]
WRITERS = [*OUTLINED, as_voc, as_yolo, as_yolo_settings, as_csv, as_workbook]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("writer", WRITERS)
def test_a_random_set_reads_back(writer, seed):
    writer(images := random_set(seed))
    assert {name: sorted(found) for name, found in objects().items()} == {
        name: sorted(found) for name, (_, found) in images.items()
    }
    if writer in OUTLINED:
        read = read_labelled(".")
        values = np.array([1 + LABELS.index(name) if name in LABELS else 0 for name in read.legend.names])
        for image in read.images:
            assert np.array_equal(values[image.labels()], class_map(*images[image.path.as_posix()]))


def read_objects(data="."):
    for image in read_annotations(data):
        for each in image.instances:
            assert np.isfinite(each.box).all() and each.box[0] < each.box[2] and each.box[1] < each.box[3]
            assert each.mask() is None or each.mask().shape == (40, 80)


def read_classes():
    assert all(image.labels().shape == (40, 80) for image in read_labelled(".").images)


@pytest.mark.parametrize(
    ("writer", "read"),
    [*((each, read_objects) for each in WRITERS), *((each, read_classes) for each in OUTLINED)],
)
def test_a_damaged_set_is_read_or_refused(writer, read):
    pictures("images/a.png")
    path = writer({"images/a.png": ((80, 40), [("cat", 10, 8, 30, 24), ("no", 40, 2, 70, 30)])})
    # The TIFF decoder reserves, without touching it, what a header claims within the limit for images.
    read_or_refused(path, read, 42, 8000 if writer is as_tiff_masks else 100)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.json", '{"images": ' + "[" * 10**5),
        ("a.json", '{"shapes": ' + '{"a":' * 10**5),
        ("a.xml", "<annotation><object>" + "<a>" * 10**5 + "</a>" * 10**5 + "</object></annotation>"),
        ("data.yaml", "names:\n" + "- " * 10**5),
    ],
    ids=range(4),
)
def test_endless_nesting_is_refused(name, text):
    pictures("a.png")
    with pytest.raises(InputError, match=name):
        read_annotations(write(name, text))


def test_runs_of_a_vast_picture_are_not_drawn_at_its_size():
    pictures("a.png")
    runs = {"size": [15_000, 30_000], "counts": [15_000 * 3750, 15_000 * 7500, 15_000 * 18_750]}
    with cheaply(megabytes=10):
        mask = read_annotations(write("x.json", coco("a.png", segmentation=runs)))[0].instances[0].mask()
    assert np.array_equal(mask, filled((80, 40), 10, 0, 30, 40))


def test_reduced_runs_equal_the_reduced_mask():
    rng = np.random.default_rng(0)
    for _ in range(200):
        mask = rng.random(rng.integers(1, 30, 2)) < rng.choice([0, 0.1, 0.9, 1])
        rows, columns = (
            ((np.arange(n := rng.integers(had) + 1) + 0.5) * had // n).astype(int) for had in mask.shape
        )
        assert np.array_equal(Runs.of(mask).reduced((len(columns), len(rows))).mask(), mask[rows][:, columns])


def test_a_long_comment_does_not_stall_the_search_for_yolo_files():
    pictures("a.png")
    write("a.txt", "# boxes\n\n# of cats\n" + YOLO)
    write("licence.txt", "# a # b \r\n" * 100 + "All rights reserved")
    with cheaply():
        assert len(objects()["a.png"]) == 1


def test_yaml_that_repeats_itself_is_not_expanded():
    pictures("a.png")
    write("a.txt", YOLO)
    lists = "".join(f"l{n}: &l{n} [{f'*l{n - 1}, ' * 9}]\n" for n in range(1, 12))
    with cheaply():
        assert objects(write("data.yaml", f"names: [cat]\nl0: &l0 x\n{lists}path: *l11"))["a.png"]


@pytest.mark.parametrize(
    ("writer", "module", "name"), [(as_csv, box_tables, "read_table"), (as_yolo, settings, "read_settings")]
)
def test_a_file_is_parsed_once(writer, module, name):
    writer(random_set(0))
    with patch.object(module, name, wraps=getattr(module, name)) as parse:
        read_annotations(".")
    assert parse.call_count == 1
