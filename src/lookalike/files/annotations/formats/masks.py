"""A mask file for each image. The package `annotations.masks` reads what they hold."""

import re

from lookalike.files.annotations.dataset import Dataset, Sample
from lookalike.files.annotations.formats.source import Source
from lookalike.files.annotations.frames import Frame

_TAG = re.compile(
    r"^(masks?|labels?|gt)[-_ ]|[-_. ](masks?|labels?|seg|segmentation|gt|manual\d?|1stho|l)$", re.IGNORECASE
)
_IMAGE_TAGS = ("image", "img", "training", "train", "test", "sat", "rgb")


class Mask(Source):
    """The mask of a.jpg is a.png, a.jpg.png or a_mask.png. That of a_image.jpg may be a_mask.png too."""

    format = "masks"

    def names(self) -> list[str]:
        stem = self.path.stem
        if not (tag := _TAG.search(stem)):
            return [stem]
        bare = _TAG.sub("", stem)
        retagged = [f"{bare}_{word}" if tag.start() else f"{word}_{bare}" for word in _IMAGE_TAGS]
        return [stem, bare, *retagged]

    def read(self, frames: dict[str, Frame]) -> Dataset:
        return Dataset([Sample(frames[""].path, frames[""].size, mask=self.path)])
