"""Approximate search in many dimensions: coarse cells, four-bit codes, and an exact re-rank.

1. `projection`: a vector goes onto the leading principal axes, turned by a random rotation.
2. `probing`: k-means (`centres`) has cut that space into cells. A query visits the promising ones.
3. `scanning`: each row's offset from its centre is kept in four bits a dimension (`codes`), from which a scan
   estimates distances and keeps a shortlist.
4. `reranking`: the shortlist is measured exactly, for as long as that keeps finding neighbours.

`searching` runs these in one kernel. `tuning` calibrates steps 2 and 4 on the queries of `held_out`.
"""

from lookalike.search.cells.structure import Cells

__all__ = ["Cells"]
