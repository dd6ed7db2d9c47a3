"""The structure that puts projection, cells, codes and tuning together."""

import math
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from lookalike.base.progress import task
from lookalike.base.threads import map_spans, thread_count
from lookalike.base.types import Array, Bools, Doubles, Floats
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels.arrays import Anyx2, F64x1, F64x2, I32x2, I64x1, I64x2, Out
from lookalike.kernels.compile import kernel
from lookalike.kernels.distances import distance, prefetch_row
from lookalike.kernels.topk import Collector, offer
from lookalike.search.cells.codes import NONE_HIDDEN, TAIL_SHARE, Codes
from lookalike.search.cells.probing import Centres
from lookalike.search.cells.projection import STEP, Projection
from lookalike.search.cells.tuning import DEPTH, HeldOut, Setting, tune
from lookalike.search.flat import Flat, working_type
from lookalike.search.structure import EVERY_ROW, Structure

USUAL_K = 10
_FEWEST_ROWS_A_RESULT = 32  # With fewer, the exact scan is as quick.
_SAMPLE_A_CELL = 40
_CYCLES_A_CALL = 2e8
_CYCLES_WORTH_A_THREAD = 1e6
_MOST_QUERIES_A_CALL = 2048
_PRODUCTS_A_CYCLE = 32


def _cycles_to_measure(rows: Array) -> float:
    """Roughly what it costs to fetch one row from memory and take its exact distance."""
    return float(100 + rows.shape[1] * rows.itemsize / 4)


class _Eligible(NamedTuple):
    allowed: Bools
    masks: Array
    weights: Floats
    rows: int


class Cells(Structure):
    kind = "cells"

    def __init__(
        self,
        flat: Flat,
        projection: Projection,
        centres: Centres,
        codes: Codes,
        held_out: HeldOut,
        recall: float,
    ) -> None:
        self._flat, self._projection, self._centres, self._codes = flat, projection, centres, codes
        self._held_out, self._recall = held_out, recall
        self._settings: dict[tuple[int, float], Setting | None] = {}
        self._last_eligible: _Eligible | None = None

    @classmethod
    def build(cls, flat: Flat, recall: float, seed: int) -> Self:
        rows, rng = flat.rows(), np.random.default_rng(seed)
        with task("Building the search index", 5) as advance:
            held_out = HeldOut.draw(flat, rng)
            advance(1)
            with threadpool_limits(1, "blas"):  # LAPACK rounds differently on several threads.
                principal = Projection.principal(rows, flat.distance_kind, rng)
                projection = principal.narrowed(_cheapest_width(principal, rows, held_out), rng)
            advance(1)
            count = round(
                len(rows) ** (2 / 3) / 3
            )  # Choosing cells then costs about a third of scanning them.
            others = np.delete(np.arange(len(rows)), held_out.rows)
            sample = np.sort(rng.choice(others, min(len(others), _SAMPLE_A_CELL * count), replace=False))
            pieces = map_spans(lambda a, b: projection.apply(rows[sample[a:b]])[0], len(sample), 4096)
            centres = Centres.fit(np.concatenate(pieces), count, rng)
            advance(1)
            cells = map_spans(lambda a, b: centres.nearest(projection.apply(rows[a:b])[0]), len(rows), 4096)
            codes = Codes.encode(rows, projection, centres.points, np.concatenate(cells))
            advance(1)
            structure = cls(flat, projection, centres, codes, held_out, recall)
            structure.setting(USUAL_K, recall)
            advance(1)
        return structure

    @classmethod
    def restore(cls, contents: Contents, flat: Flat, recall: float) -> Self:
        projection = Projection.restore(contents["projection"], flat.rows(), flat.distance_kind)
        centres = array_in(contents, "centres", "float32", None, projection.width)
        codes = Codes.restore(contents["codes"], len(flat), centres)
        structure = cls(
            flat,
            projection,
            Centres(centres),
            codes,
            HeldOut.restore(contents["held_out"], len(flat)),
            recall,
        )
        for k, asked, values in contents["settings"]:
            setting = values and Setting(float(values[0]), int(values[1]), float(values[2]), float(values[3]))
            require(
                not setting or (0 < setting.effort < 1e9 and 0 < k <= setting.shortlist <= len(flat)),
                "a setting is wild",
            )
            structure._settings[k, asked] = setting or None
        return structure

    def contents(self) -> Contents:
        return {
            **self._flat.contents(),
            "projection": self._projection.contents(),
            "centres": self._centres.points,
            "codes": self._codes.contents(),
            "held_out": self._held_out.contents(),
            "settings": [[*key, setting] for key, setting in self._settings.copy().items()],
        }

    def __len__(self) -> int:
        return len(self._flat)

    def rows(self) -> Array:
        return self._flat.rows()

    def exact(self) -> Flat:
        return self._flat

    def shape(self) -> dict[str, int]:
        return {"cells": len(self._centres), "code_dimensions": self._projection.width}

    def setting(self, k: int, recall: float) -> Setting | None:
        """How to search for this recall, tuned at the first call. None: only the exact scan will do."""
        if (k, recall) not in self._settings:
            self._settings[k, recall] = (
                self._tune(k, recall) if recall < 1 and _FEWEST_ROWS_A_RESULT * k < len(self) else None
            )
        return self._settings[k, recall]

    def collect(self, queries: Array, found: Collector, allowed: Bools, recall: float | None = None) -> None:
        eligible, setting = self._eligible(allowed), None
        if not found.by_radius and _FEWEST_ROWS_A_RESULT * found.room < eligible.rows:
            setting = self.setting(found.room, recall or self._recall)
        if setting is not None and len(allowed):
            setting = self._filtered(setting, eligible.rows)
        if setting is None:
            self._flat.collect(queries, found, allowed)
        else:
            self._search(queries, found, eligible, setting)

    def _filtered(self, setting: Setting, eligible: int) -> Setting | None:
        """The setting under a filter, or None if scanning all that it lets through is as cheap."""
        share = eligible / len(self)
        # The rows let through may all lie far from the query, where distances differ less than in tuning.
        care = min(1 / share, 3)
        scanned = min(setting.scanned * care / share, len(self))
        setting = Setting(setting.effort * care, round(setting.shortlist * care), setting.recall, scanned)
        exact_cycles = eligible * self.rows().shape[1] / _PRODUCTS_A_CYCLE
        return setting if self._cycles(setting) < exact_cycles else None

    @cached_property
    def _everything(self) -> _Eligible:
        return self._mark(EVERY_ROW)

    def _mark(self, allowed: Bools) -> _Eligible:
        masks, sizes = self._codes.eligible(allowed)
        return _Eligible(allowed, masks, self._centres.weights(sizes), int(sizes.sum()))

    def _eligible(self, allowed: Bools) -> _Eligible:
        if not len(allowed):
            return self._everything
        last = self._last_eligible  # After a removal, every search brings the same mask.
        if last is None or last.allowed is not allowed:
            last = self._last_eligible = self._mark(allowed)
        return last

    def _cycles(self, setting: Setting) -> float:
        products = self._projection.width * (
            setting.scanned + len(self._centres) + len(self._projection.mean)
        )
        return products / _PRODUCTS_A_CYCLE + setting.shortlist * _cycles_to_measure(self.rows())

    def _search(
        self,
        queries: Array,
        found: Collector,
        eligible: _Eligible,
        setting: Setting,
        hidden: Array = NONE_HIDDEN,
    ) -> None:
        rows, centres, length = self.rows(), self._centres, setting.shortlist
        queries = queries.astype(working_type(rows), copy=False)

        def search_span(start: int, stop: int) -> None:
            batch, into = queries[start:stop], found.span(start, stop)
            short, _ = self._projection.apply(batch, as_queries=True)
            visits = centres.visits(short, eligible.weights, setting.effort, length)
            shortlists, lengths = self._codes.shortlists(
                short, centres.points, visits, eligible.masks, length, into.compared, hidden[start:stop]
            )
            _rerank(self._flat.distance_kind, batch, rows, shortlists, lengths, *into)

        size = 1
        if len(queries) > 1:
            cycles = self._cycles(setting)
            size = max(-(-len(queries) // thread_count()), int(_CYCLES_WORTH_A_THREAD / cycles))
            size = min(size, int(_CYCLES_A_CALL / cycles) + 16, _MOST_QUERIES_A_CALL)
        map_spans(search_span, len(queries), size)

    def _tune(self, k: int, recall: float) -> Setting | None:
        held_out, everything = self._held_out.to_depth(self._flat, k), self._everything
        queries = self.rows()[held_out.rows].astype(working_type(self.rows()))
        short, _ = self._projection.apply(queries, as_queries=True)
        true_cells = self._codes.cells_of_rows()[held_out.neighbours[:, :k]]

        def in_visited_cells(effort: float) -> Doubles:
            cells, owners = self._centres.visits(short, everything.weights, effort, k)
            visited = np.zeros((len(queries), len(self._centres)), np.bool_)
            visited[owners, cells] = True
            return np.asarray(np.take_along_axis(visited, true_cells, 1).mean(axis=1))

        def search(effort: float, shortlist: int) -> tuple[Doubles, float]:
            found = Collector.empty(len(queries), k)
            self._search(
                queries, found, everything, Setting(effort, shortlist, 0, len(self) / 100), held_out.hidden
            )
            return held_out.recalls(found), float(found.compared.mean())

        return tune(recall, k, min(20 * k + 1000, len(self) // 8), in_visited_cells, search, self._cycles)


def _cheapest_width(principal: Projection, rows: Array, held_out: HeldOut) -> int:
    """Wider codes take longer to make and scan, but leave fewer rows to measure exactly."""
    some = slice(None, None, len(held_out.rows) // 100 or 1)
    queries, neighbours = rows[held_out.rows[some]], rows[held_out.neighbours[some]]
    shortlists = principal.shortlists_by_width(queries, neighbours, TAIL_SHARE, USUAL_K)
    widths = STEP * np.arange(1, len(shortlists) + 1)
    scanned = 10 * math.sqrt(len(rows))
    cycles = widths * (scanned + rows.shape[1]) / _PRODUCTS_A_CYCLE + shortlists * _cycles_to_measure(rows)
    # Only DEPTH rows competed, so a long shortlist says little.
    trusted = shortlists <= max(DEPTH // 3, 1.1 * shortlists[-1])
    return int(widths[trusted][cycles[trusted].argmin()])


@kernel
def _rerank(
    kind: int, queries: Anyx2, stored: Anyx2, shortlists: I32x2, lengths: I64x1,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    found = distances, rows, counts, bounds, by_radius
    lead = 2 + 2048 // (stored.shape[1] * stored.itemsize)  # Rows on their way from memory.
    measured = np.empty(shortlists.shape[1])
    for query in range(len(queries)):
        mine, length = shortlists[query], lengths[query]
        for at in range(min(lead, length) if query == 0 else 0):
            prefetch_row(stored, mine[at])
        following = min(query + 1, len(queries) - 1)
        prefetch_row(queries, following)
        for at in range(length):
            if at + lead < length:
                prefetch_row(stored, mine[at + lead])
            elif at + lead - length < lengths[following]:
                prefetch_row(stored, shortlists[following, at + lead - length])
            measured[at] = distance(kind, queries, query, stored, mine[at])
        for at in range(length):
            offer(found, query, measured[at], mine[at])
