"""Locality-sensitive hashing."""

from lookalike.search.lsh.index import LSHIndex, Measurement
from lookalike.search.lsh.plan import Plan, plan_tables

__all__ = ["LSHIndex", "Measurement", "Plan", "plan_tables"]
