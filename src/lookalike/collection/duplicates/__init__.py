"""The copies in a collection: verified links, groups around a keeper, and moving copies away and back."""

from lookalike.collection.duplicates.results import KINDS, Copy, Duplicates, Group, MoveReport

__all__ = ["KINDS", "Copy", "Duplicates", "Group", "MoveReport"]
