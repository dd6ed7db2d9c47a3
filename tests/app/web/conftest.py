import numpy as np
import pytest
from PIL import Image

from lookalike import Collection
from tests.scenes import scene

ODD_NAME = "<img src=x onerror=alert(1)> é.png"


@pytest.fixture
def folder(tmp_path):
    """Scenes with a red or a blue corner, which plain colour search hardly notices."""
    for seed in range(24):
        path = tmp_path / "photos" / ("red", "blue")[seed % 2] / (ODD_NAME if seed == 1 else f"{seed:02}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.array(scene(seed))
        pixels[:14, :14] = ((255, 0, 0), (0, 0, 255))[seed % 2]
        Image.fromarray(pixels).save(path)
    return tmp_path / "photos"


@pytest.fixture
def collection(folder):
    return Collection(folder, features="color")
