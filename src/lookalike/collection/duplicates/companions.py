"""Files that belong with an image, and would be orphaned if it moved."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from lookalike.collection.duplicates.sidecar_names import apple_stems, mask_stems, takeout_names, unedited
from lookalike.files.folders import has_image_suffix
from lookalike.files.resolver import folded

# Data sets keep what they know of images/a/x.jpg in labels/a/x.txt, Annotations/a/x.xml or masks/a/x.png.
# Photographers keep RAW/x.CR2 beside JPG/x.jpg. A mask needs its image as much as the image needs it.
_IMAGE_FOLDERS = re.compile(
    r"([a-z\d]+[-_ ]|jpeg|png)?(images?|imgs?)([-_ ][a-z\d]+|tr|ts)?|jpe?gs?|rgb|(left|right)img8bit",
    re.IGNORECASE,
)
_LABEL_FOLDERS = re.compile(
    r"(label|annot|mask|segmentation|caption|ground.?truth).*|[a-z\d]+[-_ ](label|annotation|mask|gt)s?"
    r"|(ann|gt|raw|xmp|json|depth|sidecar)s?|gt(fine|coarse)",
    re.IGNORECASE,
)
# Where Nikon's NX Studio, Silkypix, gThumb, Picasa, ACDSee and people keep sidecars, below the images.
_SIDE_FOLDERS = re.compile(
    r"nksc_param|silkypix_ds|\.comments|\.picasaoriginals|\[originals\]|\.?metadata"
    r"|(raw|xmp|json|sidecar|caption|annotation|label|mask)s?",
    re.IGNORECASE,
)
# macOS writes ._x.jpg for nearly every file on a foreign disk. Only some hold what a person entered.
_FINDER_NOTES = re.compile(rb"kMDItem(UserTags|FinderComment|Keywords|StarRating|Comment)")


class Companions:
    """Finds them by name: x.CR2, x.jpg.json and x_mask.png go with x.jpg. Each folder is listed once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._listing, self._places = cache(_Listing), cache(self._places_for)
        self._imageless = cache(self._imageless_in)

    def of(self, path: str) -> tuple[str, ...]:
        """The companions of an image, relative to the collection's folder."""
        image = self._root / path
        found = [image.parent / name for name in self._beside(image)]
        stem = folded(image.stem)
        for place in self._places(image.parent):
            found += [place / name for name in self._listing(place).named_after(stem)]
        if _IMAGE_FOLDERS.fullmatch(image.parent.name):  # x.CR2 above JPG/x.jpg
            above = image.parent.parent
            found += [above / name for name in self._listing(above).by_start.get(stem, ()) if _is_data(name)]
        return tuple(dict.fromkeys(Path(os.path.relpath(each, self._root)).as_posix() for each in found))

    def _beside(self, image: Path) -> Iterator[str]:
        listing = self._listing(image.parent)
        name, stem, suffix = map(folded, (image.name, image.stem, image.suffix))
        # x.png beside x.jpg is another picture, but x.jpg.png was named after it.
        twins = {each for each in listing.by_start.get(stem, ()) if not _is_data(each)}
        twins -= {each for each in twins if folded(each).startswith((f"{name}.", f"{stem}.mask."))}
        yield from (each for each in listing.named_after(stem) if each not in twins)
        for other in sorted(apple_stems(stem)):
            yield from listing.by_start.get(other, ())
        if listing.has_json:
            yield from sorted(
                {listing.files[each] for each in takeout_names(stem, suffix) if each in listing.files}
            )
        if (original := unedited(stem)) != stem:  # The edit of x.heic may be x-edited.jpg.
            yield from (each for each in listing.by_start.get(original, ()) if each.endswith(".json"))
        if (double := listing.files.get(f"._{name}")) and _FINDER_NOTES.search(_read(image.parent / double)):
            yield double

    def _places_for(self, folder: Path) -> list[Path]:
        """The other folders that may hold companions of the images in one."""
        places = []
        for name in self._listing(folder).folders:
            if _SIDE_FOLDERS.fullmatch(name):
                places.append(folder / name)
            elif name.casefold() == "captureone":  # Its other sub-folder is a cache.
                inside = self._listing(folder / name).folders
                places += [folder / name / each for each in inside if each.startswith("Settings")]
        if folder.name.casefold() in ("mask", "masks", "labels"):
            places.append(folder.parent)
        if folder != self._root:  # NEF/x.NEF or voc/x.xml, whatever those folders are called
            places += self._imageless(folder.parent)
        for level in (folder, *folder.parents):
            for mine, theirs in ((_IMAGE_FOLDERS, _LABEL_FOLDERS), (_LABEL_FOLDERS, _IMAGE_FOLDERS)):
                if mine.fullmatch(level.name):
                    beside = filter(theirs.fullmatch, self._listing(level.parent).folders)
                    places += [level.parent / name / folder.relative_to(level) for name in beside]
        return places

    def _imageless_in(self, folder: Path) -> list[Path]:
        """The sub-folders that hold neither images nor folders."""
        inner = (folder / name for name in self._listing(folder).folders if not name.startswith((".", "@")))
        listings = {place: self._listing(place) for place in inner}
        return [
            place for place, each in listings.items() if not each.folders and all(map(_is_data, each.files))
        ]


class _Listing:
    """The entries of one folder, by their names in lower case."""

    def __init__(self, folder: Path) -> None:
        self.folders: list[str] = []
        self.files: dict[str, str] = {}
        self.by_start: dict[str, list[str]] = defaultdict(list)
        """Files under each start of their name that ends before a dot."""
        with suppress(OSError):
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
                if os.path.isdir(entry):  # noqa: PTH112 - it never raises
                    self.folders.append(entry.name)
                    continue
                if entry.name.endswith("Zone.Identifier"):  # Windows' note that a file was downloaded
                    continue
                self.files[name := folded(entry.name)] = entry.name
                starts = [name[: dot.start()] for dot in re.finditer(r"(?<=.)\.", name)]
                if _is_data(name):  # x.MP is the video of x.MP.jpg.
                    starts.append(name)
                for start in starts:
                    self.by_start[start].append(entry.name)
        self.has_json = any(name.endswith(".json") for name in self.files)
        self._extended = self._by_extended_stem()

    def named_after(self, stem: str) -> list[str]:
        """The files that have this stem, that of its mask, or an extension of it."""
        stems = stem, *sorted(mask_stems(stem))
        return [name for each in stems for name in self.by_start.get(each, ())] + self._extended.get(stem, [])

    def _by_extended_stem(self) -> dict[str, list[str]]:
        """Such as darktable's x_01.jpg.xmp, x_HEVC.MOV and gt_x.txt under "x", if x_01.jpg is not here."""
        images = {name.rpartition(".")[0] for name in self.files if not _is_data(name)}
        found = defaultdict(list)
        for name, file in self.files.items():
            if _is_data(name) and not any(name[: dot.start()] in images for dot in re.finditer(r"\.", name)):
                if extended := re.fullmatch(r"(.+)(?:_\d\d(?=\.\w+\.xmp)|[_-][^\W\d_]+\d?)(?:\.\w+)+", name):
                    found[extended[1]].append(file)
                if prefixed := re.fullmatch(r"gt_(.+)\.\w+", name):
                    found[prefixed[1]].append(file)
        return found


def _is_data(name: str) -> bool:
    return not has_image_suffix(name)


def _read(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            return path.read_bytes()
    return b""
