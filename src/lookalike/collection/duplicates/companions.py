"""Files that belong with an image, and would be orphaned if it moved."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from lookalike.files.folders import has_image_suffix

# Data sets keep what they know of images/a/x.jpg in labels/a/x.txt, Annotations/a/x.xml or masks/a/x.png.
# Photographers keep RAW/x.CR2 beside JPG/x.jpg. A mask needs its image as much as the image needs it.
_IMAGE_FOLDERS = re.compile(r"(jpeg)?images?|imgs?|jpe?gs?", re.IGNORECASE)
_LABEL_FOLDERS = re.compile(r"(label|annot|mask|segmentation).*|raws?", re.IGNORECASE)
_SIDE_FOLDERS = {"raw", "xmp"}
_MASK_ENDINGS = ("_mask", "-mask", "_label", "_seg", "_gt")


class Companions:
    """Finds them by name: x.CR2, x.jpg.json and x_mask.png go with x.jpg. Each folder is listed once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listing, self._places = cache(_listing), cache(self._places_for)

    def of(self, path: str) -> tuple[str, ...]:
        """The companions of an image, relative to the collection's folder."""
        image = self._root / path
        own = image.stem.casefold()
        stems = [own, *(own.removesuffix(end) if own.endswith(end) else own + end for end in _MASK_ENDINGS)]
        return tuple(
            Path(os.path.relpath(place / name, self._root)).as_posix()
            for place in self._places(image.parent)
            for stem in filter(None, stems)
            for name in self._listing(place).get(stem, ())
            if (place, stem) != (image.parent, own) or not has_image_suffix(name)
        )

    def _places_for(self, folder: Path) -> list[Path]:
        places = [
            folder,
            *(folder / name for name in self._names(folder) if name.casefold() in _SIDE_FOLDERS),
        ]
        for level in (folder, *folder.parents):
            for mine, theirs in ((_IMAGE_FOLDERS, _LABEL_FOLDERS), (_LABEL_FOLDERS, _IMAGE_FOLDERS)):
                if mine.fullmatch(level.name):
                    beside = filter(theirs.fullmatch, self._names(level.parent))
                    places += [level.parent / name / folder.relative_to(level) for name in beside]
        return places

    def _names(self, folder: Path) -> list[str]:
        return self._listing(folder).get("", [])


def _listing(folder: Path) -> dict[str, list[str]]:
    """Files under each start of their name that ends before a dot, and sub-folders under ""."""
    found: dict[str, list[str]] = {}
    with suppress(OSError):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            parts = entry.name.casefold().split(".")
            starts = [".".join(parts[:count]) for count in range(1, len(parts))]
            for start in [""] if os.path.isdir(entry) else filter(None, starts):  # noqa: PTH112 - it never raises
                found.setdefault(start, []).append(entry.name)
    return found
