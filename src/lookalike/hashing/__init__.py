"""Vectors in, bits out."""

from lookalike.hashing.hasher import Hasher, LinearHasher, StumpHasher
from lookalike.hashing.network import NetworkHasher
from lookalike.hashing.unsupervised import itq, pca_hyperplanes, random_hyperplanes, random_stumps

__all__ = [
    "Hasher",
    "LinearHasher",
    "NetworkHasher",
    "StumpHasher",
    "itq",
    "pca_hyperplanes",
    "random_hyperplanes",
    "random_stumps",
]
