import base64
import copy
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO

from lookalike.base.errors import InputError
from lookalike.files.annotations import Runs, read_annotations
from tests.files.annotations.sets import BOX, YOLO, coco, labelme, objects, pictures, voc, write

CAT = {"a.png": [("cat", *BOX)]}
CORNERS = [[10, 8], [30, 8], [30, 24], [10, 24]]
FIGURE = np.zeros((40, 80), bool)
FIGURE[8:24, 10:30] = True


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.json", coco("a.png")),
        ("x.JSON", coco("C:\\Users\\me\\A.PNG", bbox=["10", "8", "20", "16"], image_id="0", category_id=3.0)),
        ("x.json", coco("a.jpg", size=(160, 80), bbox=[20, 16, 40, 32])),
        ("x.json", coco("a.png", size=(0, 0))),
        ("a.xml", voc(label=" cat\n", more="<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>")),
        ("a.xml", voc("before renaming.jpg", box=(10.0001, 8, 30, 24))),
        ("other.xml", voc()),
        ("a.json", labelme(("cat", "rectangle", [[30, 8], [10, 24]]), name="..\\photos\\a.png")),
        ("a.txt", "\ufeff\r\n0.0\t0.25 0.4 0.25 0.4 0.93\r\n"),
        ("x.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,160,80,cat,20,16,60,48\n"),
        ("x.csv", "Boxes\n\nImage;Label;X (px);Y (px);Width;Height\na;cat;10,0;8;20;16\n"),
        ("x.csv", "image,class,x1,y1,x2,y2\nA.png,cat,0.125,0.2,0.375,0.6\n"),
        (
            "x.tsv",
            "label_name\tbbox_x\tbbox_y\tbbox_width\tbbox_height\timage_name\ncat\t10\t8\t20\t16\ta.png\n",
        ),
        ("x.csv", "image,category,x_center,y_center,w,h\na.png,cat,20,16,20,16\n"),
    ],
)
def test_one_box_in_every_spelling(name, content):
    pictures("a.png")
    write("classes.txt", "cat \ndog\n\n")
    write(name, content)
    assert objects(".") == objects(name) == CAT
    assert read_annotations(".")[0].instances[0].mask() is None


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.json", coco("a.png", segmentation=[np.ravel(CORNERS).tolist(), [1, 1, 2, 2]])),
        ("x.json", coco("a.png", segmentation=np.ravel(CORNERS).tolist(), bbox=None)),
        ("x.json", coco("a.png", segmentation=Runs.of(FIGURE).as_coco(), bbox=[])),
        ("x.json", coco("a.png", segmentation={"size": [20, 40], "counts": [104, *[8, 12] * 9, 8, 508]})),
        ("a.json", labelme(("cat", "polygon", CORNERS), ("cat", "point", [[3, 3]]))),
        ("a.txt", "0 " + " ".join(map(str, np.divide(CORNERS, (80, 40)).ravel()))),
    ],
)
def test_one_mask_in_every_spelling(name, content):
    pictures("a.png")
    write("data.yaml", "names:\n  0: cat\n")
    write(name, content)
    assert objects() == CAT
    assert np.array_equal(read_annotations(".")[0].instances[0].mask(), FIGURE)


def test_workbook_with_a_background_row_and_no_classes():
    pictures("a.png", "b.png")
    book = openpyxl.Workbook()
    for row in (["File", "Left", "Top", "Right", "Bottom"], ["a.png", -5, 8, 30, 44.5], [], ["b.png"]):
        book.active.append(row)
    book.save("x.xlsx")
    assert objects() == {"a.png": [("object", -5, 8, 30, 44.5)], "b.png": []}


def test_labelme_groups_circles_masks_and_ignored_regions():
    pictures("a.png", "b.png", "c.png")
    piece = base64.b64encode(write("piece.png", np.eye(4, dtype=np.uint8)).read_bytes()).decode()
    Path("piece.png").unlink()
    shapes = [
        ("cat", "polygon", CORNERS, 0),
        ("cat", "polygon", np.add(CORNERS, (40, 0)).tolist(), 0),
        ("ball", "circle", [[20, 20], [26, 28]], 0),
        ("Cat", "mask", [[78, 5], [81, 8]], None, piece),
        ("cat", "rectangle", [[1, 1], [5, 5]]),
        ("__ignore__", "polygon", CORNERS),
    ]
    write("a.json", labelme(*shapes))
    write("b.json", labelme(name="b.png"))
    write("c.json", labelme(("cat", "point", [[3, 3]]), name="c.png"))
    first, background = read_annotations(".")
    pair, ball, painted, _, ignored = first.instances
    assert (pair.box, pair.mask().sum()) == ((10, 8, 70, 24), 2 * FIGURE.sum())
    assert ball.box == pytest.approx((10, 10, 30, 30)) and ball.mask().sum() == pytest.approx(314, abs=6)
    assert (painted.label, np.argwhere(painted.mask()).tolist()) == ("cat", [[5, 78], [6, 79]])
    assert (ignored.label, ignored.crowd, background.instances) == ("", True, [])


def test_crowds():
    pictures("a.png")
    painted = {"iscrowd": 1, "segmentation": Runs.of(FIGURE).as_coco()}
    for name, content, crowd in [
        ("x.json", coco("a.png", **painted), True),
        ("x.json", coco("a.png", **painted, attributes={"occluded": False}), False),  # CVAT's brush
        ("a.xml", voc(more="<difficult>1</difficult>"), True),
        ("a.xml", voc(more="<difficult>0</difficult>"), False),
    ]:
        assert read_annotations(write(name, content))[0].instances[0].crowd == crowd


def test_category_ids_are_those_in_use():
    pictures("a.png")
    content = coco("a.png")
    content["categories"] += [{"id": 0, "name": "cat "}, {"id": 9, "name": "dog"}]
    assert read_annotations(write("x.json", content)).category_ids == {"cat": 3, "dog": 9}


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("tool_turns_it", [True, False])
def test_images_that_exif_turns(orientation, tool_turns_it):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(FIGURE).save("a.png", exif=exif)
    with Image.open("a.png") as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    shown = (upright if tool_turns_it else FIGURE).repeat(2, 0).repeat(2, 1)
    x0, y0, x1, y1 = Runs.of(shown).box()
    for outline in ([[x0, y0, x1, y0, x1, y1, x0, y1]], Runs.of(shown).as_coco()):
        content = coco("a.png", size=shown.shape[::-1], bbox=[x0, y0, x1 - x0, y1 - y0], segmentation=outline)
        [cat] = read_annotations(write("x.json", content))[0].instances
        assert cat.box == Runs.of(upright).box() and np.array_equal(cat.mask(), upright)


LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", coco("a.png", bbox=[1, 2, 3]), "x.json, annotation 5 on a.png: .*four numbers"),
        ("x.json", coco("a.png", bbox=[9, 9, -3, 4]), "annotation 5 .*negative"),
        ("x.json", coco("a.png", bbox=[9, float("nan"), 3, 4]), "annotation 5 .*nan"),
        ("x.json", coco("a.png", bbox=[90, 9, 3, 4]), "annotation 5 .*outside a.png"),
        ("x.json", coco("a.png", category_id=4), "no category has the id 4"),
        ("x.json", coco("a.png", image_id=4), "annotation number 1: no image has the id 4"),
        ("x.json", coco("a.png", segmentation=[[0, 0, 80, 40] * 20_000]), "longer than the limit"),
        (
            "x.json",
            coco("a.png", segmentation={"size": [10**6, 2 * 10**6], "counts": [2 * 10**12]}),
            "made on",
        ),
        ("x.json", coco("a.png", size=(40, 80)), "image 0: .*40 × 80 .*80 × 40"),
        ("x.json", coco("a.png", "A.png"), "a.png more than once"),
        ("x.json", coco("gone.png"), "cannot find the images that x.json names gone.png"),
        ("x.json", '{"images": [', "x.json: it is not valid JSON .*line 1"),
        ("x.json", "[" * 10**5, "x.json"),
        ("a.xml", voc(box=(11, "", 30, 24)), "a.xml, object 1: 'ymin' is missing"),
        ("a.xml", voc(label=""), "object 1: its class has no name"),
        ("a.xml", voc()[:-5], "a.xml: it is not valid XML"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]>' + voc(label="&e11;"), "declares entities"),
        ("a.xml", "<annotations><image/></annotations>", "not a Pascal VOC file"),
        ("a.json", labelme(("cat", "cuboid", CORNERS)), "a.json, shape 1: .*'cuboid'"),
        ("a.txt", YOLO + "2 0.5 0.5 0.1 0.1", "a.txt, line 2: 2 is not .* the 2 in classes.txt"),
        ("a.txt", "0 20 16 20 16", "line 1: 20 is not a fraction"),
        ("a.txt", YOLO + "0 0,5 0,5 0,1 0,1", "line 2: .*0,5"),
        ("x.csv", "image,x0,y0,x1,y1\na.png,1,2,3,4\na.png,1,2,,4", "x.csv, line 3: 'x1' is missing"),
        ("x.csv", "image,label,x0,y0,x1,y1\na.png,cat,1,2,3,4\na.png,cat,,,,", "line 3: .*no box"),
        (
            "x.csv",
            "image,kind,x0,y0,x1,y1\na.png,cat,1,2,3,4\na.png,dog,1,2,3,4",
            "column of classes 'label'",
        ),
        ("x.csv", "image,label\na.png,cat", "no columns of boxes"),
        ("x.csv", "image,x,y,w (px),h,w (mm)\na.png,1,2,30,4,3", r"'w \(mm\)' and 'w \(px\)' are one"),
        ("x.csv", "image,x1,y1,x2,y2,x3,y3,x4,y4\na.png,1,1,9,2,8,9,0,8", "no columns of boxes"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_annotation_is_named(name, content, message):
    pictures("a.png")
    write("classes.txt", "cat\ndog")
    with pytest.raises(InputError, match=message):
        read_annotations(write(name, content))


def test_a_box_without_area_is_named_and_left_out(caplog):
    pictures("a.png")
    assert objects(write("x.json", coco("a.png", bbox=[5, 5, 0, 9]))) == {"a.png": []}
    assert "annotation 5 on a.png: it has no area" in caplog.text


def test_any_wrong_value_gives_a_result_or_a_message():
    pictures("a.png")
    random = np.random.default_rng(0)
    wrong = [None, True, -1, 0.5, 10**30, float("inf"), "", "x", "\0", [], [[]], [None], {}, {"a": 1}]
    samples = [
        coco("a.png", segmentation=[np.ravel(CORNERS).tolist()]),
        coco("a.png", segmentation=Runs.of(FIGURE).as_coco()),
        labelme(("cat", "polygon", CORNERS, 1), ("cat", "circle", CORNERS[:2], 1)),
    ]
    refused = 0
    for turn in range(300):
        content = holder = copy.deepcopy(samples[turn % 3])
        while True:
            key = (
                random.choice(list(holder)).item()
                if isinstance(holder, dict)
                else random.integers(len(holder))
            )
            if not isinstance(holder[key], dict | list) or random.random() < 0.15:
                break
            holder = holder[key]
        holder[key] = wrong[random.integers(len(wrong))]
        try:
            for each in read_annotations(write("a.json", content))[0].instances:
                assert each.box[0] < each.box[2] and (each.mask() is None or each.mask().shape == (40, 80))
        except InputError as error:
            assert "a.json" in str(error)
            refused += 1
    assert 130 < refused < 300


@pytest.mark.filterwarnings("ignore:__array__ implementation")
@pytest.mark.parametrize("folder", ["coco-rle", "labelme/coco-export"])
def test_real_coco_masks_equal_those_of_pycocotools(shared_data, folder):
    folder = shared_data / "annotation-formats" / folder
    reference = COCO(next(folder.glob("*.json")))
    for image in read_annotations(folder):
        for ours, theirs in zip(image.instances, reference.imgToAnns[image.id], strict=True):
            assert (
                np.array_equal(ours.mask(), reference.annToMask(theirs)) and ours.crowd == theirs["iscrowd"]
            )


@pytest.mark.parametrize(
    ("data", "images", "count"),
    [
        ("annotation-formats/yolo-mark", 7, 17),
        ("annotation-formats/labelme/json-polygons", 3, 14),
        ("annotation-formats/labelme/json-rectangles", 3, 9),
        ("annotation-formats/labelme/voc-export", 3, 9),
        ("annotation-formats/voc-and-coco-boxes/gts_coco_format", 10, 12),
        ("annotation-formats/voc-and-coco-boxes/gts_vocpascal_format", 10, 12),
        ("uiuc-cars/train", 1050, 550),
        ("uiuc-cars/test.csv", 170, 200),
        ("uiuc-cars/test-scale.csv", 108, 139),
        ("weizmann-horses/train", 110, 110),
    ],
)
def test_real_sets(shared_data, data, images, count):
    found = read_annotations(shared_data / data)
    assert (len(found), sum(len(image.instances) for image in found)) == (images, count)
