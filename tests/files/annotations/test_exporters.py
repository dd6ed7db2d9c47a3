"""What CVAT, Label Studio and other tools write, and the layouts of well-known sets."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from lookalike.base.errors import InputError
from lookalike.files.annotations import Runs, read_annotations, read_dataset
from lookalike.files.labelled import read_labelled
from tests.files.annotations.sets import BOX, YOLO, coco, labelme, objects, pictures, voc, write

CAT = [("cat", *BOX)]


def cvat(shapes, subset=""):
    image = f'<image id="0" name="a.png" {subset} width="80" height="40">{shapes}</image>'
    return f'<?xml version="1.0"?>\n<annotations>\n  <version>1.1</version><meta/>{image}</annotations>'


def label_studio(kind, value, image="/data/upload/3/0a1b2c3d-a.png"):
    result = {
        "id": "x",
        "type": kind,
        "original_width": 80,
        "original_height": 40,
        "value": value | {kind: ["cat"]},
    }
    return [
        {
            "id": 1,
            "annotations": [{"result": [result]}, {"result": [], "was_cancelled": True}],
            "data": {"image": image},
        }
    ]


@pytest.mark.parametrize("degrees", [0, 30, 90, 200])
@pytest.mark.parametrize("tool", ["CVAT COCO", "CVAT VOC", "CVAT XML", "roLabelImg", "Label Studio"])
def test_a_turned_box_lies_where_pillow_turns_it(tool, degrees):
    pictures("a.png")
    attribute = (
        f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
    )
    turning = (
        f"<robndbox><cx>40</cx><cy>20</cy><w>12</w><h>8</h><angle>{np.radians(degrees)}</angle></robndbox>"
    )
    rectangle = {"x": 42.5, "y": 40, "width": 15, "height": 20, "rotation": degrees}
    name, content = {
        "CVAT COCO": ("x.json", coco("a.png", bbox=[34, 16, 12, 8], attributes={"rotation": degrees})),
        "CVAT VOC": ("a.xml", voc(box=(34.0, 16.0, 46.0, 24.0), more=attribute)),
        "CVAT XML": (
            "x.xml",
            cvat(f'<box label="cat" xtl="34" ytl="16" xbr="46" ybr="24" rotation="{degrees}"/>'),
        ),
        "roLabelImg": ("a.xml", f"<annotation><object><name>cat</name>{turning}</object></annotation>"),
        "Label Studio": ("x.json", label_studio("rectanglelabels", rectangle)),
    }[tool]
    write(name, content)
    drawn = Image.new("L", (800, 400))
    drawn.paste(255, (340, 160, 460, 240))
    turned = drawn.rotate(-degrees, center=(340, 160) if tool == "Label Studio" else (400, 200))
    assert objects()["a.png"][0][1:] == pytest.approx(np.divide(turned.getbbox(), 10), abs=0.15)


def test_the_shapes_of_cvat_xml():
    pictures("images/Test/a.png")
    shapes = (
        '<polygon label="cat" points="10,8;30,8;30,24;10,24"/><tag label="night"/>'
        '<mask label="cat" rle="1, 3, 2" left="5" top="7" width="3" height="2"/>'
        '<ellipse label="ball" cx="50" cy="20" rx="10" ry="5" rotation="90"/>'
        '<polyline label="x" points="1,1;2,2"/>'
        '<skeleton label="bird"><points label="beak" points="2,3" occluded="1" outside="0"/>'
        '<points label="tail" points="9,8"/><points label="foot" points="0,0" outside="1"/></skeleton>'
    )
    write("annotations.xml", cvat(shapes, 'subset="Test"'))
    [sample] = read_dataset(".").samples
    polygon, painted, ball, bird = sample.instances
    assert (sample.split, sample.labels, polygon.box) == ("test", ("night",), BOX)
    assert np.argwhere(painted.mask()).tolist() == [[7, 6], [7, 7], [8, 5]]
    assert ball.box == pytest.approx((45, 10, 55, 30))
    assert bird.points == {"beak": (2, 3, False), "tail": (9, 8, True)}
    write("annotations.xml", cvat("").replace("<meta/>", "<track/>"))
    with pytest.raises(InputError, match="CVAT for images"):
        read_dataset(".")


def test_the_shapes_of_label_studio():
    pictures("a.png")
    corners = [[12.5, 20], [37.5, 20], [37.5, 60], [12.5, 60]]
    assert objects(write("x.json", label_studio("polygonlabels", {"points": corners}))) == {"a.png": CAT}
    assert read_dataset(write("x.json", label_studio("choices", {}))).samples[0].labels == ("cat",)
    with pytest.raises(InputError, match="'vectorlabels' is unknown"):
        read_dataset(write("x.json", label_studio("vectorlabels", {"vertices": []})))
    with pytest.raises(InputError, match="painted masks"):
        read_dataset(write("x.json", label_studio("brushlabels", {"rle": [0]})))


NAMES = [
    ("red cup (1).png", "/data/upload/12/0a1b2c3d-red_cup_1.png"),
    ("cup.png", "images/9f8e7d6c__0a1b2c3d-cup.png"),
    ("cup.png", "../../label-studio/media/upload/1/12345678-cup.png"),
    ("0a1b2c3d__cup.png", "/data/local-files/?d=shots/cup.png"),
    ("0a1b2c3d-cup.png", "/data/upload/1/0a1b2c3d-cup.png"),
    ("grün.png", "http://localhost:8080/data/local-files/?d=Users%5Cme%5Cgr%C3%BCn.png"),
    ("red cup.png", "https://bucket.example/shots/red%20cup.png?X-Amz-Signature=a/b.c"),
    ("cup.png", "s3://bucket/shots/cup.png"),
    ("red cup.png", "file:///C:/Users/me/red%20cup.png"),
    ("100%25.png", "100%25.png"),
]


@pytest.mark.parametrize(("file", "name"), NAMES)
def test_names_that_servers_give(file, name):
    pictures(f"images/{file}", "images/other.png")
    for data in (
        write("x.json", coco(name)),
        write("x.csv", f"image,label,x0,y0,x1,y1\n{name},cat,10,8,30,24"),
    ):
        assert objects(data) == {f"images/{file}": CAT}


def test_label_studios_yolo_files_find_the_originals_but_a_date_is_no_prefix():
    pictures("images/red cup.png", "images/gate.png")
    write("labels/0a1b2c3d-red_cup.txt", YOLO)
    write("labels/20240131-gate.txt", YOLO)
    assert list(objects()) == ["images/red cup.png"]


@pytest.mark.parametrize(
    "table", ["b.png,,,,,\n/mnt/set/a.png,10,8,30,24,cat\n", "a.png;10;8;30;24;cat\r\nb.png;;;;;\r\n"]
)
def test_retinanet_tables_have_no_header(table):
    pictures("a.png", "b.png")
    write("annotations.csv", table)
    write("classes.csv", "cat,0")
    assert objects() == {"a.png": CAT, "b.png": []}


@pytest.mark.parametrize(
    ("name", "content", "settings", "points"),
    [
        ("a.txt", YOLO.strip() + " 0.25 0.5 0 0", "nc: 1\nkpt_shape: [2, 2]", {"0": (20, 20, True)}),
        (
            "a.txt",
            YOLO.strip() + " 0.25 0.5 1 0 0 0",
            "kpt_shape: [2, 3]\nkpt_names: {0: [eye, ear]}",
            {"eye": (20, 20, False)},
        ),
        ("a.txt", YOLO.strip() + " 0.1 0.1 0 0.25 0.5 2", "", {"1": (20, 20, True)}),
        (
            "x.json",
            coco("a.png", size=(160, 80), bbox=[20, 16, 40, 32], keypoints=[0, 0, 0, 40, 40, 2]),
            "",
            {"1": (20, 20, True)},
        ),
        (
            "a.json",
            labelme(("cat", "rectangle", [BOX[:2], BOX[2:]], 1), ("eye", "point", [[20, 20]], 1)),
            "",
            {"eye": (20, 20, True)},
        ),
    ],
)
def test_keypoints_are_points_and_no_polygon(name, content, settings, points):
    pictures("a.png")
    write(name, content)
    write("data.yaml", settings)
    [each] = read_annotations(".")[0].instances
    assert (each.box, each.points, each.mask()) == (BOX, points, None)


@pytest.mark.parametrize("stored", ["RGB", "palette", "indices"])
@pytest.mark.parametrize("roof", [(250, 50, 83), (255, 255, 255), (90, 90, 90)])
def test_cvats_masks(stored, roof):
    pictures("JPEGImages/a.png")
    numbers, colours = np.zeros((40, 80), np.uint8), np.uint8([(0, 0, 0), (1, 2, 3), roof])
    numbers[8:24, 10:30] = 2
    mask = Image.fromarray(colours[numbers] if stored == "RGB" else numbers)
    if stored == "palette":
        mask.putpalette(colours.tobytes() + bytes(759))
    mask.save(write("SegmentationClass/a.png", numbers))
    write("SegmentationObject/a.png", (numbers > 0) * np.uint8(1 + (np.arange(80) >= 20)))
    lines = [
        "# label:color_rgb:parts:actions",
        "road:1,2,3::",
        "background:0,0,0::",
        "flat roof:{},{},{}::".format(*roof),
    ]
    write("labelmap.txt", "\n".join(lines))
    labelled = read_labelled(".", "train")
    assert labelled.legend.names == ("background", "flat roof")
    assert np.array_equal(labelled.images[0].labels(), numbers // 2)
    assert objects() == {"JPEGImages/a.png": [("flat roof", 10, 8, 20, 24), ("flat roof", 20, 8, 30, 24)]}


def retina(labels, names=("{}_training.png", "{}_manual1.png", "{}_training_mask.png")):
    for number in (21, 22):
        view, vessel = Image.new("L", (80, 40)), np.zeros((40, 80), np.uint8)
        ImageDraw.Draw(view).ellipse((2, 2, 77, 37), 255)
        vessel[8:24, number] = 255
        pictures(f"images/{names[0].format(number)}")
        write(f"mask/{names[2].format(number)}", np.asarray(view))
        for folder in labels:
            write(f"{folder}/{names[1].format(number)}", vessel)


@pytest.mark.parametrize("folders", [["1st_manual", "2nd_manual"], ["manual1"], ["labels"], ["Ground truth"]])
def test_a_field_of_view_is_not_the_labels(folders):
    retina(folders)
    assert [Runs.of(image.labels() == 1).area() for image in read_labelled(".").images] == [16, 16]
    for data in (".", "images"):
        assert objects(data)["images/21_training.png"] == [("object", 21, 8, 22, 24)]


def test_a_part_that_has_only_its_field_of_view_has_no_labels(monkeypatch):
    for part, labels in {"training": ["1st_manual"], "test": []}.items():
        with monkeypatch.context() as patch:
            Path(part).mkdir()
            patch.chdir(part)
            retina(labels)
    assert {sample.mask.parent for sample in read_dataset(".").samples} == {Path("training/1st_manual")}


def test_labels_of_any_name_beside_a_field_of_view():
    retina(["vessels"], ["{}.png"] * 3)
    with pytest.raises(InputError, match="any of mask, vessels"):
        read_labelled(".")
    for folder in ("vessels", "mask"):
        assert read_labelled(folder).images[0].mask == Path(folder, "21.png")
    assert objects("vessels")["images/21.png"] == [("object", 21, 8, 22, 24)]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}_images/a.png", "{}_masks/a.png"),
        ("{}/a.png", "{}annot/a.png"),
        ("img_dir/{}/a.png", "ann_dir/{}/a.png"),
        ("{}/images/img_1.png", "{}/gt/mask_1.png"),
    ],
)
def test_layouts_of_masks(image, mask):
    for part in ("train", "val"):
        pictures(image.format(part))
        write(mask.format(part), np.eye(40, 80, dtype=bool))
    for part in ("train", "val"):
        [found] = read_labelled(".", part).images
        assert (found.path, found.mask) == (Path(image.format(part)), Path(mask.format(part)))


def test_labelmes_voc_export_names_its_masks(shared_data):
    folder = shared_data / "annotation-formats" / "labelme"
    exported, drawn = read_labelled(folder / "voc-export"), read_labelled(folder / "json-polygons")
    assert set(exported.legend.names[1:]) == set(drawn.legend.names[1:])


def test_a_field_of_view_alone_is_refused_unless_it_is_named():
    view = Image.new("L", (80, 40))
    ImageDraw.Draw(view).ellipse((2, 1, 77, 38), 255)
    for name in "ab":
        pictures(f"images/{name}.png")
        write(f"mask/{name}.png", np.asarray(view))
    with pytest.raises(InputError, match="mask only outlines the field of view"):
        read_labelled(".")
    assert len(read_labelled("mask").images) == 2
    write("experts/first/a.png", np.eye(40, 80, dtype=np.uint8) * 255)
    with pytest.raises(InputError, match="any of mask, experts"):
        read_labelled(".")


def test_a_black_and_white_gif_is_figure_and_ground():
    pictures("images/a.png")
    write("1st_manual/a.gif", np.eye(40, 80, dtype=np.uint8) * 255)
    assert read_labelled(".").images[0].counts.tolist() == [3160, 40]


def test_roboflows_masks_lie_among_the_images():
    for part in ("train", "valid"):
        pictures(f"{part}/{part[0]}_jpg.rf.0f.jpg")
        write(f"{part}/{part[0]}_jpg.rf.0f_mask.png", np.eye(40, 80, dtype=np.uint8))
        write(f"{part}/_classes.csv", "Pixel Value, Class\n0, background\n1, crack")
    labelled = read_labelled(".", "train")
    assert labelled.legend.names == ("background", "crack")
    assert [(each.path.name, each.counts[1]) for each in labelled.images] == [("t_jpg.rf.0f.jpg", 40)]


def test_a_class_number_before_the_box_is_not_taken_for_x1():
    pictures("a.png")
    assert objects(write("last.csv", "a.png,10,8,30,24,0\na.png,10,8,30,24,1"))["a.png"][1] == ("1", *BOX)
    with pytest.raises(InputError, match="classes before its boxes"):
        objects(write("first.csv", "a.png,0,10,8,30,24\na.png,0,12,9,30,25"))


def test_label_studios_short_json():
    pictures("a.png", "b.png", "c.png")
    box = {"x": 12.5, "y": 20, "width": 25, "height": 40, "original_width": 80, "original_height": 40}
    rows = [
        {"image": "/data/upload/1/0a1b2c3d-a.png", "label": [box | {"rectanglelabels": ["cat"]}]},
        {"image": "b.png", "annotation_id": 2},
        {"image": "c.png"},
    ]
    write("project.json", rows)
    assert objects() == {"a.png": CAT, "b.png": []}
