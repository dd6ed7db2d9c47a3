"""Scoring a way of learning on examples that it has not seen."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Bools, Doubles, Ints
from lookalike.learn.scoring import average_precisions, r_precisions
from lookalike.learn.similarity import DIFFERENT, SAME, UNKNOWN, Classes, Pairs, Similarity
from lookalike.learn.space import Space
from lookalike.learn.splits import assign_folds

_FOLDS, _CLASS_FOLDS = 5, 3
_ENOUGH_QUERIES = 600
_HIDDEN_QUERIES = 300
_STANDARD_ERRORS = 3  # Several methods are tried, and folds share their training rows.
_LEAST_GAIN = 0.002

# Fits variants of a space to some vectors.
Fitter = Callable[[Array, Similarity], list[Space]]


class Scores(NamedTuple):
    means: Doubles  # The measure, for each variant.
    # variants × cases. Guessing boldly raises mAP even when labels mean nothing, but it cannot raise these.
    evidence: Doubles


class _Split(NamedTuple):
    fitted: Ints
    held_out: Ints
    taught: Similarity
    relation: Array  # held-out × fitted


class Validation:
    """One split of some labelled rows, on which every candidate is scored.

    A case is a held-out row that searches the others, as a new image will search a folder. Explicit pairs
    give a row too few verdicts to rank, so there a case is a same pair, set against all different ones.
    """

    def __init__(self, similarity: Similarity, groups: Ints) -> None:
        self._similarity, self._groups = similarity, groups
        self.measure = "AUC" if isinstance(similarity, Pairs) else "mAP"
        self._splits: list[_Split] = []
        folds, case_rows = assign_folds(similarity, _FOLDS, groups), np.empty(0, np.int64)
        for fold in range(_FOLDS):
            fitted, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            split = _Split(
                fitted, held_out, similarity.subset(fitted), similarity.relation(held_out[:, None], fitted)
            )
            same = split.relation == SAME
            if same.any() and (split.relation == DIFFERENT).any() and _teaches(split.taught):
                self._splits.append(split)
                cases = same.nonzero()[0] if self.measure == "AUC" else same.any(axis=1)
                case_rows = np.concatenate([case_rows, held_out[cases]])
            if len(case_rows) >= _ENOUGH_QUERIES:
                break
        if not self._splits:
            raise InputError(
                "there are too few examples to learn from and to check the result: it takes two kinds and "
                "three examples of one (from different groups, if any), or several pairs of each sort"
            )
        self._case_groups = np.unique(groups[case_rows], return_inverse=True)[1]

    def scores(self, fit: Fitter, vectors: Array) -> Scores:
        score, by_split = _pair_scores if self.measure == "AUC" else _query_scores, []
        for fitted, held_out, taught, relation in self._splits:
            tables = (
                space.distances(vectors[held_out], vectors[fitted]) for space in fit(vectors[fitted], taught)
            )
            by_split.append([score(table, relation) for table in tables])
        measured, evidence = np.concatenate(by_split, axis=2).swapaxes(0, 1)
        return Scores(measured.mean(axis=1), evidence)

    def ahead(self, scores: Scores, plain: Scores) -> Bools:
        """Which variants beat plain distance by more than chance. A group's cases count as one draw."""
        gains = scores.evidence - plain.evidence
        by_group = np.array([np.bincount(self._case_groups, row - row.mean()) for row in gains])
        draws = by_group.shape[1]
        errors = np.sqrt((by_group**2).sum(axis=1) * draws / max(draws - 1, 1)) / gains.shape[1]
        return np.asarray(
            (gains.mean(axis=1) > _STANDARD_ERRORS * errors) & (scores.means > plain.means + _LEAST_GAIN)
        )

    def on_hidden_classes(self, fit: Fitter, vectors: Array) -> Doubles | None:
        """Each variant's mAP for classes that its fit never saw; None if there are too few."""
        scores = []
        for hidden, taught in self._without_classes():
            queries = hidden[:: len(hidden) // _HIDDEN_QUERIES + 1]
            relation = self._similarity.relation(queries[:, None], np.arange(len(vectors)))
            relation = np.where(self._groups[queries, None] == self._groups, UNKNOWN, relation)
            if (relation == SAME).any():
                spaces = fit(np.delete(vectors, hidden, axis=0), taught)
                tables = (space.distances(vectors[queries], vectors) for space in spaces)
                scores.append(
                    [average_precisions(table, relation == SAME, relation != UNKNOWN) for table in tables]
                )
        return np.asarray(np.nanmean(np.hstack(scores), axis=1)) if scores else None

    def _without_classes(self) -> Iterator[tuple[Ints, Similarity]]:
        if isinstance(self._similarity, Classes):
            codes = self._similarity.codes
            class_folds = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % _CLASS_FOLDS
            for fold in np.unique(class_folds):
                taught = self._similarity.subset(np.flatnonzero(class_folds != fold))
                if _teaches(taught):
                    yield np.flatnonzero(class_folds == fold), taught


def _teaches(similarity: Similarity) -> bool:
    return len(similarity.sample(1, 1).same) == 2


def _query_scores(distances: Doubles, relation: Array) -> Doubles:
    asked = (relation == SAME).any(axis=1)
    table = distances[asked], relation[asked] == SAME, relation[asked] != UNKNOWN
    return np.array([average_precisions(*table), r_precisions(*table)])


def _pair_scores(distances: Doubles, relation: Array) -> Doubles:
    """For each same pair, the share of different pairs that lie farther apart."""
    same, different = distances[relation == SAME], np.sort(distances[relation == DIFFERENT])
    nearer = (np.searchsorted(different, same, "left") + np.searchsorted(different, same, "right")) / 2
    return np.array([1 - nearer / len(different)] * 2)
