"""IMAGE... arguments: files and folders of images, answered one by one."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from typer import Exit

from lookalike.base.errors import InputError
from lookalike.base.progress import notice, task

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Input:
    path: str  # As found from the argument.
    within: str  # Its place in the folder that was given, or else its name.
    named: bool  # It was given itself, not found in a folder.


class Inputs:
    """An unreadable image is skipped with a notice. One that was named also makes the exit status 1."""

    def __init__(self, arguments: Iterable[str]) -> None:
        self.images = [image for argument in arguments for image in _expand(argument)]
        self.paths = [image.path for image in self.images]
        self.answered = 0
        self._failed = False

    def outputs(self, folder: Path, suffix: str, *, force: bool) -> dict[Input, Path]:
        """A file in `folder` for each image, mirroring sub-folders. Each is checked, and its folder made."""
        from lookalike.files.outputs import check_output, spare_inputs

        images = list(dict.fromkeys(self.images))
        names = {image: Path(image.within).with_suffix(suffix) for image in images}
        uses = Counter(str(name).casefold() for name in names.values())
        taken: dict[str, Input] = {}
        for image in images:
            if uses[str(names[image]).casefold()] > 1:  # Such as a.jpg and a.png.
                names[image] = Path(image.within + suffix)
            if (other := taken.setdefault(str(names[image]).casefold(), image)) != image:
                raise InputError(
                    f"{other.path} and {image.path} would both be written to {folder / names[image]}: "
                    "give a folder that holds both, or run them apart"
                )
        paths = {image: folder / name for image, name in names.items()}
        spare_inputs(paths.values(), self.paths)
        for path in paths.values():
            path.parent.mkdir(parents=True, exist_ok=True)
            check_output(path, force=force)
        return paths

    def each(self, doing: str, answers: Iterable[Answer | InputError]) -> Iterator[tuple[Input, Answer]]:
        """Pair the images with their answers, showing progress. An error stands for an unreadable image."""
        with task(doing, len(self.images)) as advance:
            for image, answer in zip(self.images, answers, strict=True):
                advance(1)
                if not isinstance(answer, InputError):
                    self.answered += 1
                    yield image, answer
                elif image.named:
                    self._failed = True
                    notice(f"Error: {answer}")
                else:
                    notice(f"Skipped {image.path}: {getattr(answer, 'reason', answer)}")

    def finish(self) -> None:
        """Exit with status 1 if a named image, or every image, could not be read."""
        if self._failed or not self.answered:
            raise Exit(1)


def _expand(argument: str) -> list[Input]:
    from lookalike.files.folders import Found, find_images

    if not Path(argument).is_dir():
        if not Path(argument).exists():
            raise InputError(f"{argument} does not exist")
        return [Input(argument, Path(argument).name, named=True)]
    images = []
    for entry in sorted(find_images(Path(argument)), key=lambda entry: entry.path):
        path = posixpath.join(argument, entry.path)
        if isinstance(entry, Found):
            images.append(Input(path, entry.path, named=False))
        else:
            notice(f"Skipped {path}: {entry.reason}")
    if not images:
        raise InputError(f"the folder {argument} holds no images")
    return images
