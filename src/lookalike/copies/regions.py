"""Growing and shrinking parts of a picture by a square. Shifted slices are faster than SciPy's filters."""

import numpy as np

from lookalike.base.types import Array, Bools


def local_maximum(values: Array, reach: int) -> Array:
    """The largest value within `reach` pixels, across and down."""
    for _ in range(2):
        largest = values.copy(order="K")
        for step in range(1, reach + 1):
            np.maximum(largest[step:], values[:-step], out=largest[step:])
            np.maximum(largest[:-step], values[step:], out=largest[:-step])
        values = largest.T
    return values


def grown(where: Bools, reach: int) -> Bools:
    return local_maximum(where, reach)


def shrunk(where: Bools, reach: int) -> Bools:
    """What lies more than `reach` pixels from the outside, and from the picture's border."""
    inner = ~grown(~where, reach)
    inner[:reach] = inner[-reach:] = inner[:, :reach] = inner[:, -reach:] = False
    return inner
