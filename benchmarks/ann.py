"""`Index` against FAISS, hnswlib and rabitqlib: recall, speed, build time and size, on one thread.

    python -m benchmarks.ann fashion|fashion-fractions|sift|patches [--build-only | --recall-only]

The peers' indexes are kept under build/benchmarks with their build times, since the graphs take many minutes.
"""

import itertools
import sys
import time

import faiss
import hnswlib
import matplotlib.pyplot as plt
import numpy as np
import rabitqlib

from benchmarks.common import FIGURES, SCRATCH, best_seconds, cached, print_table, threads, timed
from benchmarks.vector_sets import SETS
from lookalike.search import ExactIndex, Index

K, WANTED = 10, 0.95
BREADTHS = [10, 12, 14, 16, 18, 20, 23, 26, 30, 35, 40, 46, 54, 64, 80, 100, 128, 192, 256]
PROBES = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64, 80, 96, 128]


class Ours:
    name, sweeps = "Lookalike Index", [[0.8, 0.9, 0.95, 0.98, 0.99]]

    def build(self, base):
        self.index = Index(recall=WANTED).add(base).build()

    def save(self, path):
        self.index.save(path)

    def load(self, path, dimensions):
        self.index = Index.load(path)

    def searcher(self, recall):
        recall = None if recall == WANTED else recall
        return lambda queries: self.index.search(queries, K, recall=recall).ids


class Faiss:
    def __init__(self, recipe):
        self.recipe, self.name = recipe, f"FAISS {recipe}"
        if recipe.startswith("HNSW"):
            self.sweeps = [[f"efSearch={breadth}" for breadth in BREADTHS]]
        else:
            self.sweeps = [
                [f"nprobe={n},k_factor_rf={factor}" for n in PROBES] for factor in (2, 3, 5, 8, 14, 25)
            ]

    def build(self, base):
        self.index = faiss.index_factory(base.shape[1], self.recipe)
        self.index.train(base[:: max(len(base) // 100_000, 1)])
        self.index.add(base)

    def save(self, path):
        faiss.write_index(self.index, path)

    def load(self, path, dimensions):
        self.index = faiss.read_index(path)

    def searcher(self, setting):
        faiss.ParameterSpace().set_index_parameters(self.index, setting)
        return lambda queries: self.index.search(queries, K)[1]


class Hnswlib:
    name, sweeps = "hnswlib M=16", [BREADTHS]

    def build(self, base):
        self.index = hnswlib.Index("l2", base.shape[1])
        self.index.init_index(len(base), M=16, ef_construction=100)
        self.index.add_items(base, num_threads=1)

    def save(self, path):
        self.index.save_index(path)

    def load(self, path, dimensions):
        self.index = hnswlib.Index("l2", dimensions)
        self.index.load_index(path)

    def searcher(self, breadth):
        self.index.set_ef(breadth)
        return lambda queries: self.index.knn_query(queries, K, num_threads=1)[0]


class Rabitq:
    def __init__(self, name, kind, steps, **settings):
        self.name, self.kind, self.sweeps, self.settings = f"rabitqlib {name}", kind, [steps], settings

    def build(self, base):
        self.index = self.kind(base.shape[1], seed=0, **self.settings)
        self.index.add(base, num_threads=1)

    def save(self, path):
        self.index.save(path)

    def load(self, path, dimensions):
        self.index = self.kind.load(path)

    def searcher(self, step):
        return lambda queries: self.index.search(queries, K, step, num_threads=1)[0]


def contenders(name):
    symphony = Rabitq("SymphonyQG", rabitqlib.SymqgIndex, BREADTHS)
    if name.startswith("fashion"):
        recipes = ["HNSW16", "HNSW16,SQ8", "IVF256,PQ196x4fs,RFlat", "PCAR128,IVF256,PQ64x4fs,Refine(SQ8)"]
        recipes += ["PCAR128,IVF256,PQ128x4fs,RFlat"]
        return [
            *map(Faiss, recipes),
            Hnswlib(),
            Rabitq("IVF256", rabitqlib.IvfIndex, PROBES, num_clusters=256),
            symphony,
            Rabitq("SymphonyQG, 8 bits", rabitqlib.SymqgIndex, BREADTHS, nbits=8),
        ]
    recipe = "IVF2048,PQ64x4fs,RFlat" if name == "sift" else "IVF1024,PQ96x4fs,RFlat"
    return [
        Faiss("HNSW16"),
        Faiss(recipe),
        Rabitq("IVF2048", rabitqlib.IvfIndex, PROBES, num_clusters=2048),
        symphony,
    ]


def prepare(contender, name, base, keep):
    """Build or reload an index. Returns the CPU seconds that building took, and its bytes per vector."""
    stem = f"{name}-{''.join(filter(str.isalnum, contender.name))}"
    path = SCRATCH / f"{stem}.index"

    def build():
        start = time.process_time()
        contender.build(base)
        seconds = time.process_time() - start
        contender.save(str(path))
        return seconds

    seconds = cached(f"{stem}-seconds", build) if keep else build()
    contender.load(str(path), base.shape[1])
    return float(seconds), path.stat().st_size / len(base)


def fastest_that_reaches(points):
    """Only each sweep's first setting to reach the recall competes, so noise cannot pick a costlier one."""
    firsts = [now for before, now in itertools.pairwise([(0,), *points]) if before[0] < WANTED <= now[0]]
    return max(firsts, key=lambda point: point[1], default=max(points))


def main(name, build_only=False):
    base, queries = SETS[name]()
    true_ids = cached(f"{name}-truth", lambda: ExactIndex().add(base).search(queries, K).ids)

    def distances(ids):
        return np.linalg.norm(base[ids.astype(np.int64)] - queries[:, None], axis=2)

    limits = distances(true_ids).max(axis=1, keepdims=True)

    def curve(contender):
        """(recall, queries a second, setting) along each sweep. A tie with the tenth neighbour counts."""
        for sweep in contender.sweeps:
            last = 0
            for setting in sweep:
                search = contender.searcher(setting)
                ids, seconds = min((timed(lambda: search(queries)) for _ in range(2)), key=lambda run: run[1])  # noqa: B023
                recall = float(((distances(ids) <= limits) & (ids >= 0)).mean())
                yield recall, len(queries) / seconds, setting
                if recall > 0.99 or recall < last + 0.0005:
                    break
                last = recall

    everyone = contenders(name)
    costs = [prepare(contender, name, base, keep=True) for contender in everyone]
    if build_only:
        return
    Index().add(base[:20_000]).search(queries)  # Compiling is not building.
    everyone.insert(0, Ours())
    costs.insert(0, prepare(everyone[0], name, base, keep=False))
    curves = [list(curve(contender)) for contender in everyone]
    best = list(map(fastest_that_reaches, curves))
    best[0] = next(point for point in curves[0] if point[2] == WANTED)
    searches = [contender.searcher(point[2]) for contender, point in zip(everyone, best, strict=True)]
    batch = best_seconds(*(lambda search=search: search(queries) for search in searches), repeats=7)
    alone = best_seconds(
        *(lambda search=search: [search(q[None]) for q in queries] for search in searches), repeats=2
    )
    print(f"{name}: {base.shape[0]:,} × {base.shape[1]}; {everyone[0].index.summary()}\n")
    print_table(
        ["Index", "Recall@10", "Queries/s", "One query, µs", "Build, s", "Bytes/vector"],
        [
            [
                c.name,
                f"{p[0]:.3f}",
                f"{len(queries) / b:,.0f}",
                f"{a / len(queries) * 1e6:.0f}",
                f"{s:.1f}",
                f"{size:,.0f}",
            ]
            for c, p, b, a, (s, size) in zip(everyone, best, batch, alone, costs, strict=True)
        ],
    )
    print_table(["Recall asked", *Ours.sweeps[0]], [["Reached", *(f"{point[0]:.3f}" for point in curves[0])]])
    plot(name, base.shape, everyone, curves)


def recall_only(name):
    """Without the peers: does the recall asked for hold on unseen queries?"""
    base, queries = SETS[name]()
    limits = ExactIndex().add(base).search(queries, K).distances[:, -1:]
    index, row = Index().add(base).build(), [f"{name}, {base.shape[0]:,} × {base.shape[1]}"]
    row += [
        f"{(index.search(queries, K, recall=asked).distances <= limits).mean():.3f}"
        for asked in Ours.sweeps[0]
    ]
    print_table(["Recall asked", *Ours.sweeps[0]], [row])


def plot(name, shape, everyone, curves):
    figure, axes = plt.subplots(figsize=(8.5, 4.2), layout="constrained")
    for contender, points in zip(everyone, curves, strict=True):
        points = sorted((point[:2] for point in points), reverse=True)
        fastest = itertools.accumulate((speed for _, speed in points), max)
        frontier = [point for point, top in zip(points, fastest, strict=True) if point[1] == top]
        style = {"color": "black", "linewidth": 2.5} if isinstance(contender, Ours) else {"linewidth": 1.2}
        axes.plot(*zip(*frontier, strict=True), marker=".", label=contender.name, **style)
    axes.set(xlim=(0.8, 1), yscale="log", xlabel="Recall@10", ylabel="Queries a second, one thread")
    axes.set_title(f"{name}: {shape[0]:,} × {shape[1]}")
    axes.grid(which="both", alpha=0.3)
    figure.legend(loc="outside right center", fontsize=8, frameon=False)
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"recall-speed-{name}.png", dpi=100)


if __name__ == "__main__":
    with threads(1):
        if "--recall-only" in sys.argv:
            recall_only(sys.argv[1])
        else:
            main(sys.argv[1], "--build-only" in sys.argv)
