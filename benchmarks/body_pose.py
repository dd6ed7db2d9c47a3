"""Body pose on held-out clips."""

import numpy as np

from benchmarks.common import DATA, SCRATCH, cached
from lookalike.features.edges import LENGTH
from lookalike.pose.clips import Clips
from lookalike.pose.metric import describe
from lookalike.pose.synthesis import synthesize

EXAMPLES, QUERIES = 500_000, 500
TEST = "05_15", "08_08", "13_14", "indian_04", "indian_14", "martial_07", "salsa_10"
VALIDATION = "05_14", "13_32", "indian_07", "martial_04", "salsa_27"


def rendered(name, files, count, seed):
    """Histograms, mapped from disk, and their poses."""
    path = SCRATCH / f"body-{name}-features.npy"

    def poses():
        features, pieces = np.lib.format.open_memmap(path, "w+", np.uint8, (count, LENGTH)), []
        for batch in synthesize(Clips.read(files), count, seed, describe):
            features[batch.rows] = batch.pictures
            pieces.append(batch.poses)
        return np.concatenate(pieces)

    answers = cached(f"body-{name}-poses", poses)
    return np.load(path, mmap_mode="r"), answers


def clip_files(names=None):
    files = {file.name.split(".")[0]: file for file in sorted((DATA / "cmu-mocap").glob("*.bvh.gz"))}
    return [file for name, file in files.items() if (name in names if names else name not in TEST)]
