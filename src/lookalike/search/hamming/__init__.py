"""Exact search over binary codes."""

from lookalike.search.hamming.index import HammingIndex

__all__ = ["HammingIndex"]
