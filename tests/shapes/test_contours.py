import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from scipy.spatial.distance import cdist
from skimage.measure import find_contours

from lookalike.base.errors import InputError
from lookalike.files.images import ImageError
from lookalike.shapes import PACKED_SIZE, Outline, find_outline
from lookalike.shapes.marching import zero_crossings
from tests.shapes.drawings import blob, letter, outline


def painted(fill=255, background=0, mode="L"):
    image = Image.new(mode, (220, 220), background)
    ImageDraw.Draw(image).polygon(blob(0).ravel().tolist(), fill)
    return image


def jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=40)
    return file.getvalue()


def two_tone(pale, dark, background):
    mask = np.array(painted()) > 0
    return np.where(mask, np.where(np.arange(220) < 110, pale, dark), background).astype(np.uint8)


def cut_out(left, right):
    return np.dstack([two_tone(left, right, 90)] * 3 + [np.array(painted())])


def gap(a, b):
    distances = cdist(a.points, b.points)
    return max(distances.min(axis=0).max(), distances.min(axis=1).max())


def test_marching_squares_agrees_with_scikit_image():
    values = np.random.default_rng(0).normal(size=(23, 31)).astype(np.float32)
    values[[0, -1]] = values[:, [0, -1]] = -1
    points, starts = zero_crossings(values)
    theirs = [curve[:-1, ::-1] for curve in find_contours(values, 0, fully_connected="high")]
    assert sorted(np.diff(starts)) == sorted(map(len, theirs))
    assert cdist(points, np.concatenate(theirs)).min(axis=0).max() < 1e-4


def test_a_smooth_disc_is_traced_evenly_to_a_fraction_of_a_pixel():
    y, x = np.mgrid[:40, :50]
    disc = (12.3 - np.hypot(x - 20.4, y - 19.7) + 0.5).clip(0, 1)
    points = find_outline((255 * disc).astype(np.uint8)).points
    assert np.hypot(*(points - [20.4, 19.7]).T) == pytest.approx(12.3, abs=0.15)
    steps = np.hypot(*np.diff(points, axis=0).T)
    assert steps == pytest.approx(steps.mean(), rel=0.02)


FORMS = {
    "inverted": lambda: painted(0, 255),
    "ones": lambda: painted(1),
    "booleans": lambda: np.array(painted()) > 0,
    "16 bits": lambda: np.array(painted()).astype(np.uint16) * 200,
    "fractions": lambda: np.array(painted()) / 255,
    "JPEG": lambda: jpeg(painted()),
    "colours of one brightness": lambda: painted((200, 60, 60), (60, 130, 60), "RGB"),
    "black in alpha": lambda: painted((0, 0, 0, 255), (0, 0, 0, 0), "RGBA"),
    "white in alpha": lambda: painted((255, 255, 255, 255), (255, 255, 255, 0), "RGBA"),
    "a cut-out, half white": lambda: cut_out(255, 0),
    "a translucent cut-out": lambda: cut_out(0, 255) // 3,
    "a stray clear pixel": lambda: np.dstack([painted(), 255 - 255 * np.eye(220, k=219, dtype=np.uint8)]),
    "a pale half": lambda: two_tone(225, 0, 255),
    "two labels": lambda: two_tone(1, 7, 0),
    "darker and lighter": lambda: two_tone(0, 255, 128),
    "noisy": lambda: (
        np.random.default_rng(0).normal(np.array(painted(70, 190)), 12).clip(0, 255).astype(np.uint8)
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_mask_gives_its_outline(form):
    found = find_outline(FORMS[form]())
    assert len(found.sizes) == 1
    assert gap(found, find_outline(painted())) < 1.8


def test_a_large_image_gives_points_in_its_own_pixels():
    mask = np.zeros((2100, 2200), bool)
    mask[300:1500, 1000:1800] = True
    points = find_outline(mask).points
    assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx(
        [999.5, 299.5, 1799.5, 1499.5], abs=0.1
    )


def test_holes_and_parts_are_kept_and_specks_are_not():
    mask = np.zeros((120, 200), bool)
    mask[10:110, 10:110] = mask[40:80, 150:190] = mask[5, 150] = True
    mask[30:90, 30:90] = False
    mask[50:70, 50:70] = True
    found = find_outline(mask)
    assert found.outer.tolist() == [True, False, True, False]
    assert found.sizes / 256 == pytest.approx(np.array([100, 60, 40, 20]) / 220, abs=0.01)
    assert find_outline(mask, holes=False).outer.tolist() == [True, True]
    steps = np.hypot(*np.diff(found.tour(128).points, axis=0).T)
    assert np.sort(steps)[-3:] == pytest.approx([4.4, 40, 40], abs=2)  # Across the gap and back.


def test_shapes_that_touch_the_border():
    mask = np.zeros((60, 80), np.uint8)
    mask[20:, :30] = mask[:15, 60:] = 255
    for image in (mask, 255 - mask):
        found = find_outline(image)
        assert len(found.sizes) == 2
        assert [*found.rings[0].min(axis=0), *found.rings[0].max(axis=0)] == pytest.approx(
            [-0.5, 19.5, 29.5, 59.5], abs=0.01
        )
    assert len(find_outline(mask, foreground="dark").sizes) == 1


@pytest.mark.parametrize("text", "BDHOSg")
def test_a_tightly_cropped_letter_is_not_taken_for_its_background(text):
    whole = letter(text)
    box = ImageOps.invert(whole).getbbox()
    expected = outline(*(ring - box[:2] for ring in find_outline(whole).rings))
    for image in (whole.crop(box), ImageOps.invert(whole.crop(box))):
        assert gap(find_outline(image), expected) < 1


def test_the_gaps_of_a_small_letter_are_not_taken_for_a_convex_part():
    whole = letter("Z", 20)
    assert len(find_outline(whole.crop(ImageOps.invert(whole).getbbox())).sizes) == 1


def test_a_tightly_cropped_convex_part_is_not_taken_for_its_corners():
    house, plate = Image.new("L", (100, 80)), Image.new("L", (100, 80))
    ImageDraw.Draw(house).polygon([(0, 79), (99, 79), (99, 30), (50, 0), (0, 30)], 255)
    ImageDraw.Draw(plate).rounded_rectangle((0, 0, 99, 79), 15, 255)
    for mask in map(np.array, (house, plate)):
        assert max(gap(find_outline(each), find_outline(mask > 0)) for each in (mask, 255 - mask)) < 0.5


def test_a_cut_out_is_turned_upright_and_may_hold_most_of_the_border():
    pixels = np.full((40, 60, 4), 255, np.uint8)
    pixels[:30, 10:, 3] = 0
    image, file = Image.fromarray(pixels), io.BytesIO()
    (exif := image.getexif())[274] = 6
    image.save(file, "PNG", exif=exif)
    assert gap(find_outline(file.getvalue()), find_outline(np.rot90(pixels[..., 3] > 0, -1))) < 0.1


def test_a_small_shape_is_found_in_a_large_noisy_picture():
    y, x = np.mgrid[:300, :300]
    scan = np.random.default_rng(0).normal(np.where(np.hypot(x - 90, y - 70) < 6, 110, 200), 7)
    points = find_outline(scan.astype(np.uint8)).points
    assert np.hypot(*(points - [90, 70]).T) == pytest.approx(6, abs=1)


def test_a_broken_line_drawing_gives_what_it_encloses():
    drawing = Image.new("L", (220, 220), 255)
    for stroke in np.split(blob(0), 8):
        ImageDraw.Draw(drawing).line(stroke[1:-1].ravel().tolist(), 0)
    found = find_outline(drawing, edges=True)
    assert len(found.sizes) == 1
    assert gap(found, find_outline(painted())) < 3


@pytest.mark.parametrize("edges", [False, True])
def test_a_blank_image_is_refused_by_name(tmp_path, edges):
    noise = np.random.default_rng(0).integers(240, 246, (50, 50), np.uint8)
    grain = np.random.default_rng(0).normal(200, 5, (80, 80)).astype(np.uint8)
    for pixels in (np.zeros((30, 40), np.uint8), np.full((1, 1), 255, np.uint8), noise, grain):
        Image.fromarray(pixels).save(tmp_path / "empty.png")
        with pytest.raises(ImageError, match=r"empty\.png.*blank"):
            find_outline(tmp_path / "empty.png", edges=edges)


def test_packing_loses_nothing_and_keeps_its_layout():
    found = find_outline(letter("8i"))
    vector = found.pack()
    assert vector.dtype == np.float32 and vector.shape == (PACKED_SIZE,) == (544,)
    assert np.array_equal(vector[:512].reshape(-1, 2), found.points)
    assert vector[512:517].tolist() == (np.where(found.outer, 1, -1) * found.sizes).tolist()
    assert np.array_equal(Outline.unpack(vector).pack(), vector)
    for bad in (vector[:-1], np.zeros(PACKED_SIZE), vector * 2, vector * np.nan):
        with pytest.raises(InputError, match="not a packed outline"):
            Outline.unpack(bad)


def test_polygons_may_run_either_way_and_must_enclose_something():
    assert gap(outline(blob(1)), outline(blob(1)[::-1])) < 1e-3
    for bad in ([], blob(1), [[(0, 0), (1, 1), (2, 2)]], [[(0, 0), (1, 0), (np.nan, 1)]], ["text"]):
        with pytest.raises(InputError, match="polygons"):
            Outline.from_polygons(bad)
