"""Finding and outlining objects from a few annotated examples. Each name is imported on first use."""

from lookalike.base.lazy import lazy_names

_MODULES = {
    "Accumulator": "accumulator",
    "Scorer": "scoring",
    "ShapeModel": "model",
    "train_detector": "training.train",
}

__all__ = [*_MODULES]
__getattr__ = lazy_names(__name__, _MODULES)
