"""`Index` as ann-benchmarks and VIBE call it.

Copy this folder to `ann_benchmarks/algorithms/lookalike` or `vibe/algorithms/lookalike`, and install
Lookalike wherever the algorithm runs. For VIBE, change `ann_benchmarks` to `vibe` in config.yml.
"""

import numpy as np

from lookalike.base.threads import set_threads
from lookalike.search import Index

from ..base.module import BaseANN

# VIBE's "normalized" vectors have unit length, where Euclidean distance ranks as the inner product does.
METRICS = {"euclidean": "l2", "angular": "cosine", "cosine": "cosine", "normalized": "l2", "ip": "ip"}


class Lookalike(BaseANN):
    def __init__(self, metric, count):
        """`count` is the number of neighbours that the queries will ask for."""
        self.metric, self.count, self.recall = METRICS[metric], count, 0.95
        set_threads(1)

    def fit(self, X):
        self.index = Index(self.metric).add(X).build()
        self.samples = np.array(X[:8])

    def set_query_arguments(self, recall):
        """The first search tunes for the recall and loads the kernels, so it is made here, on stored rows."""
        self.recall = recall
        self.query(self.samples[0], self.count)
        self.batch_query(self.samples, self.count)

    def query(self, vector, n):
        return self.index.search(vector, n, recall=self.recall).ids[0]

    def batch_query(self, X, n):
        self.results = self.index.search(X, n, recall=self.recall).ids

    def get_batch_results(self):
        return self.results

    def __str__(self):
        return f"Lookalike(recall={self.recall})"
