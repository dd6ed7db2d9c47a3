"""Binary search, for kernels."""

import numpy as np

from lookalike.base.types import Array
from lookalike.kernels.compile import inline


@inline
def first_at_least(ascending: Array, value: int | np.uint64) -> int:
    """The place of the first entry that is not below `value`, or else the length."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < value else (low, middle)
    return low
