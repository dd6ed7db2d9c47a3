"""Articulated pose from synthetic examples. Names are imported on first use: building needs scikit-learn."""

from importlib import import_module
from typing import Any

_MODULES = {
    "Clips": "clips",
    "JOINTS": "skeleton",
    "PoseEstimate": "model",
    "PoseModel": "model",
    "build_model": "building",
    "draw_skeleton": "overlay",
    "synthesize": "synthesis",
    "write_examples": "folder",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
