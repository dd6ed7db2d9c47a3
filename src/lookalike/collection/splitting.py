"""Which examples must stay on one side of every split."""

from pathlib import Path

import numpy as np

from lookalike.base.types import Ints
from lookalike.collection.store import Database, Store
from lookalike.collection.targets import groups_of
from lookalike.learn.splits import group_numbers


def split_groups(store: Store, database: Database, folder: Path, contents: Ints, column: str | None) -> Ints:
    """A number for each content, shared with those that have the same value in `column`.

    The caller does not hold the writer's lock, and has no transaction open.
    """
    named = None if column is None else np.array(groups_of(database, column, contents), object)
    return group_numbers(named, len(contents))
