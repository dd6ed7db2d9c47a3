"""A folder of images for each class, as in cats/ and dogs/, or train/cats/ and test/cats/."""

from pathlib import Path

from lookalike.files.annotations.dataset import Dataset, Sample
from lookalike.files.annotations.entries import Entry
from lookalike.files.annotations.formats.source import Context, Source
from lookalike.files.annotations.frames import Frame
from lookalike.files.annotations.locating import IMAGE_FOLDERS
from lookalike.files.annotations.splits import is_part_name


class ClassFolder(Source):
    """An image whose folder is its class. That folder names no part, since a class may be called `train`."""

    format = "class folders"

    @property
    def folder(self) -> Path:
        return self.path.parent.parent

    def folder_of(self, image: Path) -> Path:
        return image.parent.parent

    def read(self, frames: dict[str, Frame]) -> Dataset:
        label = self.path.parent.name
        return Dataset([Sample(self.path, frames[""].size, labels=(label,))], [label])


def class_folder_entries(images: list[Path], root: Path, context: Context) -> list[Entry]:
    """The images that lie in sub-folders, unless those are only parts or images/."""
    images = [image for image in images if image.parent != root]
    folders = {image.parent for image in images}
    if all(
        each.name.casefold() in IMAGE_FOLDERS or (is_part_name(each.name) and each.parent == root)
        for each in folders
    ):
        return []
    return [Entry(ClassFolder(image, context), "", [image]) for image in images]
