"""The public face of a collection."""

import json
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from lookalike.base.errors import InputError, LookalikeError, whole_number
from lookalike.base.progress import notice
from lookalike.base.threads import parallel_map
from lookalike.base.types import FilePath, Floats
from lookalike.collection import learned
from lookalike.collection.describing import feature_id, stored_range
from lookalike.collection.finder import Finder
from lookalike.collection.label_table import remembered_table, table_digest
from lookalike.collection.labels import Where, columns, make_filter
from lookalike.collection.results import Answer, FeatureInfo, Info, LearnReport, Match, SyncReport
from lookalike.collection.store import Database, Store, StoreBusy, default_place
from lookalike.collection.sync import SEARCHABLE, SyncPlan, sync
from lookalike.features import DEFAULT_FEATURE, Feature, FeatureSpec, get_feature, restore_feature
from lookalike.files.depth import Range, checked_range
from lookalike.files.images import ImageError, ImageSource, load_image

_QUERY_BATCH = 128


class Collection:
    """A folder of images, kept searchable in a store outside it. Threads may share one.

    >>> for match in Collection("photos").search("query.jpg", k=5):
    ...     print(match.distance, match.path, match.labels)

    The first use brings the store up to date, unless `auto_sync` is false; `sync` does so again. `features`
    default to those remembered, and `search` uses the first, until `learn` chooses. `value_range` gives the samples of images deeper
    than 8 bits that become black and white.
    """

    def __init__(
        self,
        folder: FilePath,
        *,
        store: FilePath | None = None,
        features: FeatureSpec | Sequence[FeatureSpec] | None = None,
        value_range: Range | None = None,
        auto_sync: bool = True,
    ) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.store = default_place(self.folder) if store is None else Path(store).expanduser().resolve()
        self._store = Store(self.store)
        self._chosen = None if features is None else _features_named(features)
        self._range = None if value_range is None else checked_range(value_range)
        self._auto_sync = auto_sync
        self._ready = False
        self._restored: dict[str, Feature] = {}
        self._finders: dict[int, Finder] = {}
        self._opening, self._finding = threading.Lock(), threading.Lock()

    def sync(self, *, labels: FilePath | None = None, prune: bool = False) -> SyncReport:
        """Bring the store up to date, and remember the features and the label table.

        `prune` forgets the labels and vectors of images that are no longer in the folder.
        """
        self._check_folder()
        table = None if labels is None else Path(labels).expanduser().absolute()
        if table is not None:
            table_digest(table)  # A mistyped name should not wait for a scan of the folder.
        with self._store.writing(), self._store.connect() as database:
            plan = SyncPlan(self._features(database), self._range, table, prune, thorough=True)
            report = sync(self._store, database, self.folder, plan)
        self._ready = True
        return report

    def search(self, image: ImageSource, k: int = 10, *, where: Where | None = None) -> list[Match]:
        """The k images most like `image`: a path, bytes, a Pillow image or an RGB array. Nearest first.

        `where` maps label columns to a value or a list of values; only such images are ranked.
        """
        (answer,) = self.search_many([image], k, where=where)
        if answer.error:
            raise answer.error
        return answer.matches

    def search_many(
        self, images: Iterable[ImageSource], k: int = 10, *, where: Where | None = None
    ) -> Iterator[Answer]:
        """An answer for each image, in order and in parallel. An unreadable image does not stop the rest."""
        k = whole_number("k", k)
        self._open()
        with self._store.connect() as database, database.transaction(write=False):
            feature = self._search_feature(database)
            finder = self._finder(database, feature)
            value_range = stored_range(database)
            allowed = make_filter(database, where) if where else None
        feature.prepare()

        def describe(source: ImageSource) -> Floats | ImageError:
            try:
                return feature.describe(
                    load_image(source, at_least=feature.side, value_range=value_range).pixels
                )
            except ImageError as error:
                return error

        def answers() -> Iterator[Answer]:
            described = parallel_map(describe, images)
            while batch := list(islice(described, _QUERY_BATCH)):
                vectors = [item for item in batch if not isinstance(item, ImageError)]
                with self._finding, self._store.connect() as database:
                    found = iter(finder.find(database, np.stack(vectors), k, allowed) if vectors else [])
                for item in batch:
                    yield Answer(error=item) if isinstance(item, ImageError) else Answer(next(found))

        return answers()

    def learn(
        self,
        target: str | Sequence[str] | None = None,
        *,
        kind: str | None = None,
        group: str | None = None,
        pairs: FilePath | None = None,
        method: str | None = None,
        bits: int | None = None,
    ) -> LearnReport:
        """Learn what "similar" means from label columns (by default `folder`) or a table of pairs.

        Later searches rank by it. `kind` is "class", "number" or "angle". Images that share a value of the
        column `group` stay on one side of the validation split. `method` forces one, and `bits` asks for codes.
        """
        from lookalike.collection.learning import Lesson, learn  # It brings in scikit-learn.

        lesson = Lesson(
            target, kind, group, None if pairs is None else Path(pairs).expanduser(), method, bits
        )
        self._open()
        with self._store.writing(), self._store.connect() as database:
            features = {self._searchable_number(database, each): each for each in self._features(database)}
            return learn(self._store, database, self.folder, features, lesson)

    def reset_learning(self) -> bool:
        """Go back to the plain distance. Returns whether anything had been learned."""
        if not self._store.exists():
            self._check_folder()
            return False
        with self._store.writing(), self._store.connect() as database:
            return learned.forget(self._store, database)

    @property
    def features(self) -> list[Feature]:
        """The features in use. Searches use the one that was learned on, or else the first."""
        self._open()
        with self._store.connect() as database:
            return self._features(database)

    def paths(self) -> list[str]:
        """The images that can be found, in sorted order, relative to the folder."""
        self._open()
        with self._store.connect() as database:
            query = f"SELECT path FROM images WHERE {SEARCHABLE} ORDER BY path"
            return [path for (path,) in database.execute(query)]

    def info(self) -> Info:
        """Where the store is, and what it holds."""
        self._open()
        with self._store.connect() as database, database.transaction(write=False):
            remembered = database.setting("features") or []
            rows = database.execute(
                """SELECT id, name, dimensions, metric, (
                       SELECT count(*) FROM images JOIN vectors USING (content)
                       WHERE present AND feature = features.id
                   ) FROM features"""
            ).fetchall()
            rows.sort(key=lambda row: [*remembered, row[0]].index(row[0]))
            table = remembered_table(database, self.folder)
            return Info(
                folder=str(self.folder),
                store=str(self.store),
                store_bytes=self._store.size(),
                images=database.value(f"SELECT count(*) FROM images WHERE {SEARCHABLE}"),
                missing=database.value("SELECT count(*) FROM images WHERE NOT present"),
                features=[
                    FeatureInfo(name, size, metric, count, number in remembered)
                    for number, name, size, metric, count in rows
                ],
                labels=columns(database),
                table=None if table is None else str(table),
                range=stored_range(database),
                learned=learned.summary(database),
            )

    def _open(self) -> None:
        with self._opening:
            if not self._ready:
                if self._auto_sync:
                    self._catch_up()
                else:
                    self._check_store()
                self._ready = True

    def _catch_up(self) -> None:
        self._check_folder()
        try:
            self._sync_quickly(wait=False)
        except StoreBusy:
            with self._store.connect() as database:
                usable = self._has_images(database, feature_id(database, self._search_feature(database)))
                usable = usable and self._range in (None, stored_range(database))
            if usable:
                notice("Another process is updating this collection; using what it has committed so far")
            else:
                self._sync_quickly(wait=True)

    def _sync_quickly(self, *, wait: bool) -> None:
        with self._store.writing(wait=wait), self._store.connect() as database:
            report = sync(self._store, database, self.folder, SyncPlan(self._features(database), self._range))
        if report.skipped:
            first = report.skipped[0]
            more = f", and {len(report.skipped) - 1} more that `lookalike index` lists" * (
                len(report.skipped) > 1
            )
            notice(f"Skipped {first.path} ({first.reason}){more}")
        if report.unmatched:
            notice(
                f"Rows of the label table that match no image: {len(report.unmatched)}; see `lookalike index`"
            )
        if report.multipage and report.described:
            notice(f"Files with several pages, of which the first is used: {report.multipage}")

    def _check_folder(self) -> None:
        if not self.folder.is_dir():
            state = "is not a folder" if self.folder.exists() else "does not exist"
            kept = "; is its drive mounted? The stored labels and vectors are kept" * self._store.exists()
            raise InputError(f"{self.folder} {state}{kept}")

    def _check_store(self) -> None:
        if not self._store.exists():
            raise InputError(f"{self.folder} has no collection in {self.store}; run `lookalike index` first")
        with self._store.connect() as database:
            if self._range not in (None, stored_range(database)):
                raise InputError("another range means describing images again, so it needs a sync")

    def _features(self, database: Database) -> list[Feature]:
        if self._chosen:
            return self._chosen
        features = []
        for number in database.setting("features") or []:
            settings = database.value("SELECT settings FROM features WHERE id = ?", number)
            if settings not in self._restored:
                self._restored[settings] = restore_feature(json.loads(settings))
            features.append(self._restored[settings])
        return features or [get_feature(DEFAULT_FEATURE)]

    def _search_feature(self, database: Database) -> Feature:
        features = self._features(database)
        return next(
            (each for each in features if learned.model_for(database, feature_id(database, each))),
            features[0],
        )

    def _finder(self, database: Database, feature: Feature) -> Finder:
        from lookalike.learn.space import Space  # It brings in Numba, which `index` and `info` do without.

        number = self._searchable_number(database, feature)
        model, finder = learned.model_for(database, number), self._finders.get(number)
        if finder is None or finder.model != model:
            space = learned.load(self._store, model) if model else Space(feature.metric)
            finder = self._finders[number] = Finder(self._store, number, space, model)
        return finder

    def _has_images(self, database: Database, number: int | None) -> bool:
        query = "SELECT 1 FROM images JOIN vectors USING (content) WHERE present AND feature = ? LIMIT 1"
        return bool(database.value(query, number))

    def _searchable_number(self, database: Database, feature: Feature) -> int:
        number = feature_id(database, feature)
        if number is not None and self._has_images(database, number):
            return number
        if self._auto_sync:
            raise LookalikeError(f"{self.folder} holds no image that can be read")
        raise LookalikeError(f"no image of {self.folder} is described with {feature.name} yet; sync it first")


def _features_named(specs: FeatureSpec | Sequence[FeatureSpec]) -> list[Feature]:
    if isinstance(specs, str):
        specs = (
            [specs] if Path(specs).is_file() else [name.strip() for name in specs.split(",") if name.strip()]
        )
    features = [get_feature(spec) for spec in (specs if isinstance(specs, Sequence) else [specs])]
    if not features:
        raise InputError("name at least one feature")
    return list({feature.key: feature for feature in features}.values())
