import json

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter

from lookalike import LookalikeError
from lookalike.files.labelled import UNLABELLED, read_labelled
from tests.slides import write_set

RED, GREEN, BLUE, BLACK, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0), (255, 255, 255)


def bands(*values, dtype=np.uint8):
    """A mask with a band four pixels wide for each value."""
    return np.array([values] * 8, dtype).repeat(4, axis=1)


def paletted(mask, colours):
    image = Image.fromarray(mask)
    image.putpalette(np.ravel(colours).tolist())
    return image


def read(data):
    return [image.labels()[0, ::4].tolist() for image in data.images]


def test_only_0_and_255_are_figure_and_ground(tmp_path):
    data = read_labelled(write_set(tmp_path, [bands(0, 0, 0, 255), bands(0, 0, 0, 0)]))
    assert (data.legend.values, read(data)) == ((0, 255), [[0, 0, 0, 1], [0, 0, 0, 0]])


@pytest.mark.parametrize("mask", [bands(0, 0, 1, dtype=bool), paletted(bands(0, 0, 1), [BLACK, RED])])
def test_one_bit_masks_are_figure_and_ground(tmp_path, mask):
    data = read_labelled(write_set(tmp_path, [mask], classes="horse"))
    assert (data.legend.names, data.legend.values, read(data)) == (
        ("background", "horse"),
        (0, 1),
        [[0, 0, 1]],
    )


def test_the_whole_set_decides_that_255_is_unlabelled(tmp_path):
    data = read_labelled(write_set(tmp_path, [bands(0, 0, 255), bands(0, 0, 7)]))
    assert (data.legend.values, read(data)) == ((0, 7), [[0, 0, UNLABELLED], [0, 0, 1]])
    assert data.images[0].counts.tolist() == [64, 0]


def test_a_mostly_zero_set_needs_a_decision(tmp_path):
    folder = write_set(tmp_path, [bands(0, 0, 0, 1, 2)], classes="\n")
    with pytest.raises(LookalikeError, match=r"60%.*--ignore 0.*--ignore none"):
        read_labelled(folder)
    assert read(read_labelled(folder, ignore=[0])) == [[255, 255, 255, 0, 1]]
    assert read(read_labelled(folder, ignore=[])) == [[0, 0, 0, 1, 2]]
    (folder / "classes.txt").write_text("\ufeffground\r\ncell \r\ncrack\r\n\r\n", "utf-8")
    assert read_labelled(folder).legend.names == ("ground", "cell", "crack")


@pytest.mark.parametrize(
    ("values", "names"), [((0, 2, 255), "ac"), ((1, 2, 3), "abc"), ((0, 100, 200), "abc"), ((0, 9), None)]
)
def test_class_names(tmp_path, values, names):
    folder = write_set(tmp_path, [bands(*values)], classes="a\nb\nc\n")
    if names:
        assert read_labelled(folder).legend.names == tuple(names)
    else:
        with pytest.raises(LookalikeError, match=r"3 lines.*hold 9"):
            read_labelled(folder)


def test_a_list_above_the_set_counts_only_if_the_set_is_a_part(tmp_path):
    (tmp_path / "classes.txt").write_text("a\nb")
    sets = [read_labelled(write_set(tmp_path / name, [bands(0, 1)])) for name in ("train", "cells")]
    assert [each.legend.names for each in sets] == [("a", "b"), ("0", "1")]


def test_colours_agree_between_colour_grey_and_palette_masks(tmp_path):
    masks = [bands(RED, BLUE, WHITE), bands(BLACK, WHITE, BLACK), paletted(bands(0, 1, 1), [BLUE, RED])]
    data = read_labelled(write_set(tmp_path, masks, classes="#0000FF water\nroof, #ff0000"))
    assert data.legend.names == ("#000000", "water", "roof")
    assert read(data) == [[2, 1, UNLABELLED], [0, UNLABELLED, 0], [1, 2, 2]]


def test_palettes_in_different_orders_are_read_by_colour(tmp_path):
    masks = [paletted(bands(0, 1), [RED, GREEN]), paletted(bands(0, 1), [GREEN, RED])]
    assert read(read_labelled(write_set(tmp_path, masks))) == [[1, 0], [0, 1]]


def test_palettes_cut_down_to_their_colours_keep_their_classes_apart(tmp_path):
    masks = [paletted(bands(0, 1), [BLACK, colour]) for colour in (GREEN, RED)]
    assert read(read_labelled(write_set(tmp_path, masks))) == [[0, 1], [0, 2]]


@pytest.mark.parametrize("mask", [bands(GREEN, BLUE, RED), paletted(bands(0, 1, 2), [GREEN, BLUE, RED])])
def test_ignoring_a_colour(tmp_path, mask):
    folder = write_set(tmp_path, [mask])
    assert read(read_labelled(folder, ignore=["#0000FF"])) == [[0, UNLABELLED, 1]]
    with pytest.raises(LookalikeError, match="written as"):
        read_labelled(folder, ignore=["#00f"])


def test_one_bit_truth_for_a_model_of_two_values(tmp_path):
    legend = read_labelled(write_set(tmp_path / "a", [bands(0, 1)])).legend
    assert read(read_labelled(write_set(tmp_path / "b", [bands(0, 1, dtype=bool)]), like=legend)) == [[0, 1]]


def test_grey_masks_that_an_optimiser_gave_a_palette(tmp_path):
    data = read_labelled(write_set(tmp_path, [paletted(bands(0, 1), [BLACK, WHITE]), bands(255, 0)]))
    assert (data.legend.values, read(data)) == ((0, 255), [[0, 1], [1, 0]])


def test_one_palette_may_show_two_values_alike(tmp_path):
    masks = [paletted(bands(value, 1), [BLACK, RED] + [BLACK] * 254) for value in (0, 255)]
    assert read(read_labelled(write_set(tmp_path, masks))) == [[0, 1], [UNLABELLED, 1]]


@pytest.mark.parametrize("dtype", ["uint16", "int32", "int64", "float32"])
def test_deep_masks_keep_their_values(tmp_path, dtype):
    folder = write_set(tmp_path, [bands(0, 0, 0)], suffix=".tif")
    tifffile.imwrite(folder / "masks" / "0.tif", bands(3, 1000, 255, dtype=dtype))
    legend = (data := read_labelled(folder)).legend
    assert (legend.values, read(data)) == ((3, 1000), [[0, 1, UNLABELLED]])
    assert np.asarray(legend.picture(legend.value_table[[[1, 0]]])).tolist() == [[1000, 3]]


def test_a_mask_of_another_size(tmp_path):
    folder = write_set(tmp_path, [bands(1, 2)], [np.zeros((16, 16), np.uint8)])
    assert read(read_labelled(folder)) == [[0, 0, 1, 1]]
    Image.new("L", (40, 16)).save(folder / "images" / "0.png")
    with pytest.raises(LookalikeError, match="another shape"):
        read_labelled(folder)


def test_blurred_masks_are_refused(tmp_path):
    with pytest.raises(LookalikeError, match="PNG or TIFF"):
        read_labelled(write_set(tmp_path / "a", [bands(0, 255)], suffix=".jpg"))
    soft = Image.fromarray(bands(0, 0, 0, 255, 255, 255)).filter(ImageFilter.GaussianBlur(2))
    with pytest.raises(LookalikeError, match="anti-aliasing"):
        read_labelled(write_set(tmp_path / "b", [soft]))


def test_true_masks_are_read_as_the_training_masks_were(tmp_path):
    legend = read_labelled(write_set(tmp_path / "train", [bands(0, 3, 255)])).legend
    write_set(tmp_path / "test", [bands(0, 255, 0)])
    assert read(read_labelled(tmp_path, "test", like=legend)) == [[0, UNLABELLED, 0]]
    other = read_labelled(write_set(tmp_path / "other", [bands(3, 8, 0)]), like=legend)
    assert (other.legend.names, read(other)) == (("0", "3", "8"), [[1, 2, 0]])


def test_polygons(tmp_path):
    Image.new("RGB", (20, 8)).save(tmp_path / "a.png")
    spans = [("cat", 4, 8, "polygon"), ("sofa", 4, 12, "polygon"), ("cat", 12, 16, "rectangle")]
    shapes = [
        {"label": label, "points": [[x0, 0], [x1, 0], [x1, 8], [x0, 8]], "shape_type": kind}
        for label, x0, x1, kind in spans
    ]
    (tmp_path / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": shapes}))
    data = read_labelled(tmp_path)
    assert (data.legend.names, read(data)) == (("background", "cat", "sofa"), [[0, 1, 2, UNLABELLED, 0]])
    assert read(read_labelled(tmp_path, ignore=[0])) == [[UNLABELLED, 0, 1, UNLABELLED, UNLABELLED]]


def test_labelme_and_its_coco_export_agree(shared_data):
    folder = shared_data / "annotation-formats" / "labelme"
    drawn = read_labelled(folder / "json-polygons")
    exported = read_labelled(folder / "coco-export", like=drawn.legend)
    for one, other in zip(
        *(sorted(each.images, key=lambda i: i.path.name) for each in (drawn, exported)), strict=True
    ):
        known = one.labels() != UNLABELLED
        assert (one.labels() == other.labels())[known].mean() > 0.97
