"""The adapter for ann-benchmarks and VIBE, installed and called as they do it."""

import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.spatial.distance import cdist

from lookalike.base.threads import set_threads

ADAPTER = Path(__file__).parents[2] / "benchmarks" / "adapter"
CONFIG = yaml.safe_load((ADAPTER / "config.yml").read_text())["float"]["any"][0]


@pytest.fixture
def constructor(tmp_path, monkeypatch):
    algorithms = tmp_path / "ann_benchmarks" / "algorithms"
    shutil.copytree(ADAPTER, algorithms / "lookalike")
    (algorithms / "base").mkdir()
    (algorithms / "base" / "module.py").write_text("class BaseANN: ...")
    monkeypatch.syspath_prepend(tmp_path)
    yield getattr(importlib.import_module(CONFIG["module"] + ".module"), CONFIG["constructor"])
    set_threads(None)
    for name in [name for name in sys.modules if name.startswith("ann_benchmarks")]:
        del sys.modules[name]


@pytest.mark.parametrize("metric", ["euclidean", "angular", "ip"])
def test_every_configured_setting_answers_singly_and_in_batches(constructor, metric):
    rows, queries = np.split(np.random.default_rng(0).normal(size=(520, 24)).astype(np.float32), [500])
    table = -queries @ rows.T if metric == "ip" else cdist(queries, rows, metric.replace("angular", "cosine"))
    nearest = table.argsort()[:, :10]
    algorithm = constructor(*({"@metric": metric, "@count": 10}[name] for name in CONFIG["base_args"]))
    algorithm.fit(rows)
    for recall in CONFIG["run_groups"]["default"]["query_args"][0]:
        algorithm.set_query_arguments(recall)
        algorithm.batch_query(queries, 10)
        np.testing.assert_array_equal(algorithm.get_batch_results(), nearest)
        np.testing.assert_array_equal(algorithm.query(queries[3], 10), nearest[3])
        assert str(recall) in str(algorithm)
