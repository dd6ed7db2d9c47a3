"""kd-trees: exact search in few dimensions, and Best Bin First in more."""

from lookalike.search.kdtree.index import KDTree
from lookalike.search.kdtree.tree import Tree

__all__ = ["KDTree", "Tree"]
