"""Matching and retrieving shapes. Each name is imported on first use."""

from importlib import import_module
from typing import Any

_MODULES = {
    "Correspondence": "matching",
    "EmdIndex": "retrieval",
    "GridEmbedding": "grids",
    "Outline": "contours",
    "PACKED_SIZE": "contours",
    "ShapeMatcher": "matching",
    "ThinPlateSpline": "splines",
    "cut_out": "cutouts",
    "diffuse": "diffusion",
    "earth_movers_distance": "emd",
    "find_outline": "contours",
    "shape_contexts": "contexts",
}

__all__ = [*_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
