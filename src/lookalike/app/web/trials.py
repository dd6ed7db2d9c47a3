"""Trying a detector, a segmenter or a tracker on one image."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lookalike.app.report.overlays import draw_detections
from lookalike.app.report.page import data_address, reduced_jpeg
from lookalike.app.report.tracking import draw_on_image
from lookalike.base.errors import InputError
from lookalike.files.images import ImageSource
from lookalike.files.labelled.legend import distinct_colour
from lookalike.files.model import Model
from lookalike.models import load
from lookalike.predict.detector import Detector

_OVERLAY_SIDE = 2048


@dataclass(frozen=True)
class Trial:
    """`objects` are as `detect --json` and `track --json` print them, or `{label, share}` for each class of a
    segmentation. `overlay` is a JPEG as a data address."""

    objects: list[dict[str, Any]]
    overlay: str
    min_score: float | None


def role_of(model: Model) -> str:
    """Such as "detector", whichever kind of detector it is."""
    return "detector" if isinstance(model, Detector) else model.kind


def load_for_trials(path: Path) -> Model:
    if role_of(model := load(path)) not in _TRIALS:
        raise InputError(
            f"{path} holds a {model.kind}, but --model takes a detector, a segmenter or a tracker"
        )
    return model


def try_on(model: Model, image: ImageSource, min_score: float | None) -> Trial:
    if isinstance(model, Detector):
        min_score = model.threshold(min_score)
    elif min_score is not None:
        raise InputError("only a detector takes a minimum score")
    objects, picture = _TRIALS[role_of(model)](model, image, min_score)
    return Trial(objects, data_address(reduced_jpeg(picture, _OVERLAY_SIDE, None)), min_score)


_Outcome = tuple[list[dict[str, Any]], Image.Image]


def _detect(detector: Detector, image: ImageSource, min_score: float | None) -> _Outcome:
    found = detector.detect(image, min_score)
    return [each.as_json() for each in found], draw_detections(image, found, detector.value_range)


def _segment(segmenter: Any, image: ImageSource, min_score: float | None) -> _Outcome:
    from lookalike.app.report.segmentation import draw_overlay

    labels = segmenter.labels(view := segmenter.view(image))
    counts = np.bincount(labels.ravel(), minlength=len(segmenter.legend))
    ranked = sorted(zip((counts / labels.size).tolist(), segmenter.legend.names, strict=False), reverse=True)
    classes = [{"label": name, "share": share} for share, name in ranked if share]
    # The training masks' own colours are often hard to tell apart.
    ranks = np.argsort(np.argsort(-counts))
    legend = replace(segmenter.legend, colours=tuple(distinct_colour(1 + rank) for rank in ranks.tolist()))
    return classes, draw_overlay(view.image, labels, legend)


def _track(tracker: Any, image: ImageSource, min_score: float | None) -> _Outcome:
    found = tracker.track(image)
    return [each.as_json() for each in found], draw_on_image(image, found, tracker.value_range)


_TRIALS: dict[str, Callable[..., _Outcome]] = {"detector": _detect, "segmenter": _segment, "tracker": _track}
