"""Image → vector. A feature's own module, and any library behind it, is imported on first use."""

from lookalike.features.catalogue import (
    DEFAULT_FEATURE,
    FEATURE_NAMES,
    FeatureSpec,
    get_feature,
    restore_feature,
)
from lookalike.features.feature import Feature

__all__ = ["DEFAULT_FEATURE", "FEATURE_NAMES", "Feature", "FeatureSpec", "get_feature", "restore_feature"]
