"""Choosing k and l.

If one hash function agrees on a pair with probability p, the pair shares a bucket in at least one of l
tables of k bits with probability 1 − (1 − pᵏ)ˡ. Over near pairs that is the success rate, and over random
pairs, times the number of rows, the comparisons.
"""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from lookalike.base.errors import InputError, whole_number
from lookalike.base.types import Array, Doubles

MOST_BITS = 256
MOST_TABLES = 1024
_MOST_TABLES_CHOSEN = 128  # Each takes about 10 bytes a row.


@dataclass(frozen=True)
class Plan:
    """The size of a set of tables, and what theory predicts for one probe of each."""

    bits: int
    tables: int
    p1: float  # The mean chance that one hash function agrees on a near pair,
    p2: float  # and on a random pair.
    success: float  # The chance of finding a given near item.
    comparisons: float  # For each query.
    width: float | None = None  # Of the cells of p-stable projections.


class Chances(NamedTuple):
    """For groups of pairs, the chance that one hash function agrees, and each group's share of the pairs."""

    agree: Doubles
    shares: Doubles = np.ones(1)
    pool: int = 0  # If tables sample their bits from a hasher's, how many that has.

    def in_one_table(self, bits: Array) -> Doubles:
        if not self.pool:
            return np.asarray(self.agree ** bits[:, None])
        drawn = np.arange(bits.max())[:, None]  # No bit is drawn twice.
        agree_next = (self.agree * self.pool - drawn).clip(0) / (self.pool - drawn)
        return np.asarray(np.cumprod(agree_next, axis=0)[bits - 1])

    def in_any_table(self, in_one: Doubles, tables: Array) -> Doubles:
        with np.errstate(divide="ignore"):
            return np.asarray(-np.expm1(tables[:, None] * np.log1p(-in_one.clip(0, 1))) @ self.shares)


class Costs(NamedTuple):
    """Seconds, for each query."""

    function: float = 5e-9
    comparison: float = 1e-7
    table: float = 1e-7

    def of(self, bits: Array | int, tables: Array | int, comparisons: Array | float) -> Array:
        return np.asarray(tables * (self.table + bits * self.function) + comparisons * self.comparison)


class Wanted(NamedTuple):
    success: float
    bits: int | None
    tables: int | None

    @classmethod
    def checked(cls, success: float, bits: int | None, tables: int | None) -> "Wanted":
        if not isinstance(success, Real) or not 0 < float(success) < 1:
            raise InputError(f"success must lie between 0 and 1, not {success!r}; ExactIndex misses nothing")
        for name, value, most in (("bits", bits, MOST_BITS), ("tables", tables, MOST_TABLES)):
            if value is not None and whole_number(name, value) > most:
                raise InputError(f"{name} must be at most {most}, not {value}")
        return cls(float(success), bits and int(bits), tables and int(tables))


def check_chances(p1: float | None, p2: float | None) -> None:
    if not (isinstance(p1, Real) and isinstance(p2, Real) and 0 <= float(p2) < float(p1) <= 1):
        raise InputError(f"p1 and p2 must both be given, with 0 <= p2 < p1 <= 1; they are {p1!r} and {p2!r}")


def plan_tables(
    p1: float,
    p2: float,
    count: int,
    *,
    success: float = 0.95,
    bits: int | None = None,
    tables: int | None = None,
) -> Plan:
    """The cheapest tables over `count` items that reach `success`, or else come closest to it.

    One hash function agrees on near pairs with probability `p1`, and on others with `p2`.

    >>> plan = plan_tables(0.85, 0.52, 500_000, bits=19, tables=80)
    >>> round(plan.success, 3), round(plan.comparisons)
    (0.976, 161)
    """
    check_chances(p1, p2)
    near, far = Chances(np.array([p1], float)), Chances(np.array([p2], float))
    return choose(near, far, whole_number("count", count), Wanted.checked(success, bits, tables), Costs())


def choose(
    near: Chances, far: Chances, count: int, wanted: Wanted, costs: Costs, most_bits: int = MOST_BITS
) -> Plan:
    bits = np.array([wanted.bits]) if wanted.bits else np.arange(1, most_bits + 1)
    near_in_one = near.in_one_table(bits)
    most_tables = wanted.tables or (MOST_TABLES if wanted.bits else _MOST_TABLES_CHOSEN)
    fewest, tables = np.full(len(bits), wanted.tables or 1), np.full(len(bits), most_tables)
    while (fewest < tables).any():
        middle = (fewest + tables) // 2
        enough = near.in_any_table(near_in_one, middle) >= wanted.success
        fewest, tables = np.where(enough, fewest, middle + 1), np.where(enough, middle, tables)
    success = near.in_any_table(near_in_one, tables)
    comparisons = count * far.in_any_table(far.in_one_table(bits), tables)
    best = np.lexsort((costs.of(bits, tables, comparisons), -success.clip(0, wanted.success)))[0]
    p1, p2 = float(near.agree @ near.shares), float(far.agree @ far.shares)
    return Plan(int(bits[best]), int(tables[best]), p1, p2, float(success[best]), float(comparisons[best]))
