"""Approximate search in many dimensions: coarse cells, four-bit codes, and an exact re-rank.

1. `projection`: a vector goes onto the leading principal axes, turned by a random rotation.
2. `probing`: k-means has cut that space into cells, and a query visits the nearest few.
3. `codes`: each row's offset from its cell's centre is kept in four bits a dimension, from which a scan
   estimates distances and keeps a shortlist.
4. `structure`: the shortlist is measured exactly.

`tuning` sets how many cells are visited, and how long the shortlist is, from the recall that they reach.
"""

from lookalike.search.cells.structure import Cells

__all__ = ["Cells"]
