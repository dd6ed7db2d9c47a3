"""Finding and following known objects with random ferns. Each name is imported on first use."""

from lookalike.base.lazy import lazy_names

_MODULES = {
    "Ferns": "ferns",
    "RandomisedTrees": "trees",
    "Registered": "training.registration",
    "Sighting": "model",
    "Tracker": "model",
    "read_registration": "training.registration",
    "train_tracker": "training.train",
}

__all__ = [*_MODULES]
__getattr__ = lazy_names(__name__, _MODULES)
