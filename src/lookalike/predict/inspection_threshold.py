"""From the scores of good images, each left out in turn, to the score that a new good image rarely passes."""

import math

import numpy as np
from scipy.special import stdtrit

from lookalike.base.types import Bools, Doubles

_LEVEL = 0.99
_USUAL_SPREAD = 0.2  # Of the logarithm of good images' scores. Few examples tell little about their own.
_USUAL_WEIGHT = 8  # In examples.
_ABOVE_WORST = 1.15  # Where rare views make the tail heavier than a log-normal one.
_LEAST_SCORE = 0.02  # Sensor noise alone gives as much.
_STRAY = 3.0  # Times the median.


def strays(scores: Doubles) -> Bools:
    """The few examples that lie so far out that they are probably not good, and would hide real defects."""
    far: Bools = scores > _STRAY * max(float(np.median(scores)), _LEAST_SCORE)
    return far & (5 * far.sum() <= len(scores))


def threshold_for(scores: Doubles, groups: int) -> tuple[float, float]:
    """A prediction bound for log-normal scores from so many independent groups, and their logarithms' spread.

    The largest score alone would not do: a new good image passes the largest of five one time in six.
    """
    # An example with a near copy scores next to nothing, which says nothing of the upper tail.
    logs = np.log(np.maximum(scores, max(float(np.median(scores)) / 2, _LEAST_SCORE)))
    freedom = groups - 1 + _USUAL_WEIGHT
    spread = math.sqrt((groups * logs.var() + _USUAL_WEIGHT * _USUAL_SPREAD**2) / freedom)
    bound = math.exp(logs.mean() + stdtrit(freedom, _LEVEL) * spread * math.sqrt(1 + 1 / groups))
    return max(bound, _ABOVE_WORST * float(scores.max())), spread
