"""The ids that users give: all whole numbers, or all strings.

Inside an index every item has a number, which decides ties. A whole id is its own number. A string gets the
next free number when it is added, and is kept beside it as the item's name.
"""

from collections.abc import Set
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any, Self

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Ints
from lookalike.files.saved import Contents, array_in, require

_ALLOWED = "must be a flat list of 64-bit whole numbers, or of strings"
_LONE_SURROGATES = "surrogatepass"  # Python puts them into the names of files that are not valid UTF-8.


def as_ids(values: Any, name: str) -> Array:
    """A new flat array of int64, or of Python strings. An empty one is int64."""
    if isinstance(values, Set | str):
        values = [values] if isinstance(values, str) else list(values)
    # NumPy would pad strings to the longest, and turn any numbers among them into text.
    text = isinstance(values, list | tuple) and len(values) and isinstance(values[0], str)
    try:
        array = np.atleast_1d(np.asarray(values, object if text else None))
    except ValueError as error:
        raise InputError(f"{name} {_ALLOWED}") from error
    if array.size and array.ndim == 1 and array.dtype.kind in "OUT":
        items = values if isinstance(values, list | tuple) else array.tolist()
        if others := [item for item in items if not isinstance(item, str)]:
            raise InputError(f"{name} {_ALLOWED}, with nothing else among them, but one is {others[0]!r}")
        return np.array(list(map(str.__str__, items)), object)  # Plain strings, whatever their subclass.
    if array.size and (array.ndim != 1 or array.dtype.kind not in "iu" or array.max() >= 2**63):
        hint = "; np.flatnonzero turns a mask into ids" if array.dtype == bool else ""
        raise InputError(f"{name} {_ALLOWED}, not {array.shape} {array.dtype}{hint}")
    return array.astype(np.int64).reshape(-1) if array.size else np.empty(0, np.int64)


def are_strings(ids: Array) -> bool:
    return ids.dtype.kind == "O"


def refuse_other_kind(ids: Array, strings: bool, name: str) -> None:
    """Check ids against an index whose own are, or are not, `strings`."""
    if len(ids) and are_strings(ids) != strings:
        kind = "strings" if strings else "whole numbers"
        raise InputError(f"this index's ids are {kind}, so {name} must be too, but one is {ids.item(0)!r}")


def first_repeat(ids: Array) -> int | str | None:
    """An id that occurs twice, if there is one."""
    if are_strings(ids):
        last_places = Names(ids).rows_of(ids)
        repeats = ids[last_places != np.arange(len(ids))]
    else:
        ordered = np.sort(ids, kind="stable")
        repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    return repeats.item(0) if len(repeats) else None


class Names:
    """The string id of each row of a part."""

    def __init__(self, strings: Array) -> None:
        self.strings = strings

    @classmethod
    def restore(cls, contents: Contents, count: int) -> Self:
        text = array_in(contents, "text", "uint8", None).tobytes().decode("utf-8", _LONE_SURROGATES)
        edges = array_in(contents, "edges", "int64", count + 1)
        ascending = (edges[1:] >= edges[:-1]).all()
        require(ascending and edges[0] == 0 and edges[-1] == len(text), "its string ids overlap")
        return cls(np.array([text[start:stop] for start, stop in pairwise(edges.tolist())], object))

    def contents(self) -> Contents:
        """The strings end to end in UTF-8, and the character at which each begins."""
        strings = self.strings.tolist()
        text = np.frombuffer("".join(strings).encode("utf-8", _LONE_SURROGATES), np.uint8)
        return {"text": text, "edges": np.cumsum([0, *map(len, strings)], dtype=np.int64)}

    @cached_property
    def _rows(self) -> dict[str, int]:
        return dict(zip(self.strings.tolist(), range(len(self.strings)), strict=True))

    def rows_of(self, strings: Array) -> Ints:
        """The row of each string, or -1."""
        return np.fromiter(map(self._rows.get, strings.tolist(), repeat(-1)), np.int64, len(strings))
