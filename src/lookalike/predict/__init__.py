"""Neighbours in, answers out, as scikit-learn estimators."""

from lookalike.predict.transformer import NeighborsTransformer

__all__ = ["NeighborsTransformer"]
