"""Labels or pairs in; a metric or a hasher out.

The learners are scikit-learn estimators, imported on first use. What they produce (`maps`, and the hashers of
`lookalike.hashing`) is plain arrays, so applying it never imports scikit-learn.
"""

from lookalike.base.lazy import lazy_names
from lookalike.learn.similarity import Classes, Nearest, Pairs, Parameters, Similarity

_LEARNERS = {
    "BoostedHasher": "boosting",
    "CodewordHasher": "prediction",
    "ITML": "itml",
    "KernelITML": "kernel_itml",
    "LocalDistances": "local_distances",
    "ParameterSensitiveHasher": "sensitive_hashing",
    "PredictionMetric": "prediction",
    "SemanticHasher": "semantic_hashing",
    "ShrinkageLDA": "lda",
}

__all__ = ["Classes", "Nearest", "Pairs", "Parameters", "Similarity", *_LEARNERS]
__getattr__ = lazy_names(__name__, _LEARNERS)
