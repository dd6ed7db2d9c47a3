"""Which examples must stay on one side of every split, and which test images are copies of examples."""

from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from lookalike.base.progress import notice
from lookalike.base.types import Ints
from lookalike.collection.duplicates.links import Links
from lookalike.collection.duplicates.shelf import Shelf
from lookalike.collection.store import Database, Store
from lookalike.collection.targets import groups_of
from lookalike.learn.splits import group_numbers


def split_groups(
    store: Store, database: Database, folder: Path, contents: Ints, column: str | None, *, copies: bool = True
) -> Ints:
    """A number for each content, shared with those that have the same value in `column`, and with its copies.

    The caller does not hold the writer's lock, and has no transaction open.
    """
    named = None if column is None else np.array(groups_of(database, column, contents), object)
    groups = group_numbers(named, len(contents))
    if not copies:
        return groups
    shelf = Shelf(store, database, folder)
    digests = {entry.content: digest for digest, entry in shelf.entries.items()}
    examples = {
        digests[content]: group
        for content, group in zip(contents.tolist(), groups.tolist(), strict=True)
        if content in digests
    }
    sets = DisjointSet([*shelf.entries, *groups.tolist()])
    for digest, group in examples.items():
        sets.merge(group, digest)
    # Here copies may chain: keeping too much together is the safe error.
    Links(shelf).join(sets, examples)
    least: dict[object, int] = {}
    joined = {group: least.setdefault(sets[group], group) for group in np.unique(groups).tolist()}
    if count := len(joined) - len(least):
        notice(f"Copies kept with their originals in every split: {count:,}; `lookalike dupes` lists them")
    return np.array([joined[group] for group in groups.tolist()], np.int64)


def copy_pairs(store: Store, database: Database, folder: Path) -> list[tuple[int, int]]:
    """Pairs of contents, the smaller first, that are known to be copies."""
    links = Links(shelf := Shelf(store, database, folder))
    links.join(DisjointSet(shelf.entries), shelf.entries)
    ends = (
        [shelf.entries[end].content for end in pair] for pair in links.candidates if links.are_copies(*pair)
    )
    return [(min(pair), max(pair)) for pair in ends]


def leaked_images(store: Store, folder: Path, test_store: Store, test_folder: Path) -> dict[str, str]:
    """The path of each test image that is a copy of one of a collection's, with that one's path.

    Both stores have been synced. Neither needs vectors.
    """
    with store.connect() as database, test_store.connect() as test_database:
        known, tested = Shelf(store, database, folder), Shelf(test_store, test_database, test_folder)
        links = Links(tested, known)
        links.compare(links.candidates)
    originals = {
        copy: original
        for pair in links.candidates
        for copy, original in (pair, pair[::-1])
        if copy in tested.entries and original in known.entries and links.are_copies(*pair)
    }
    originals |= {digest: digest for digest in tested.entries.keys() & known.entries.keys()}
    leaks = {
        file.path: known.entries[original].files[0].path
        for copy, original in originals.items()
        for file in tested.entries[copy].files
    }
    return dict(sorted(leaks.items()))
