"""Pairs that agree where they overlap, and yet are not made from one another."""

import numpy as np

from lookalike.base.types import Doubles
from lookalike.copies.differences import steepness
from lookalike.copies.naming import beyond
from lookalike.copies.picture import Picture
from lookalike.copies.regions import grown
from lookalike.geometry.transforms import inverse, turn_of

_SIDE, _STEEP = 96, 1.5
_MOST_OUTLINE, _LEAST_COINCIDING = 0.45, 0.97
_LEAST_MARGIN = 0.03


def is_rearranged(first: Picture, second: Picture, matrix: Doubles) -> bool:
    """Whether they only line up because a flag's colours are swapped, or each has words of its own."""
    return _same_outlines_unturned(first, second, matrix) or _both_have_words_around(first, second, matrix)


def _same_outlines_unturned(first: Picture, second: Picture, matrix: Doubles) -> bool:
    """Red over white is white over red upside down. The outlines of a picture that was turned would move."""
    mirrored, degrees = turn_of(matrix)
    if not (mirrored or abs(degrees) > 45) or not (first.is_drawn and second.is_drawn):
        return False
    one, other = (picture.level(_SIDE / max(picture.size)) for picture in (first, second))
    if np.abs(np.subtract(one.shape, other.shape)).max() > 1:
        return False
    rows, columns = np.minimum(one.shape, other.shape)
    outlines = [steepness(grey[:rows, :columns]) > _STEEP for grey in (one, other)]
    return all(
        0 < mine.mean() < _MOST_OUTLINE and grown(theirs, 1)[mine].mean() > _LEAST_COINCIDING
        for mine, theirs in (outlines, outlines[::-1])
    )


def _both_have_words_around(first: Picture, second: Picture, matrix: Doubles) -> bool:
    """As when one meme has its line above the picture, and another has one below."""
    parts = (beyond(*each) for each in ((first, second, matrix), (second, first, inverse(matrix))))
    return all(part.share > _LEAST_MARGIN and part.margin and part.written for part in parts)
