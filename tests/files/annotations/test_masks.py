from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFilter, ImageOps

from lookalike.base.errors import InputError
from lookalike.files.annotations import read_annotations
from tests.files.annotations.sets import BOX, objects, pictures, write

SECOND = (50, 16, 66, 32)
NUMBERS = np.zeros((40, 80), np.uint8)
NUMBERS[8:24, 10:30], NUMBERS[16:32, 50:66] = 1, 2
FIGURE = (NUMBERS > 0) * np.uint8(255)
TWO = [("object", *BOX), ("object", *SECOND)]


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("a.png", FIGURE > 0),
        ("a.png", FIGURE // 255),
        ("A_mask.PNG", FIGURE),
        ("a.jpg.png", 255 - FIGURE),
        ("a.jpg", FIGURE),
        ("a.png", np.asarray(Image.fromarray(FIGURE).filter(ImageFilter.GaussianBlur(0.7)))),
        ("a.png", np.dstack([0 * FIGURE] * 3 + [FIGURE])),
        ("a.png", FIGURE[::2, ::2]),
        ("a.png", NUMBERS),
        ("a.png", np.where(np.arange(80) == 40, 255, FIGURE // 255).astype(np.uint8)),
        ("a.png", NUMBERS * np.uint16(300)),
        ("a.tif", NUMBERS.astype(np.int32) * 70_000),
        ("a.png", np.uint8([[0, 0, 0], [0, 0, 200], [200, 0, 0]])[NUMBERS]),
        ("a.png", np.uint8([0, 128, 255])[NUMBERS]),
    ],
)
def test_two_objects_however_they_are_painted(name, mask):
    pictures("images/day/a.jpg", "images/day/b.jpg")
    write(f"masks/day/{name}", mask)
    assert objects(".") == objects("masks") == objects("images/day") == {"images/day/a.jpg": TWO}
    first, second = read_annotations(".")[0].instances
    assert ((first.mask() + 2 * second.mask()) != NUMBERS).sum() <= 8


@pytest.mark.parametrize("name", ["a.png", "a.tif", "lzw/a.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_is_turned_by_its_own_exif_tag(name, orientation):
    exif, stored = Image.Exif(), NUMBERS[:, :80:2]  # In a square, only the tag tells the turn.
    exif[ExifTags.Base.Orientation] = orientation
    pictures("images/a.png", size=(40, 40))
    options = {"compression": "tiff_lzw"} if "lzw" in name else {}
    Image.fromarray(stored).save(write(f"masks/{name}", stored), exif=exif, **options)
    with Image.open(f"masks/{name}") as mask:
        upright = np.asarray(ImageOps.exif_transpose(mask))
    first, second = read_annotations(".")[0].instances
    assert np.array_equal(first.mask() + 2 * second.mask(), upright)


@pytest.mark.parametrize("stored", [np.rot90(NUMBERS), NUMBERS])
def test_a_mask_may_keep_the_tag_of_its_image_whether_or_not_it_was_turned(stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for path, pixels in (("images/a.png", np.rot90(FIGURE)), ("masks/a.png", stored)):
        Image.fromarray(pixels).save(write(path, pixels), exif=exif)
    assert objects() == {"images/a.png": TWO}


def test_what_values_mean_is_decided_over_the_whole_set():
    pictures("images/a.png", "images/b.png", "images/c.png")
    write("masks/a.png", FIGURE // 255)
    write("masks/c.png", 0 * FIGURE)
    assert objects() == {"images/a.png": TWO, "images/c.png": []}
    outlined = NUMBERS.copy()
    outlined[6:8] = 255
    write("masks/b.png", outlined)
    assert objects() == {"images/a.png": [("object", 10, 8, 66, 32)], "images/b.png": TWO, "images/c.png": []}


def test_crumbs_join_their_object_and_specks_go():
    pictures("images/a.png")
    crumbled = FIGURE.copy()
    crumbled[25:27, 12:14] = crumbled[2, 75] = 255
    write("masks/a.png", crumbled)
    assert objects() == {"images/a.png": [("object", 10, 8, 30, 27), TWO[1]]}


def test_classes_txt_names_the_values():
    pictures("images/a.png")
    write("masks/a.png", NUMBERS)
    write("classes.txt", "_background_\ncat\ndog")
    assert objects() == {"images/a.png": [("cat", *BOX), ("dog", *SECOND)]}
    write("classes.txt", "cell")
    assert objects() == {"images/a.png": [("cell", *BOX), ("cell", *SECOND)]}
    write("classes.txt", "cat\ndog")
    with pytest.raises(InputError, match="a line 'background' above"):
        read_annotations(".")
    write("classes.txt", "background\ncat\ndog")
    write("masks/a.png", 2 * NUMBERS)
    with pytest.raises(InputError, match=r"masks/a.png: the value 4 has no line"):
        read_annotations(".")


def test_bad_masks_are_named():
    pictures("images/a.png")
    for name, mask, message in [
        ("a.png", FIGURE[:, :50], "50 × 40 pixels, but images/a.png"),
        ("a.png", "not a picture", "cannot be read"),
        ("a.jpg", np.uint8([0, 100, 255])[NUMBERS], "blurred"),
        ("a.png", np.asarray(Image.fromarray(NUMBERS * 100).filter(ImageFilter.GaussianBlur(1))), "blurred"),
        ("a.png", np.kron(np.ones((150, 300), np.uint8), np.uint8([[1, 0], [0, 0]])), None),
    ]:
        if message is None:
            pictures("images/a.png", size=(600, 300))
        with pytest.raises(InputError, match=f"masks/{name}: .*{message or 'limit for a mask'}"):
            read_annotations(write(f"masks/{name}", mask).parent)
        Path("masks", name).unlink()
    write("masks/a.png", FIGURE)
    write("masks/a_mask.png", FIGURE)
    with pytest.raises(InputError, match="two masks"):
        read_annotations(".")
