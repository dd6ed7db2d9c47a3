"""Choosing among hypotheses by minimum description length (Leibe, Leonardis and Schiele).

A hypothesis saves the description of each pixel of its figure, less an error where that pixel may be ground,
and costs a constant to state: S = K0 × area − K1 − K2 × error, with areas as shares of its own figure. A pixel
is saved only once. So a ghost made of the parts of two accepted objects saves nothing, while an object that
stands behind another keeps what shows of it, however much their boxes overlap.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from lookalike.base.types import Array, Doubles
from lookalike.detect import boxes
from lookalike.detect.figures import SHEET, figure_at, in_box
from lookalike.detect.finder import Hypothesis
from lookalike.geometry.transforms import transformed

_MODEL_COST = 0.3  # K1, as a share of all that the figure could save. K0 and K2 are 1.
_AMPLE = 0.5  # Savings from which a hypothesis keeps its whole score
_SAME_OBJECT = 0.55  # Boxes of two classes compete only at this overlap, since a helmet may be on a rider.
_COPY = 0.7
_IN_BOX = in_box(SHEET)


def select(hypotheses: Sequence[Hypothesis], min_score: float) -> list[Hypothesis]:
    """Accept the hypothesis with the highest savings times score, again and again. That is its new score.

    The figure of each loses the pixels that those before it took.
    """
    if not hypotheses:
        return []
    found, labels = np.array([each.box for each in hypotheses]), np.array([each.label for each in hypotheses])
    given = np.array([each.score for each in hypotheses])
    scores, accepted = given.copy(), list[Hypothesis]()
    taken: dict[int, Array] = {}
    while scores[best := int(scores.argmax())] >= max(min_score, 1e-9):
        winner = hypotheses[best]
        odds = (
            np.where(taken[best], np.minimum(winner.odds, -3), winner.odds) if best in taken else winner.odds
        )
        accepted.append(replace(winner, score=float(scores[best]), odds=odds))
        overlap = boxes.overlaps(found[best, None], found)[0]
        scores[best] = 0
        scores[overlap > np.where(labels == winner.label, _COPY, _SAME_OBJECT)] = 0
        for row in np.flatnonzero((scores > 0) & (overlap > 0) & (labels == winner.label)).tolist():
            taken[row] = taken.get(row, False) | _covers(winner, hypotheses[row].sheet)
            saved = expit(hypotheses[row].odds) * _figure(hypotheses[row])  # Area less error
            savings = saved[~taken[row]].sum() / max(saved.sum(), 1e-9) - _MODEL_COST
            scores[row] = given[row] * np.clip(savings / _AMPLE, 0, 1)
    return accepted


def _figure(hypothesis: Hypothesis) -> Array:
    """Its segmentation. One that is unsure of nearly every pixel claims its likelier half."""
    inside = hypothesis.odds[_IN_BOX]
    level = 0 if (inside > 0).mean() > 0.1 else np.median(inside)
    return np.asarray(_IN_BOX & (hypothesis.odds >= level))


def _covers(winner: Hypothesis, sheet: Doubles) -> Array:
    """Which pixels of another sheet lie on the winner's figure."""
    centres = (np.indices((SHEET, SHEET))[::-1].reshape(2, -1).T + 0.5) / SHEET
    places = transformed(np.linalg.inv(winner.sheet) @ sheet, centres)
    return figure_at(_figure(winner), places).reshape(SHEET, SHEET)
