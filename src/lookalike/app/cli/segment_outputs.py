"""The files that `lookalike segment` writes for each image and each frame of a video."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import tifffile

from lookalike.app.cli.inputs import Input, Inputs
from lookalike.app.cli.segment_truth import Truth
from lookalike.app.report.segmentation import draw_overlay
from lookalike.app.report.textons import draw_leaves, draw_textons
from lookalike.base.errors import InputError
from lookalike.base.progress import task
from lookalike.base.threads import parallel_map
from lookalike.base.types import Bytes, Floats
from lookalike.files.decoders import hushed, open_header
from lookalike.files.images import ImageError
from lookalike.files.outputs import check_output, is_ours, spare_inputs, write_image, writing
from lookalike.files.video import VIDEO_SUFFIXES, reading_video, writing_video
from lookalike.segment.model import Segmenter
from lookalike.segment.views import View, Window

_SUFFIXES = {"mask": ".png", "overlay": ".jpg", "probabilities": ".tif", "textons": ".textons.png"}
_OTHER_MASK_SUFFIXES = ".tif", ".tiff", ".bmp", ".gif"
_SMALL_PIXELS = 2_000_000
_OPENING_FRAMES = 100

Records = list[dict[str, Any]]


class Job:
    """The places of the files are checked before any time is spent."""

    def __init__(
        self, model: Segmenter, inputs: Inputs, folders: dict[str, Path | None], truth: Truth | None,
        *, scale: float | None, tile: int | None, force: bool,
    ) -> None:  # fmt: skip
        self._model, self._inputs, self._truth = model, inputs, truth
        self._scale, self._tile, self._force = scale, tile, force
        self._places = {
            name: inputs.outputs(folder, _SUFFIXES[name], force=force)
            for name, folder in folders.items()
            if folder
        }
        masks = self._places.get("mask", {}).values()
        if truth:
            spare_inputs(masks, truth.masks, "is one of the true masks: give -o another folder")
        for path in masks:
            for other in (path.with_suffix(suffix) for suffix in _OTHER_MASK_SUFFIXES):
                if not force and other.is_file() and not is_ours(other):
                    raise InputError(
                        f"{path} would lie beside {other} as a second mask: give -o another folder"
                    )
        if explain := folders["textons"]:
            write_image(explain / "mean-patches.png", draw_leaves(model), force=force)

    def answers(self) -> Iterator[Records | InputError]:
        """Small images take a thread each. A large one has them all, so that only one is in memory."""
        images = self._inputs.images
        alone = len(images) == 1
        early = parallel_map(
            lambda image: None if alone or not _is_small(image) else self._answer(image), images
        )
        return (answer or self._answer(image) for image, answer in zip(images, early, strict=True))

    def _answer(self, image: Input) -> Records | InputError:
        places = {name: paths[image] for name, paths in self._places.items()}
        if Path(image.path).suffix.lower() in VIDEO_SUFFIXES:
            try:
                return self._video(image.path, places)
            except InputError as error:
                return error
        try:
            view = self._model.view(image.path, self._scale)
        except ImageError as error:
            return error
        labels = self._label(view, places)
        if self._truth:
            self._truth.add(image, labels)
        return [{name: str(path) for name, path in places.items()}]

    def _video(self, path: str, places: dict[str, Path]) -> Records:
        """The overlay is a video. Each other file becomes a folder, with a file for each frame."""
        overlay, records = places.pop("overlay", None), Records()
        scale = self._scale_of(path) if self._scale is None else self._scale
        with reading_video(path) as video, ExitStack() as stack:
            if overlay and (overlay := overlay.with_suffix(".overlay.mp4")):
                append = stack.enter_context(
                    writing_video(overlay, video.rate, force=self._force, timeline=video.timeline)
                )
            advance = stack.enter_context(task("Frames", video.count))
            for number, frame in enumerate(video.frames):
                view = self._model.view(frame, scale)
                files = {name: _frame_file(place, _SUFFIXES[name], number) for name, place in places.items()}
                labels = self._label(view, files)
                if overlay:
                    append(np.asarray(draw_overlay(view.image, labels, self._model.legend, all_classes=True)))
                    files["overlay"] = overlay
                records.append({"frame": number, **{name: str(file) for name, file in files.items()}})
                advance(1)
        return records

    def _scale_of(self, path: str) -> float:
        """One scale throughout, or the labels would flicker. The first frames are often black."""
        with reading_video(path) as video:
            clearest = max(islice(video.frames, _OPENING_FRAMES), key=lambda frame: frame[::8, ::8].std())
        return self._model.view(clearest, name=path).scale / self._model.scale

    def _label(self, view: View, places: dict[str, Path]) -> Bytes:
        model, force = self._model, self._force
        if "probabilities" in places:
            labels = self._label_with_probabilities(view, places["probabilities"])
        else:
            labels = model.labels(view, tile=self._tile)
        if "mask" in places:
            write_image(places["mask"], model.legend.picture(model.legend.value_table[labels]), force=force)
        if "overlay" in places:
            write_image(places["overlay"], draw_overlay(view.image, labels, model.legend), force=force)
        if "textons" in places:
            write_image(places["textons"], draw_textons(model, view, labels), force=force)
        return labels

    def _label_with_probabilities(self, view: View, path: Path) -> Bytes:
        names = list(self._model.legend.names)
        check_output(path, force=self._force)
        with TemporaryFile(dir=path.parent) as room:  # A page for each class may well exceed the memory.
            pages = np.memmap(room, np.uint8, "w+", shape=(len(names), view.image.height, view.image.width))

            def take(window: Window, probabilities: Floats) -> None:
                pages[:, *window.slices] = np.rint(255 * probabilities).transpose(2, 0, 1)

            labels = self._model.labels(view, tile=self._tile, take=take)
            with writing(path, force=self._force) as file:
                tifffile.imwrite(
                    file, pages, photometric="minisblack", compression="zlib", metadata={"classes": names}
                )
        return labels


def _is_small(image: Input) -> bool:
    with suppress(Exception), hushed():  # The loader will say what is wrong with a file.
        if Path(image.path).is_file() and Path(image.path).suffix.lower() not in VIDEO_SUFFIXES:
            with Path(image.path).open("rb") as file:
                return math.prod(open_header(file).size) <= _SMALL_PIXELS
    return False


def _frame_file(place: Path, suffix: str, number: int) -> Path:
    folder = place.with_name(place.name.removesuffix(suffix))
    folder.mkdir(exist_ok=True)
    return folder / f"{number:06d}{suffix}"
