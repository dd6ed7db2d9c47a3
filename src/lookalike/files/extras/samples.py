"""What the samples of a first picture hold that does not show when it is displayed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from lookalike.files.extras.facts import Fact, fact
from lookalike.files.images import each_page

_MOST_CLASSES = 32
_COLOURS_OF_A_FILLING = 16


def bits_in_use(path: Path, stored: int) -> int:
    """Fewer than the stored bits if the samples are those of a narrower type, converted."""
    if stored <= 8:
        return stored
    samples = next(each_page(path))
    if samples.dtype == np.uint16:
        return 8 if not (samples % 257).any() or not (samples % 256).any() else stored
    are_counts = samples.min() >= 0 and samples.max() < 2**16 and not (samples % 1).any()
    return min(stored, 16) if are_counts else stored


def opacities(image: Image.Image) -> tuple[int, ...]:
    """How many pixels have each opacity. Nothing if all are opaque."""
    if not image.has_transparency_data:
        return ()
    counts = (image if "A" in image.getbands() else image.convert("RGBA")).getchannel("A").histogram()
    return tuple(counts) if any(counts[:255]) else ()


def sample_facts(image: Image.Image) -> Iterator[Fact]:
    """A mask's class numbers, and the part of a picture that a cut-out hides."""
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        used = np.flatnonzero(image.histogram()[: len(palette)])
        # An encoder makes a palette of the picture's own colours. A set's palette has those of all classes.
        if len(used) <= _MOST_CLASSES and len(np.unique(palette, axis=0)) > len(used) + 1:
            for number in used.tolist():
                yield fact("class numbers", number, palette[number].tolist())
    elif image.mode in ("RGBA", "LA"):
        hidden = image.getchannel("A").point(lambda opacity: 255 * (opacity == 0))
        if np.count_nonzero(image.convert("L").histogram(hidden)) > _COLOURS_OF_A_FILLING:
            yield fact("a picture under its transparent parts", "", True)
