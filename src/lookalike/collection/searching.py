"""The searches of one `Collection`: which feature and space they use, and the indexes kept between them."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lookalike.base.errors import InputError, whole_number
from lookalike.base.types import Floats
from lookalike.collection import learned
from lookalike.collection.describing import stored_range
from lookalike.collection.finder import Finder
from lookalike.collection.keeper import Keeper
from lookalike.collection.labels import Where, make_filter
from lookalike.collection.results import Match
from lookalike.collection.store import Database, Store
from lookalike.features import Feature
from lookalike.files.depth import Range


@dataclass(frozen=True)
class Search:
    """How to describe queries, and what answers a matrix of their vectors."""

    feature: Feature
    value_range: Range | None
    answer: Callable[[Floats], list[list[Match]]]


class Searcher:
    """Threads may share it."""

    def __init__(self, keeper: Keeper, store: Store) -> None:
        self._keeper, self._store = keeper, store
        self._finders: dict[int, Finder] = {}
        self._finding = threading.Lock()

    def prepare(self, k: int, where: Where | None) -> Search:
        """Check the arguments, and settle the feature and what was learned as of the last commit."""
        k = whole_number("k", k)
        if not isinstance(where, Mapping | None):
            raise InputError(f"where must map columns to values, such as {{'folder': 'cats'}}, not {where!r}")
        self._keeper.open()
        with self._store.connect() as database, database.transaction(write=False):
            feature = self._keeper.choice.for_search(database)
            finder = self._finder(database, feature)
            value_range = stored_range(database)
            allowed = make_filter(database, where) if where else None

        def answer(vectors: Floats) -> list[list[Match]]:
            with self._finding, self._store.connect() as database:
                return finder.find(database, vectors, k, allowed)

        return Search(feature, value_range, answer)

    def _finder(self, database: Database, feature: Feature) -> Finder:
        from lookalike.learn.space import Space  # It brings in Numba, which `index` and `info` do without.

        number = self._keeper.searchable_number(database, feature)
        model, finder = learned.model_for(database, number), self._finders.get(number)
        if finder is None or finder.model != model:
            space = learned.load(self._store, model) if model else Space(feature.metric)
            finder = self._finders[number] = Finder(self._store, number, space, model)
        return finder
