"""Articulated pose from synthetic examples. Names are imported on first use: building needs scikit-learn."""

from lookalike.base.lazy import lazy_names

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
__getattr__ = lazy_names(__name__, _MODULES)
