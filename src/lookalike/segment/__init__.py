"""A class for every pixel, learned from masks or scribbles. Each name is imported on first use."""

from lookalike.base.lazy import lazy_names

_MODULES = {"Confusion": "scoring", "Segmenter": "model", "train_segmenter": "training.train"}

__all__ = [*_MODULES]
__getattr__ = lazy_names(__name__, _MODULES)
