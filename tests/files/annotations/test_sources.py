from pathlib import Path

import pytest

from lookalike.base.errors import InputError
from lookalike.files.annotations import read_annotations
from tests.files.annotations.sets import BOX, YOLO, coco, objects, pictures, voc, write

CAT = [("cat", *BOX)]


@pytest.mark.parametrize(
    ("image", "annotation"),
    [
        ("{}/a.png", "{}/_annotations.coco.json"),
        ("{}2017/a.png", "annotations/instances_{}2017.json"),
        ("images/{}/a.png", "annotations/instances_{}.json"),
        ("{}/a.png", "{}.csv"),
        ("images/{}/a.png", "labels/{}/a.txt"),
        ("{}/images/a.png", "{}/labels/a.txt"),
        ("obj_{}_data/a.png", "obj_{}_data/a.txt"),
        ("{}/JPEGImages/a.png", "{}/Annotations/a.xml"),
    ],
)
def test_parts_stay_apart_though_their_images_share_names(image, annotation):
    table = "image,label,x0,y0,x1,y1\na.png,cat,10,8,30,24"
    content = {".json": coco("a.png"), ".txt": YOLO, ".xml": voc(), ".csv": table}[Path(annotation).suffix]
    write("obj.names", "cat")
    for part in ("train", "valid"):
        pictures(image.format(part))
        write(annotation.format(part), content)
    assert objects(".", "train") == {image.format("train"): CAT}
    assert objects(".", "val") == objects(annotation.format("valid")) == {image.format("valid"): CAT}
    with pytest.raises(InputError, match="holds the parts train and val"):
        read_annotations(".")


def test_parts_that_lists_or_settings_declare():
    for name, folder in ("a", "day"), ("b", "night"):
        pictures(f"voc/JPEGImages/{name}.png", f"yolo/images/{folder}/{name}.png")
        write(f"voc/Annotations/{name}.xml", voc(f"{name}.png"))
        write(f"yolo/labels/{folder}/{name}.txt", YOLO)
    write("voc/ImageSets/Main/train.txt", "b\n")
    write("voc/ImageSets/Main/test.txt", "a\n")
    write("yolo/data.yaml", "path: ../gone\ntrain: ../images/night\nval: [images/day]\nnames: [no]")
    assert objects("voc", "train") == {"voc/JPEGImages/b.png": CAT}
    assert objects("yolo/data.yaml", "train") == {"yolo/images/night/b.png": [("no", *BOX)]}


def test_an_image_without_annotations_is_not_background(caplog):
    pictures("images/a.png", "images/b.png", "images/c.png")
    write("labels/a.txt", YOLO)
    write("labels/b.txt", "")
    write("labels/readme.txt", "Made in 2020")
    expected = {"images/a.png": [("0", *BOX)], "images/b.png": []}
    assert objects(".") == objects("images") == objects("labels") == expected
    assert "no usable annotation: images/c.png" in caplog.text
    write("data.yaml", "names: [cat]")  # A finished set, whose backgrounds need no file.
    assert objects() == {"images/a.png": CAT, "images/b.png": [], "images/c.png": []}
    assert objects("labels/a.txt") == {"images/a.png": CAT}


def test_a_missing_image_does_not_lead_to_a_namesake(caplog):
    pictures("day/a.png", "day/c.png", "night/a.png", "night/b.png")
    write("day/d.png.txt", "").rename("day/d.png")
    assert objects(write("day.json", coco("a.png", "b.png", "c.png", "d.png"))) == {
        "day/a.png": CAT,
        "day/c.png": [],
    }
    assert "missing: b.png" in caplog.text and "day/d.png: the file is empty" in caplog.text
    with pytest.raises(InputError, match=r"any of day/a\.png, night/a\.png"):
        read_annotations(write("x.json", coco("a.png")))
    assert objects(write("x.json", coco("D:\\set\\Night\\a.png"))) == {"night/a.png": CAT}


def test_images_far_away_can_be_offered():
    pictures("elsewhere/deep/a.png")
    data = write("notes/more/x.json", coco("a.png"))
    assert read_annotations(data, images=[Path("elsewhere/deep/a.png")])[0].path.parent.name == "deep"


def test_folders_that_are_unclear():
    pictures("mask/a.png", "no_mask/b.png")
    with pytest.raises(InputError, match="holds no annotations"):
        read_annotations(".")
    write("x.json", coco("a.png"))
    write("sizes.csv", "image,bytes\na.png,7")
    write("settings.json", {"theme": "dark"})
    assert objects() == {"mask/a.png": CAT}
    write("voc/a.xml", voc())
    with pytest.raises(InputError, match=r"several sets of annotations: x.json \(COCO\), voc \(Pascal VOC\)"):
        read_annotations(".")
    write("voc/b.xml", "")
    with pytest.raises(InputError, match=r"b\.xml: it is not valid XML"):
        read_annotations(Path("x.json").rename("x.old").parent)


def test_class_lists_that_disagree():
    pictures("a.png")
    write("a.txt", YOLO)
    write("classes.txt", "cat\ndog")
    write("data.yaml", "names: [dog, cat]")
    with pytest.raises(InputError, match="name other classes"):
        read_annotations(".")
    assert objects("data.yaml") == {"a.png": [("dog", *BOX)]}
