"""Work on a real Dask scheduler with two worker processes, against the same work in one process."""

import os
import pickle
import shutil
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageOps

from lookalike import Collection
from lookalike.base.errors import LookalikeError
from lookalike.collection import shards
from lookalike.features import get_feature
from lookalike.features.travelling import Travelling
from tests.scenes import scene
from tests.worker_features import dying

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "IDS_A_SHARD", 16)
    monkeypatch.setattr("lookalike.copies.candidates._IMAGES_A_SHARD", 16)
    for seed in range(60):
        (place := tmp_path / "photos" / "abc"[seed % 3]).mkdir(parents=True, exist_ok=True)
        scene(seed).save(place / f"{seed}.png")
        if seed % 10 == 0:
            ImageOps.mirror(scene(seed)).save(tmp_path / "photos" / f"mirror-{seed}.png")  # A tie, by colour.
    shutil.copy(place / "59.png", place / "twin.png")
    (place / "broken.jpg").write_bytes(b"no picture")
    return tmp_path / "photos"


def test_each_command_gives_what_one_process_does(cli, folder, scheduler):
    def same(line):
        alone, spread = (
            cli(f"{line} --json --store alone"),
            cli(f"{line} --json --store spread --scheduler {scheduler}"),
        )
        assert spread == alone
        return alone

    (report,) = same("index photos --features color,gist")
    assert (report["images"], len(report["skipped"])) == (67, 1)
    assert len(same("search photos photos -k 20")) == 67
    same("search photos photos/a --where folder=b --features gist")
    assert len(same("dupes photos")) == 7
    for store in ("alone", "spread"):
        cli(f"learn photos --method lda-itq --bits 8 --store {store}")  # Short codes tie across shards.
    same("search photos photos/b -k 30")
    assert (
        len(list(Path("spread/indexes").glob("*.index")))
        == len(list(Path("alone/indexes").glob("*.index")))
        > 3
    )


def test_shards_change_no_answer(folder, tmp_path, monkeypatch):
    def answers(store):
        collection = Collection(folder, store=tmp_path / store, features="color")
        return [collection.search(scene(seed), 25) for seed in range(0, 60, 5)]

    sharded = answers("a")
    monkeypatch.setattr(shards, "IDS_A_SHARD", 1000)
    assert answers("b") == sharded


def test_a_worker_that_is_killed_mid_run_changes_nothing(folder, scheduler, tmp_path):
    feature = partial(dying, mark=str(tmp_path / "died"), spare=os.getpid(), signal=int(signal.SIGKILL))
    with distributed.Client(scheduler, set_as_default=False) as client:
        spread = Collection(
            folder, store=tmp_path / "a", features=feature, executor=client.get_executor(pure=False)
        )
        alone = Collection(folder, store=tmp_path / "b", features=feature)
        assert spread.sync() == alone.sync() and (tmp_path / "died").exists()
        assert spread.search(scene(7), 70) == alone.search(scene(7), 70) and spread.check() == []


class Twice(ThreadPoolExecutor):
    """Runs each task twice, from its pickle, as a scheduler may after losing sight of a worker."""

    def submit(self, function, *arguments):
        def run(task=pickle.dumps((function, arguments))):  # noqa: B008
            first, _ = (again(*given) for again, given in (pickle.loads(task), pickle.loads(task)))
            return first

        return super().submit(run)


def test_a_task_that_runs_twice_writes_one_segment(folder, monkeypatch):
    monkeypatch.setattr("lookalike.collection.segments._MANY_SEGMENTS", 1000)
    with Twice(2) as executor:
        collection = Collection(folder, features="color", executor=executor)
        assert collection.sync().described == 66
    assert sum(len(np.load(file)) for file in (collection.store / "segments").iterdir()) == 66


def test_workers_that_lack_the_storage_or_fail_lose_nothing(folder, monkeypatch):
    class Elsewhere(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            folder.rename(folder.with_name("unmounted"))
            try:
                (future := super().submit(function, *arguments)).exception()
                return future
            finally:
                folder.with_name("unmounted").rename(folder)

    with Elsewhere(1) as executor, pytest.raises(LookalikeError, match="shared storage"):
        Collection(folder, features="color", executor=executor).sync()
    with pytest.raises(LookalikeError, match="the workers failed"):
        Collection(folder, features="color", executor=executor).sync()
    assert Collection(folder, features="color").sync().images == 67


def test_a_worker_that_cannot_read_hides_no_copy(folder, tmp_path):
    class Unmounted(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("lookalike.collection.duplicates.reading.stamp_of", lambda status: "another")
                (future := super().submit(pickle.loads(pickle.dumps(function)), *arguments)).exception()
            return future

    with Unmounted(1) as executor:
        assert len(Collection(folder, executor=executor).duplicates().groups) == 7


def test_a_worker_forgets_a_store_that_was_put_back(folder, tmp_path):
    store = tmp_path / "store"
    Collection(folder, store=store, features="color").sync()
    shutil.copytree(store, tmp_path / "backup")
    with ThreadPoolExecutor(1) as executor:
        for seed in (100, 101):
            shutil.rmtree(store)
            shutil.copytree(tmp_path / "backup", store)
            scene(seed).save(folder / "new.png")
            (match,) = Collection(folder, store=store, executor=executor).search(scene(seed), 1)
            assert (match.path, match.distance) == ("new.png", 0)


def test_a_worker_with_older_code_is_refused(monkeypatch):
    task = pickle.dumps(Travelling(get_feature(dying)))
    assert pickle.loads(task).arrived().name.endswith(":dying")
    monkeypatch.setattr(dying, "__code__", (lambda pixels: 0).__code__)
    with pytest.raises(LookalikeError, match="another version"):
        pickle.loads(task).arrived()


@pytest.mark.parametrize("name", ["dinov2-grid", "gist", "shape"])
def test_a_loaded_feature_survives_pickling(name):
    pixels, feature = np.asarray(scene(1).point(lambda level: 255 * (level > 128))), get_feature(name)
    vector = feature.describe(pixels)
    assert np.array_equal(pickle.loads(pickle.dumps(feature)).describe(pixels), vector)


def test_no_scheduler_and_no_extra(cli, folder, monkeypatch):
    monkeypatch.setattr("lookalike.app.cli.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening.getsockname()[1]}"
        assert "cannot reach" in cli(f"index photos --scheduler {address}", 1).err
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "lookalike[cluster]" in cli(f"index photos --scheduler {address}", 1).err
