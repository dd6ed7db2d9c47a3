"""Files that belong with an image, and would be orphaned if it moved."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from lookalike.files.folders import has_image_suffix

# Data sets keep what they know of images/a/x.jpg in labels/a/x.txt, Annotations/a/x.xml or masks/a/x.png.
_IMAGE_FOLDERS = {"images", "image", "imgs", "img", "jpegimages"}
_LABEL_FOLDERS = ("label", "annot", "mask", "segmentation")
_SIDE_FOLDERS = {"raw", "xmp"}


class Companions:
    """Finds them by name: x.CR2, x.xmp and x.jpg.json go with x.jpg. Each folder is listed once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listing, self._places = cache(_listing), cache(self._places_for)

    def of(self, path: str) -> tuple[str, ...]:
        """The companions of an image, relative to the collection's folder."""
        image = self._root / path
        return tuple(
            Path(os.path.relpath(place / name, self._root)).as_posix()
            for place in self._places(image.parent)
            for name in self._listing(place).get(image.stem.casefold(), ())
            if place != image.parent or not has_image_suffix(name)
        )

    def _places_for(self, folder: Path) -> list[Path]:
        places = [
            folder,
            *(folder / name for name in self._names(folder) if name.casefold() in _SIDE_FOLDERS),
        ]
        for level in (folder, *folder.parents):
            if level.name.casefold() in _IMAGE_FOLDERS:
                beside = [
                    name for name in self._names(level.parent) if name.casefold().startswith(_LABEL_FOLDERS)
                ]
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
