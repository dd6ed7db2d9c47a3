"""Vectors or codes in, neighbours out."""

from lookalike.files.vectors import read_vectors
from lookalike.search.base_index import BaseIndex
from lookalike.search.exact import ExactIndex
from lookalike.search.hamming import HammingIndex, SortedCodesIndex
from lookalike.search.index import Index
from lookalike.search.kdtree import KDTree
from lookalike.search.lsh import LSHIndex
from lookalike.search.rerank import Reranked, vector_distance
from lookalike.search.results import Neighbors, RaggedNeighbors

__all__ = [
    "BaseIndex",
    "ExactIndex",
    "HammingIndex",
    "Index",
    "KDTree",
    "LSHIndex",
    "Neighbors",
    "RaggedNeighbors",
    "Reranked",
    "SortedCodesIndex",
    "read_vectors",
    "vector_distance",
]
