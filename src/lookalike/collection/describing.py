"""The last stage of a sync: a vector for each content that has none."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.progress import notice, task
from lookalike.base.threads import parallel_map
from lookalike.base.types import Floats
from lookalike.collection import segments
from lookalike.collection.masks import Masks, remembered_masks
from lookalike.collection.scanning import commit_in_batches
from lookalike.collection.store import Database, Store
from lookalike.features import Feature
from lookalike.features.batches import vector_of
from lookalike.features.feature import MASKED
from lookalike.files.depth import Range
from lookalike.files.folders import Skipped, stamp_of
from lookalike.files.images import ImageError, LoadedImage, fit_range, load_image

_BATCH_BYTES = 4 * 2**20
_BATCH_IMAGES = 5000
_IN_FOLDER = "id IN (SELECT content FROM files)"


@dataclass(frozen=True)
class _Described:
    content: int
    vector: Floats
    size: tuple[int, int]
    pages: int


@dataclass(frozen=True)
class _Unfit:
    """Why an image has no vector of one feature. It may have others, so this is not recorded."""

    reason: str


def stored_range(database: Database) -> Range | None:
    """The samples of deep images that become black and white, once there is such a range."""
    pair = database.setting("range")
    return (pair[0], pair[1]) if pair else None


def settle_range(database: Database, given: Range | None) -> None:
    """Fit the range when the first deep images come. A range that is given replaces it, and their vectors."""
    current = stored_range(database)
    if given is None and current is None:
        extremes = database.execute(f"SELECT min(low), max(high) FROM contents WHERE {_IN_FOLDER}").fetchone()
        if extremes[0] is not None:
            given = fit_range([extremes])
            notice(
                f"Images deeper than 8 bits are scaled from {given[0]:g} to {given[1]:g}; --range sets this"
            )
    if given is not None and given != current:
        with database.transaction():
            database.execute(
                "DELETE FROM vectors WHERE content IN (SELECT id FROM contents WHERE low NOT NULL)"
            )
            database.execute("UPDATE contents SET problem = NULL WHERE low NOT NULL")
            database.set("range", given)
            database.revise()


def feature_id(database: Database, feature: Feature) -> int | None:
    """The feature's number in this store, if it has been used."""
    number: int | None = database.value("SELECT id FROM features WHERE key = ?", feature.key)
    return number


def register(database: Database, feature: Feature) -> int:
    """The feature's number, recording its settings. A new feature must load before it is recorded."""
    settings = json.dumps(feature.settings)
    if (number := feature_id(database, feature)) is not None:
        # The same key with other settings means that its file has moved.
        database.execute(
            "UPDATE features SET settings = ?1 WHERE id = ?2 AND settings != ?1", (settings, number)
        )
        return number
    feature.prepare()
    query = "INSERT INTO features (key, name, metric, settings) VALUES (?, ?, ?, ?) RETURNING id"
    return int(database.value(query, feature.key, feature.name, feature.metric, settings))


def describe_new(
    store: Store, database: Database, folder: Path, feature: Feature, number: int
) -> tuple[int, list[Skipped]]:
    """Describe what lacks a vector. Returns the count, and the files that changed or do not suit."""
    total = database.fill(
        "undescribed",
        """SELECT content, min(path) AS path, stamp FROM files JOIN contents ON contents.id = content
           WHERE problem IS NULL AND NOT EXISTS
               (SELECT 1 FROM vectors WHERE vectors.content = files.content AND feature = ?)
           GROUP BY content ORDER BY content""",
        number,
    )
    if not total:
        return 0, []
    feature.prepare()
    value_range = stored_range(database)
    _mention_clipping(database, value_range)
    count, unsettled = 0, []
    place = remembered_masks(database) if MASKED in feature.settings else None
    masks = None if place is None else Masks(place)

    def read(path: str) -> LoadedImage:
        if masks:
            return load_image(masks.cut_out(folder / path, path, value_range))
        return load_image(folder / path, at_least=feature.side, value_range=value_range, keep_contrast=True)

    def describe(job: tuple[int, str, str]) -> _Described | ImageError | _Unfit | None:
        content, path, stamp = job
        outcome: _Described | ImageError | _Unfit
        image = None
        try:
            image = read(path)
            outcome = _Described(content, vector_of(feature, image, folder / path), image.size, image.pages)
        except ImageError as error:
            outcome = _Unfit(error.reason) if masks or image else error
        # What is learned is filed under the hash, so it counts only if the file still is what was hashed.
        with suppress(OSError):
            if stamp_of((folder / path).stat()) == stamp:
                return outcome
        return None

    def described() -> Iterator[_Described]:
        jobs = (job for page in database.pages("undescribed") for job in page)
        if masks:
            jobs = ((content, *masks.file_for(database, content)) for content, _, _ in jobs)
        with task(f"Describing with {feature.name}", total) as advance:
            for (content, path, _), outcome in parallel_map(lambda job: (job, describe(job)), jobs):
                advance(1)
                if isinstance(outcome, _Described):
                    yield outcome
                elif outcome is None:
                    unsettled.append(Skipped(path, "it changed while it was being read"))
                elif isinstance(outcome, _Unfit):
                    copies = database.execute("SELECT path FROM files WHERE content = ?", (content,))
                    unsettled.extend(Skipped(copy, outcome.reason) for (copy,) in copies)
                else:
                    database.execute(
                        "UPDATE contents SET problem = ? WHERE id = ?", (outcome.reason, content)
                    )

    def commit(batch: list[_Described]) -> None:
        nonlocal count
        _record(store, database, feature, number, batch)
        count += len(batch)
        segments.merge(store, database, number)

    commit_in_batches(
        described(),
        commit,
        lambda batch: len(batch) >= min(_BATCH_IMAGES, _BATCH_BYTES / batch[0].vector.nbytes),
    )
    return count, unsettled


def _record(store: Store, database: Database, feature: Feature, number: int, batch: list[_Described]) -> None:
    dimensions = database.value("SELECT dimensions FROM features WHERE id = ?", number) or len(
        batch[0].vector
    )
    if any(len(item.vector) != dimensions for item in batch):
        raise InputError(f"{feature.name} must give {dimensions} numbers for every image, as it did at first")
    with database.transaction():
        database.execute("UPDATE features SET dimensions = ? WHERE id = ?", (dimensions, number))
        if MASKED not in feature.settings:  # A cut-out does not have its image's size.
            database.executemany(
                "UPDATE contents SET width = ?, height = ?, pages = ? WHERE id = ?",
                ((*item.size, item.pages, item.content) for item in batch),
            )
        vectors = np.stack([item.vector for item in batch])
        segments.append(store, database, number, [item.content for item in batch], vectors)


def _mention_clipping(database: Database, value_range: Range | None) -> None:
    if value_range is None:
        return
    query = """SELECT count(*), min(low), max(high) FROM contents
               WHERE id IN (SELECT content FROM undescribed) AND (low < ? OR high > ?)"""
    count, low, high = database.execute(query, value_range).fetchone()
    if count:
        wide = f"{min(low, value_range[0]):g},{max(high, value_range[1]):g}"
        notice(
            f"Samples outside {value_range[0]:g} to {value_range[1]:g} are clipped in {count} of the new "
            f"images; --range {wide} would hold them all"
        )
