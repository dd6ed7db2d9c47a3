"""Search over binary codes."""

from lookalike.search.hamming.index import HammingIndex
from lookalike.search.hamming.sorted_codes import SortedCodesIndex

__all__ = ["HammingIndex", "SortedCodesIndex"]
