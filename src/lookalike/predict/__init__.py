"""Neighbours → answers. Names are imported on first use, so that a saved model runs without scikit-learn."""

from importlib import import_module
from typing import Any

_MODULES = {
    "CueTree": "cue_models",
    "Inspector": "inspection",
    "LocalModel": "local_model",
    "LocalRegressor": "regressor",
    "NeighborsClassifier": "classifier",
    "NeighborsTransformer": "transformer",
    "Prediction": "predictor",
    "Predictor": "predictor",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
