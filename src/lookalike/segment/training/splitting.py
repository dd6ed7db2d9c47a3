"""Choosing a node's test and threshold by information gain."""

import numpy as np

from lookalike.base.types import Array, Floats
from lookalike.kernels.arrays import F32x1, F32x2, I32x2, I64x1, Out
from lookalike.kernels.compile import kernel

MOST_EXAMPLES = 4096

_COUNTS = np.arange(MOST_EXAMPLES + 1)
_N_LOG_N = (_COUNTS * np.log(np.maximum(_COUNTS, 1))).astype(np.float32)


def best_split(responses: Floats, labels: Array, donors: Array) -> tuple[int, float, float]:
    """The test, the threshold, and the gain in nats for all the examples together.

    `responses` is examples × tests, and `labels` is sorted. The thresholds tried are the responses of the
    examples `donors`, so that they lie where the data does.
    """
    thresholds = responses[donors]
    costs, room = np.zeros(thresholds.shape, np.float32), np.zeros((2, responses.shape[1]), np.int32)
    before = _entropies(responses, labels, thresholds, _N_LOG_N, room, costs)
    donor, test = divmod(int(costs.argmin()), responses.shape[1])
    return test, float(thresholds[donor, test]), before - float(costs[donor, test])


@kernel
def _entropies(
    responses: F32x2, labels: I64x1, thresholds: F32x2, n_log_n: F32x1, room: Out[I32x2], costs: Out[F32x2]
) -> float:
    """Fill in |left| E(left) + |right| E(right) for each split, and return |all| E(all)."""
    count, tests = responses.shape
    left, in_class, before = room[0], room[1], 0.0
    for donor in range(len(thresholds)):
        limits, cost = thresholds[donor], costs[donor]
        start, before = 0, float(n_log_n[count])
        for row in range(count):
            values = responses[row]
            for test in range(tests):
                in_class[test] += np.int32(values[test] <= limits[test])
            if row + 1 == count or labels[row + 1] != labels[row]:
                members, start = row + 1 - start, row + 1
                before -= n_log_n[members]
                for test in range(tests):
                    below = in_class[test]
                    cost[test] -= n_log_n[np.uint32(below)] + n_log_n[np.uint32(members - below)]
                    left[test] += below
                    in_class[test] = 0
        for test in range(tests):
            cost[test] += n_log_n[np.uint32(left[test])] + n_log_n[np.uint32(count - left[test])]
            left[test] = 0
    return before
