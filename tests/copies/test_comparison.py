import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from benchmarks import edits
from lookalike.copies import Sketch, candidate_pairs, compare, sketch_of
from tests.scenes import scene

PHOTO = scene(0)


def noisy(image, seed, level=3):
    pixels = np.asarray(image) + np.random.default_rng(seed).normal(0, level, np.shape(image))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def captioned(image):
    image = image.copy()
    ImageDraw.Draw(image).text((10, 95), "Our summer trip", "white", ImageFont.load_default(15))
    return image


@pytest.mark.parametrize(
    ("copy", "names", "lossy"),
    [
        (PHOTO.resize((64, 48)), ["resized to 40%"], False),
        (PHOTO.resize((120, 120)), ["resized to 75% by 100%"], False),
        (edits.jpeg(PHOTO, None), ["recompressed"], False),
        (PHOTO.crop((40, 30, 160, 110)), ["cropped to 50%"], True),
        (PHOTO.transpose(Image.Transpose.FLIP_LEFT_RIGHT), ["mirrored"], False),
        (PHOTO.rotate(-90, expand=True), ["turned 90°"], False),
        (PHOTO.rotate(10, Image.Resampling.BICUBIC, expand=True), ["turned -10°"], True),
        (PHOTO.convert("L"), ["recoloured (grey)"], True),
        (ImageEnhance.Brightness(PHOTO).enhance(1.3), ["recoloured (brighter)"], False),
        (captioned(PHOTO), ["captioned"], True),
        (edits.mirror(PHOTO.crop((0, 0, 120, 80)), None), ["cropped to 50%", "mirrored"], True),
    ],
)
def test_an_edit_is_named_whichever_picture_comes_first(copy, names, lossy):
    for found in (compare(PHOTO, copy), compare(copy, PHOTO).reversed()):
        assert (found.kind, list(found.forward.names)) == ("edited", names)
        assert (found.forward.lossy, found.backward.lossy) == (lossy, False)


def test_other_shots_of_a_scene_are_only_similar(tmp_path):
    wide = scene(1, (180, 130))
    first = noisy(wide.crop((0, 0, 160, 120)), 0)
    assert compare(first, noisy(wide.crop((4, 2, 164, 122)), 1)).kind == "similar"
    visited = first.copy()
    ImageDraw.Draw(visited).ellipse((60, 50, 78, 57), "black")
    assert compare(first, visited).kind == "similar"
    assert compare(first, scene(2)).kind == "different"

    for number, second in enumerate(("05", "06", "05")):  # A still life on a tripod: only the clock tells.
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2024:05:01 10:00:{second}"
        noisy(first, number).save(tmp_path / f"{number}.jpg", quality=90, exif=exif)
    assert [compare(tmp_path / "0.jpg", tmp_path / f"{n}.jpg").kind for n in (1, 2)] == ["similar", "edited"]


def test_a_long_object_in_place_of_another_is_no_caption():
    def on_table(seed, contrast):
        table = Image.linear_gradient("L").resize((160, 120)).convert("RGB")
        table.paste(ImageEnhance.Contrast(scene(seed, (110, 24))).enhance(contrast), (25, 50))
        return table

    assert compare(on_table(0, 1), on_table(1, 2)).kind == "similar"


def page(last_line):
    image, rng = Image.new("RGB", (520, 360), "white"), np.random.default_rng(0)
    lines = [" ".join(rng.choice(edits.WORDS, 8)) for _ in range(14)]
    ImageDraw.Draw(image).multiline_text((20, 20), "\n".join([*lines, last_line]), "black", font_size=13)
    return image


def test_pages_that_differ_in_a_word_or_a_digit_are_not_copies():
    original = page("Total due: 1,380")
    for other in ("Total due: 1,880", "Total due: 1,380 paid in full last week", ""):
        assert compare(original, page(other)).kind == "similar", other
    assert not compare(original, edits.jpeg(page("Total paid: 1,380"), None)).is_copy
    assert compare(original, edits.jpeg(original, None)).is_copy
    assert compare(original, original.resize((312, 216), Image.Resampling.LANCZOS)).is_copy


def test_a_screenshot_with_few_words_is_read_at_full_size():
    def screen(status):
        image = Image.new("RGB", (1300, 860), "#f4f4f6")
        image.paste(scene(0, (500, 400)), (700, 100))
        ImageDraw.Draw(image).text((40, 90), status, "#222", font_size=14)
        return image

    for other in ("Build 47 passed", "Build 41 failed badly"):
        assert compare(screen("Build 41 passed"), screen(other)).kind == "similar", other


def test_pictures_without_detail_are_not_copies():
    y, x = np.mgrid[-1:1:90j, -1:1:120j]
    vignette = np.uint8(20 - 8 * (x * x + y * y))
    pairs = [
        [noisy(vignette, seed, 2) for seed in (0, 1)],
        [Image.new("RGB", (60, 40), colour) for colour in ("red", "#f01010")],
        [Image.new("RGB", size) for size in ((60, 40), (120, 80))],
        [Image.new("L", (1, 1), level) for level in (0, 1)],
    ]
    assert [compare(*pair).is_copy for pair in pairs] == [False] * 4


def test_shapes_held_only_in_alpha_are_not_copies():
    shapes = []
    for level in (0, 255):
        circle, cross = (Image.new("RGBA", (64, 64), (level, level, level, 0)) for _ in range(2))
        ImageDraw.Draw(circle).ellipse((12, 12, 52, 52), (level, level, level, 255))
        for line in ((8, 32, 56, 32), (32, 8, 32, 56)):
            ImageDraw.Draw(cross).line(line, (level, level, level, 255), 9)
        shapes += [circle, cross]
    assert not any(compare(shapes[a], shapes[b]).is_copy for a in range(4) for b in range(a))


def test_tiny_images_must_agree_as_closely_as_their_files_allow(tmp_path):
    def stroke(bend):
        image = Image.new("L", (112, 112))
        ImageDraw.Draw(image).line((62, 16, 54 + bend, 56, 50, 96), 255, 12)
        return image.resize((28, 28))

    stroke(0).save(tmp_path / "one.jpg", quality=60)
    assert compare(stroke(0), tmp_path / "one.jpg").kind == "edited"
    assert compare(stroke(0), stroke(0).rotate(90)).forward.names == ("turned -90°",)
    assert not compare(stroke(0), stroke(2)).is_copy


def test_same_pixels_means_every_bit_of_every_page(tmp_path):
    def kind(first, second, suffix, **options):
        for name, pages in (("a", first), ("b", second)):
            pages[0].save(tmp_path / f"{name}.{suffix}", append_images=pages[1:], **options)
        return compare(tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}").kind

    grey = PHOTO.convert("L")
    assert [kind([grey], [grey.convert(mode)], "png") for mode in ("P", "RGB", "RGBA")] == ["same-pixels"] * 3
    deep = np.asarray(grey).astype(np.uint16) * 256 + 128
    for suffix in ("png", "tif"):
        assert kind([Image.fromarray(deep)], [Image.fromarray(deep)], suffix) == "same-pixels"
        assert kind([Image.fromarray(deep)], [Image.fromarray(deep + 1)], suffix) == "edited"
    assert kind([PHOTO, scene(1)], [PHOTO, scene(2)], "tif", save_all=True) == "similar"

    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PHOTO.rotate(90, expand=True).save(buffer, "PNG", exif=exif)
    assert compare(PHOTO, buffer.getvalue()).kind == "same-pixels"


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (5, 5), (41, 40), (4000, 10), (20_000, 50)])
def test_odd_sizes_compare_without_fuss(size):
    image = scene(0).resize(size)
    assert compare(image, image).kind == "same-pixels"
    for other in (image.rotate(180), image.resize((size[0] * 2, size[1] * 2)), edits.jpeg(image, None)):
        assert compare(image, other).kind in ("same-pixels", "edited", "similar", "different")
    assert not compare(image, scene(1).resize(size)).is_copy


def test_candidates_hold_the_copies_and_stay_few():
    originals = [scene(seed) for seed in range(20)]
    copies = [
        edits.mirror(image.crop((30, 20, 150, 100)).rotate(90, expand=True), None) for image in originals
    ]
    sketches = [Sketch.from_bytes(sketch_of(image).to_bytes()) for image in originals + copies]
    pairs = candidate_pairs(sketches, np.arange(40), np.arange(40)).tolist()
    assert all([row, row + 20] in pairs for row in range(20)) and len(pairs) < 80
    assert len(candidate_pairs(sketches[:1] * 200, np.arange(200), np.arange(200))) <= 200 * 11
