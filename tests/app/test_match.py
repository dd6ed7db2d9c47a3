from pathlib import Path

import pytest
from PIL import Image, ImageOps

from tests.shapes.drawings import letter


@pytest.fixture
def match(cli):
    letter("R").save("a.png")
    ImageOps.invert(ImageOps.mirror(letter("R"))).save("b.png")
    letter(" ").save("blank.png")
    return lambda line, status=0: cli(f"match {line}", status)


def test_distance_pairs_and_picture(match):
    [found] = match("a.png b.png -o picture.png --json")
    assert found["distance"] == pytest.approx(0.1, abs=0.005) and found["mirrored"]
    assert [(95 - x, y) for x, y, _, _ in found["pairs"]] == [
        pytest.approx(p[2:], abs=0.1) for p in found["pairs"]
    ]
    with Image.open("picture.png") as picture:
        assert len(picture.getcolors(1 << 20)) > 100
    assert match("a.png b.png --mirror --method warp -o picture.png").out.startswith("0.00")
    assert float(match("a.png b.png --no-mirror").out.split()[0]) > 0.2


def test_refusals(match):
    assert "blank.png: it is blank" in match("a.png blank.png", 1).err
    assert "gone.png" in match("gone.png a.png", 1).err
    before = Path("blank.png").read_bytes()
    assert "--force" in match("a.png b.png -o blank.png", 1).err
    assert "one of the files given" in match("a.png b.png -o a.png --force", 1).err
    assert Path("blank.png").read_bytes() == before
