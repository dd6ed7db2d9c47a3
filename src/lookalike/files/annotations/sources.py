"""Working out which annotations a folder or a file holds, and reading them."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.types import FilePath
from lookalike.files.annotations.box_tables import holds_boxes, read_box_table
from lookalike.files.annotations.coco import read_coco
from lookalike.files.annotations.instances import Annotations
from lookalike.files.annotations.labelme import read_labelme
from lookalike.files.annotations.locating import IMAGE_FOLDERS, Locator, folders_up
from lookalike.files.annotations.parts import Part, Parts
from lookalike.files.annotations.reading import left_out, naming, some_of
from lookalike.files.annotations.voc import read_voc
from lookalike.files.annotations.yolo import SETTINGS_SUFFIXES, Classes, find_classes, read_classes, read_yolo
from lookalike.files.folders import has_image_suffix

COCO, TABLE, VOC, LABELME, YOLO, MASKS = "COCO", "a table", "Pascal VOC", "LabelMe", "YOLO", "masks"
_WHOLE_SETS = (COCO, TABLE)
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls")
_MASK_FOLDERS = ("masks", "mask")
_HEAD_BYTES = 2**20
_SIGNS = (  # A suffix, the format, and what the start of such a file holds.
    (".json", LABELME, re.compile(rb'"(shapes|imagePath)"\s*:')),
    (".json", COCO, re.compile(rb'"(images|annotations)"\s*:\s*\[')),
    (".xml", VOC, re.compile(rb"<annotations?[\s>/]", re.IGNORECASE)),
    (
        ".txt",
        YOLO,
        re.compile(rb"\A(\xef\xbb\xbf)?\s*+(#[^\r\n]*+\s++)*+\d[\d.]*([ \t,]+-?\.?\d[\d.e-]*){4}"),
    ),
)


def read_annotations(data: FilePath, part: Part | None = None, *, images: Sequence[Path] = ()) -> Annotations:
    """The annotated images of a folder or an annotation file, in any format.

    Of a set that comes in parts, `part` is read. `images` are looked among for those not found nearby.
    """
    data = Path(os.path.normpath(Path(data).expanduser()))
    if not data.exists():
        raise InputError(f"the annotations {data} do not exist")
    classes = None
    if data.is_file() and data.suffix.lower() in SETTINGS_SUFFIXES:
        classes = read_classes(data)
        stated = data.parent / (path if isinstance(path := classes.settings.get("path"), str) else "")
        data = stated if os.path.isdir(stated) else data.parent  # noqa: PTH112 - it takes any text
    root = data if data.is_dir() else data.parent
    locator = Locator(root, images)
    if data.is_dir():
        root, found = _search(root, locator)
        found = {YOLO: found[YOLO]} if classes and YOLO in found else found
    else:
        found = {_kind_of_file(data): [data]}
    every = [file for files in found.values() for file in files]
    if data.is_dir():
        settings = (classes or find_classes(root, locator)).settings if YOLO in found else {}
        found = _in_part(found, part, Parts(root, locator, settings), data)
    kind, files = _only(found, data)
    annotations = _read(kind, files, locator, classes)
    _check(annotations, data)
    if data.is_dir() or kind in _WHOLE_SETS:
        _report_unmentioned(annotations, locator, every)
    return _with_one_spelling(annotations) if kind in (TABLE, VOC, LABELME) else annotations


def _search(root: Path, locator: Locator) -> tuple[Path, dict[str, list[Path]]]:
    """The files of each format below a folder. Failing that, those beside a folder of images."""
    steps = root.absolute().parts
    beside = (
        locator.child(above, name, *steps[len(steps) - level + 1 :])
        for level, above in enumerate(folders_up(root))
        if level and len(steps) > level and steps[-level].casefold() in IMAGE_FOLDERS
        for name in ("labels", "annotations", *_MASK_FOLDERS)
    )
    tables = []
    for folder in (root, *filter(None, beside)):
        files = _files_below(folder)
        tables += [file for file in files if file.suffix.lower() in _TABLES]
        if found := _by_format(folder, files, locator):
            return folder, found
    if tables:  # Reading it will say what is wrong with it.
        return root, {TABLE: tables[:1]}
    raise InputError(
        f"{root} holds no annotations: expected COCO or LabelMe JSON, Pascal VOC XML, YOLO text files, "
        "a table of boxes, or images/ beside masks/"
    )


def _files_below(root: Path) -> list[Path]:
    files, entered = [], set()
    for folder, inner, names in os.walk(root, followlinks=True):
        entered.add(Path(folder).resolve())
        fresh = (name for name in inner if Path(folder, name).resolve() not in entered)
        inner[:] = sorted(name for name in fresh if not name.startswith((".", "@", "#", "__MACOSX")))
        files += [Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$"))]
    return [file for file in files if file.is_file()]


def _by_format(root: Path, files: list[Path], locator: Locator) -> dict[str, list[Path]]:
    @cache
    def holds_masks(folder: Path) -> bool:
        above = Path(os.path.normpath(folder / ".."))
        if Path(os.path.abspath(folder)).name.casefold() in _MASK_FOLDERS:  # noqa: PTH100 - links are kept
            return any(locator.child(above, name) for name in IMAGE_FOLDERS)
        return folder != folders_up(root)[1] and holds_masks(above)

    kinds = {file: _sniff(file) for file in files}
    for file in files:
        if has_image_suffix(file.name):
            kinds[file] = MASKS if holds_masks(file.parent) else None
        elif file.suffix.lower() in _TABLES and holds_boxes(file, locator):
            kinds[file] = TABLE
    # An empty or damaged file among those of single images is known by having an image.
    for suffix, kind, _ in _SIGNS:
        if kind != COCO and kind in kinds.values():
            unsure = [file for file in files if file.suffix.lower() == suffix and not kinds[file]]
            kinds |= dict.fromkeys(locator.with_images(unsure), kind)
    found: dict[str, list[Path]] = {}
    for file, known in kinds.items():
        if known:
            found.setdefault(known, []).append(file)
    return found


def _sniff(file: Path) -> str | None:
    if not (signs := [(kind, sign) for suffix, kind, sign in _SIGNS if suffix == file.suffix.lower()]):
        return None
    with naming(file), file.open("rb") as opened:
        head = opened.read(_HEAD_BYTES)
    return next((kind for kind, sign in signs if sign.search(head)), None)


def _kind_of_file(file: Path) -> str:
    usual = {".json": COCO, ".xml": VOC, ".txt": TABLE, **dict.fromkeys(_TABLES, TABLE)}
    if not file.is_file() or file.suffix.lower() not in usual:
        raise InputError(f"{file} is no annotation file: give a folder, or a JSON, XML, YAML or table file")
    return _sniff(file) or usual[file.suffix.lower()]


def _in_part(
    found: dict[str, list[Path]], part: Part | None, parts: Parts, data: Path
) -> dict[str, list[Path]]:
    held = {file: parts.of(file, whole_set=kind in _WHOLE_SETS) for kind in found for file in found[kind]}
    present = sorted(set().union(*held.values()))
    if len(present) < 2:
        return found
    if part not in present:
        raise InputError(f"{data} holds the parts {' and '.join(present)}: give the folder or file of one")
    notice(f"{data} holds the parts {' and '.join(present)}; reading {part}")
    kept = {kind: [file for file in files if part in held[file]] for kind, files in found.items()}
    return {kind: files for kind, files in kept.items() if files}


def _only(found: dict[str, list[Path]], data: Path) -> tuple[str, list[Path]]:
    sets = [
        (kind, group)
        for kind, files in found.items()
        for group in ([[file] for file in files] if kind in _WHOLE_SETS else [files])
    ]
    if len(sets) > 1:
        choices = [f"{files[0] if kind in _WHOLE_SETS else files[0].parent} ({kind})" for kind, files in sets]
        raise InputError(
            f"{data} holds several sets of annotations: {some_of(choices)}. Give one, or move the others away"
        )
    return sets[0]


def _read(kind: str, files: list[Path], locator: Locator, classes: Classes | None) -> Annotations:
    if kind in _WHOLE_SETS:
        return (read_coco if kind == COCO else read_box_table)(files[0], locator)
    if kind == YOLO:
        return read_yolo(files, locator, classes)
    if kind == MASKS:
        from lookalike.files.annotations.mask_objects import read_mask_objects  # It brings in SciPy.

        return read_mask_objects(files, locator)
    return (read_voc if kind == VOC else read_labelme)(files, locator)


def _check(annotations: Annotations, data: Path) -> None:
    if not annotations:
        raise InputError(f"{data} annotates no image that can be used")
    if twice := [path for path, count in Counter(image.path for image in annotations).items() if count > 1]:
        raise InputError(f"{data} annotates {some_of(twice)} more than once: keep one record for each image")


def _report_unmentioned(annotations: Annotations, locator: Locator, files: list[Path]) -> None:
    """Nobody may have looked at such an image yet, so it cannot count as background."""
    read, stems = {image.path for image in annotations}, {file.stem for file in files}
    near = (path for folder in sorted({path.parent for path in read}) for path in locator.images_in(folder))
    left_out("having no usable annotation", [p for p in near if p not in read and p.stem not in stems])


def _with_one_spelling(annotations: Annotations) -> Annotations:
    """Where names are typed for each object, "Car" is "car". Single letters may be classes in either case."""
    usual: dict[str, str] = {}
    spellings = {}
    for label, _ in Counter(each.label for image in annotations for each in image.instances).most_common():
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".,")
        spellings[label] = usual.setdefault(plain if len(plain) > 1 else label, label)
        if spellings[label] != label:
            notice(f"The class {label!r} is taken to be {spellings[label]!r}")
    for image in annotations:
        image.instances[:] = [replace(each, label=spellings[each.label]) for each in image.instances]
    return annotations
