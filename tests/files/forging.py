"""Saved contents with one value changed, as a faulty writer might leave them under valid checksums."""

import numpy as np


def forgeries(node, place=""):
    """Every change, as its description and a function that gives the changed contents."""
    for name, change in _changes(node).items():
        yield f"{place}: {name}", change
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(min(len(node), 4)):
            for name, change in forgeries(node[key], f"{place}/{key}"):
                yield name, lambda key=key, change=change: _with(node, key, change())


def _with(node, key, value):
    changed = node.copy()
    changed[key] = value
    return changed


def _changes(node):
    if isinstance(node, np.ndarray):
        return _array_changes(node)
    if isinstance(node, list):
        values = {"emptied": [], "shorter": node[:-1], "longer": node + node[-1:], "reversed": node[::-1]}
    elif isinstance(node, bool):
        values = {"negated": not node}
    elif isinstance(node, int):
        values = {str(each): each for each in (0, -1, node - 1, node + 1, 2 * node, 2**31, 2**70, 0.5)}
    elif isinstance(node, float):
        values = {str(each): each for each in (0.0, -1.0, 1e-30, 1e30, np.inf, np.nan, "text")}
    else:
        values = {"text": "text", "number": 3}
    return {name: lambda value=value: value for name, value in (values | {"null": None}).items()}


def _array_changes(array):
    changes = {
        "null": lambda: None,
        "retyped": lambda: np.zeros(array.shape, np.int8),
        "nested": lambda: array[None],
    }
    for axis, length in enumerate(array.shape):
        for count in (0, length - 1, length + 1) if length else ():
            changes[f"axis {axis} of length {count}"] = lambda axis=axis, count=count: array.take(
                np.arange(count), axis, mode="wrap"
            )
    if not array.size:
        return changes
    if array.dtype.kind in "iu":
        limits = np.iinfo(array.dtype)
        values = [0, -1, int(array.max()) + 1, limits.min, limits.max]
        values = sorted({value for value in values if limits.min <= value <= limits.max})
    else:
        values = (
            [0, 1] if array.dtype == bool else [0, -1, np.finfo(array.dtype).max, -np.inf, np.inf, np.nan]
        )
    rng = np.random.default_rng(0)
    some = np.unravel_index(rng.integers(array.size, size=1 + array.size // 50), array.shape)
    for value in values:
        for name, where in (("all", ...), ("some", some)):
            changes[f"{name} {value}"] = lambda where=where, value=value: _with(array, where, value)
    return changes | {
        "shuffled": lambda: np.random.default_rng(0).permutation(array.ravel()).reshape(array.shape)
    }
