"""Finding and outlining objects from a few annotated examples. Each name is imported on first use."""

from importlib import import_module
from typing import Any

_MODULES = {
    "Accumulator": "accumulator",
    "Scorer": "scoring",
    "ShapeModel": "model",
    "train_detector": "training.train",
}

__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
