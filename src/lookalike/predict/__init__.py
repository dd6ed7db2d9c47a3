"""Neighbours → answers. Names are imported on first use, so that a saved model runs without scikit-learn."""

from lookalike.base.lazy import lazy_names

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
__getattr__ = lazy_names(__name__, _MODULES)
