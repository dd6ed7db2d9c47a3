"""Vectors or codes in, neighbours out."""

from lookalike.search.base_index import BaseIndex
from lookalike.search.exact import ExactIndex
from lookalike.search.hamming import HammingIndex
from lookalike.search.index import Index
from lookalike.search.results import Neighbors, RaggedNeighbors

__all__ = ["BaseIndex", "ExactIndex", "HammingIndex", "Index", "Neighbors", "RaggedNeighbors"]
