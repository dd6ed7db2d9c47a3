"""Learning from a collection's labels, or from a table of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lookalike.base.errors import InputError
from lookalike.base.threads import thread_count
from lookalike.base.types import Floats, Ints
from lookalike.collection import learned, segments
from lookalike.collection.choice import default_search_feature
from lookalike.collection.pair_table import paired_examples
from lookalike.collection.results import LearnReport
from lookalike.collection.store import Database, Store
from lookalike.collection.targets import groups_of, labelled_examples
from lookalike.features import Feature
from lookalike.learn.methods import PLAIN
from lookalike.learn.selection import Described, select


@dataclass(frozen=True)
class Lesson:
    """The arguments of `Collection.learn`."""

    target: str | Sequence[str] | None
    kind: str | None
    group: str | None
    pairs: Path | None
    method: str | None
    bits: int | None


def learn(
    store: Store, database: Database, folder: Path, features: dict[int, Feature], lesson: Lesson
) -> LearnReport:
    """Choose and store a notion of similar. The caller holds the writer's lock."""
    if lesson.pairs is None:
        examples = labelled_examples(database, lesson.target or "folder", lesson.kind)
    elif lesson.target or lesson.kind:
        raise InputError("learn from a target or from pairs, not from both")
    else:
        examples = paired_examples(database, folder, lesson.pairs)
    query = """SELECT content, vectors.id FROM vectors WHERE feature = ?
               AND EXISTS (SELECT 1 FROM images WHERE images.content = vectors.content AND present)"""
    vector_ids = {number: dict(database.execute(query, (number,))) for number in features}
    described = set.intersection(*map(set, vector_ids.values()))
    rows = np.flatnonzero([content in described for content in examples.contents.tolist()])
    contents, similarity = examples.contents[rows], examples.similarity.subset(rows)
    if not len(rows):
        raise InputError(f"no image that can be read has a value of {examples.description}")

    offered = []
    for number, feature in features.items():
        ids = np.array([vector_ids[number][content] for content in contents.tolist()])
        offered.append(Described(feature.name, feature.metric, _vectors(store, database, number, ids)))
    groups = None if lesson.group is None else np.array(groups_of(database, lesson.group, contents), object)
    unlabelled = len(described) - int(similarity.known.sum())
    with threadpool_limits(thread_count(), "blas"):
        choice = select(
            offered,
            similarity,
            groups=groups,
            method=lesson.method,
            bits=lesson.bits,
            more_unlabelled=len(described) - len(rows),
        )

    number, feature = list(features.items())[choice.feature]
    bits = choice.space.hasher.bits if choice.space.hasher else None
    # A plain distance needs storing only where search would otherwise use another feature.
    if (
        choice.method == PLAIN
        and choice.feature == 0
        and [number] == (database.setting("features") or [])[:1]
    ):
        learned.forget(store, database)
    else:
        about = {
            "method": choice.method,
            "feature": feature.name,
            "target": examples.description,
            "bits": bits,
        }
        learned.keep(store, database, number, choice.space, about)
    return LearnReport(
        method=choice.method,
        before=choice.before,
        after=choice.after,
        measure=choice.measure,
        feature=feature.name,
        bits=bits,
        target=examples.description,
        examples=len(described) - unlabelled,
        unlabelled=unlabelled,
        in_use=default_search_feature(database) == number,
        trials=choice.trials,
    )


def _vectors(store: Store, database: Database, feature: int, ids: Ints) -> Floats:
    width = database.value("SELECT dimensions FROM features WHERE id = ?", feature)
    vectors, order = np.empty((len(ids), width), np.float32), np.argsort(ids)
    for block in segments.searchable(store, database, feature):
        wanted = np.isin(block.ids, ids)
        vectors[order[np.searchsorted(ids, block.ids[wanted], sorter=order)]] = block.matrix[
            block.positions[wanted]
        ]
    return vectors
