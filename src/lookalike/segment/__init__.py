"""A class for every pixel, learned from masks or scribbles. Each name is imported on first use."""

from importlib import import_module
from typing import Any

_MODULES = {"Confusion": "scoring", "Segmenter": "model", "train_segmenter": "training.train"}

__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
