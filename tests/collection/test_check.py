"""`info --check`."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from lookalike import Collection
from lookalike.base.errors import LookalikeError
from lookalike.collection import Query
from tests.scenes import scene

USERS_TABLES = {"labels", "verdicts", "queries", "feedback", "settings", "contents", "images", "features"}


def opened(root, **options):
    return Collection(root / "photos", store=root / "store", **options)


def all_that_it_knows(root):
    collection = opened(root)
    found = collection.gallery.search(Query(1), 40)
    return found, collection.verdicts(), collection.duplicates().groups, collection.info().learned


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    root = tmp_path_factory.mktemp("taught")
    for seed in range(24):
        (root / "photos" / "ab"[seed % 2]).mkdir(parents=True, exist_ok=True)
        scene(seed, (48, 48)).save(root / "photos" / "ab"[seed % 2] / f"{seed}.png")
    collection = opened(root, features="color")
    collection.judge("a/0.png", "a/2.png", True)
    collection.learn(method="posteriors")
    collection.predictor()
    collection.gallery.label(3, "kind", "typed")
    for image in (4, 5, 6):
        collection.gallery.judge(Query(1), image, image == 4)
    collection.learn_from_feedback()
    return root, all_that_it_knows(root)


@pytest.fixture
def root(taught, tmp_path):
    shutil.copytree(taught[0], tmp_path, dirs_exist_ok=True)
    opened(tmp_path).sync()
    return tmp_path


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def wipe_root_page(root, name):
    with closing(sqlite3.connect(root / "store/collection.sqlite")) as database:
        (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()
    with (root / "store/collection.sqlite").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(np.random.default_rng(page).bytes(4096))


@pytest.mark.parametrize("damage", [flip, Path.unlink, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize("part", ["segments", "models", "indexes"])
def test_damaged_files_are_reported_and_then_rebuilt(cli, root, taught, part, damage):
    assert cli("info photos --store store --check --json")[0]["problems"] == []
    list(map(damage, (root / "store" / part).iterdir()))
    if (part, damage) != ("indexes", Path.unlink):
        before = {file: file.read_bytes() for file in root.glob("store/**/*.*")}
        assert f"{part}/" in cli("info photos --store store --check --no-sync", 1).out
        assert before == {file: file.read_bytes() for file in root.glob("store/**/*.*")}
        assert "repaired" in cli("info photos --store store --check").out
    assert all_that_it_knows(root) == taught[1] and opened(root).check() == []


def test_a_search_does_not_answer_from_changed_vectors(root, taught):
    shutil.rmtree(root / "store/indexes")
    flip(next(root.glob("store/segments/*")))
    with pytest.raises(LookalikeError, match="lookalike index"):
        opened(root).search(scene(1))
    assert opened(root).sync().described == 24 and all_that_it_knows(root) == taught[1]


def test_each_table_and_index_of_the_database(taught, root):
    with closing(sqlite3.connect(database := root / "store/collection.sqlite")) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE rootpage")]
    shutil.copytree(root / "store", root / "sound")
    for name in names:
        shutil.rmtree(root / "store")
        shutil.copytree(root / "sound", root / "store")
        wipe_root_page(root, name)
        damaged, (problem, *_) = database.read_bytes(), opened(root).check()
        if name in USERS_TABLES:
            assert "backup" in problem.remedy and database.read_bytes() == damaged, name
        else:
            assert problem.remedy is None and opened(root).check() == [], name
            assert all_that_it_knows(root) == taught[1], name


def test_a_database_beyond_repair_is_left_as_it_is(cli, root):
    (root / "store/collection.sqlite").write_bytes(b"damaged" * 1000)
    assert "info --check" in cli("index photos --store store", 1).err
    assert '"ok": false' in cli("info photos --store store --check --json", 1).out
    assert list(root.glob("store/segments/*")) and "no collection" in cli("info photos --check", 1).err


def test_a_damaged_sketch_is_made_again(root, taught):
    with closing(sqlite3.connect(root / "store/collection.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE sketches SET data = x'00' WHERE content = 3")
    assert len(opened(root).check()) == 1 and all_that_it_knows(root) == taught[1]
