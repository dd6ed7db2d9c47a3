"""YOLO: a text file for each image, with a line of fractions for each box or polygon."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lookalike.files.annotations.frames import Frame, open_frames
from lookalike.files.annotations.instances import AnnotatedImage, Annotations, Instance
from lookalike.files.annotations.locating import Locator, folders_up
from lookalike.files.annotations.reading import class_name, coordinates, naming, read_bytes, read_lines

SETTINGS_SUFFIXES = (".yaml", ".yml")
MAX_SETTINGS_BYTES = 2**20
_NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels", "labels.txt")


@dataclass(frozen=True)
class Classes:
    """What the class numbers mean."""

    source: Path | None = None
    names: dict[int, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    """The whole of a data.yaml."""


def read_classes(path: Path) -> Classes:
    """A data.yaml, or a list with a name on each line."""
    with naming(path):
        if path.suffix.lower() not in SETTINGS_SUFFIXES:
            return Classes(path, dict(enumerate(map(class_name, filter(None, read_lines(path))))))
        import yaml

        try:  # The base loader leaves all values as text, so a class may be called "no".
            settings = yaml.load(read_bytes(path, MAX_SETTINGS_BYTES), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(f"it is not valid YAML ({' '.join(str(error).split())})") from error
        if not isinstance(settings, dict) or not isinstance(names := settings.get("names"), list | dict):
            return Classes(path)
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return Classes(path, {int(number): class_name(name) for number, name in pairs}, settings)


def find_classes(folder: Path, locator: Locator) -> Classes:
    """The nearest file of class names, in this folder or a little above it."""
    for place in folders_up(folder):
        files = filter(_names_classes, sorted(place.glob("[!.]*.*")))
        found = [classes for file in files if (classes := locator.once(read_classes, file)).names]
        if other := next((each for each in found if each.names != found[0].names), None):
            with naming(place):
                raise ValueError(f"{found[0].source} and {other.source} name other classes; remove one")
        if found:
            return max(found, key=lambda classes: len(classes.settings))
    return Classes()


def _names_classes(path: Path) -> bool:
    if path.suffix.lower() in SETTINGS_SUFFIXES:  # Other programs keep their settings here too.
        return path.is_file() and path.stat().st_size <= MAX_SETTINGS_BYTES and b"names" in read_bytes(path)
    return path.is_file() and (path.name.lower() in _NAME_LISTS or path.suffix.lower() == ".names")


def read_yolo(files: Sequence[Path], locator: Locator, classes: Classes | None = None) -> Annotations:
    """The image of each file. By default the classes are looked for near it."""
    frames = locator.frames_for(dict.fromkeys(files, ""))
    folders = {file.parent for file in frames}
    by_folder = {folder: classes or find_classes(folder, locator) for folder in folders}
    images = Annotations()
    for file, frame in frames.items():
        instances = []
        for number, line in enumerate(read_lines(file), 1):
            if line and not line.startswith("#"):
                with naming(place := f"{file}, line {number}"):
                    instances += _instances(place, line.split(), frame, by_folder[file.parent])
        images.append(AnnotatedImage(frame.path, instances))
    # In a finished set, which a data.yaml marks, a background needs no file.
    homes = {
        file.parent: frame.path.parent for file, frame in frames.items() if by_folder[file.parent].settings
    }
    marked = {image.path for image in images}
    for folder, home in homes.items():
        if set(locator.with_images(folder.glob("[!.]*.txt"))) <= set(files):  # Else a list picked some out.
            bare = open_frames(path for path in locator.images_in(home) if path not in marked)
            images += [AnnotatedImage(path, []) for path in bare]
    return images


def _instances(place: str, fields: list[str], frame: Frame, classes: Classes) -> list[Instance]:
    numbers = coordinates(fields)
    index, numbers = numbers[0], numbers[1:]
    if index < 0 or index % 1 or (classes.names and index not in classes.names):
        known = f"the {len(classes.names)} in {classes.source}" if classes.names else "the classes"
        raise ValueError(f"{fields[0]} is not the number of one of {known}, counted from 0")
    if len(numbers) == 5 or "kpt_shape" in classes.settings:  # A confidence or keypoints follow the box.
        numbers = numbers[:4]
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError("after the class must come a box's centre, width and height, or a polygon's points")
    if numbers.max() > 1.5:
        raise ValueError(f"{numbers.max():g} is not a fraction of the image's size")
    label, points = classes.names.get(int(index), str(int(index))), numbers.reshape(-1, 2) * frame.size
    if len(points) > 2:
        return frame.instances(place, label, outlines=[points])
    centre, size = points
    return frame.instances(place, label, [*(centre - size / 2), *(centre + size / 2)])
