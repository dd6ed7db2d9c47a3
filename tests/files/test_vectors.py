import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.files.vectors import read_vectors
from tests.files.damage import read_or_refused

TYPES = {".fvecs": "<f4", ".bvecs": "u1", ".ivecs": "<i4"}


def records(rows):
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows)


@pytest.mark.parametrize("suffix", TYPES)
@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (2, 97)])
def test_records_come_back_as_written(tmp_path, suffix, shape):
    rows = np.random.default_rng(0).integers(0, 256, shape).astype(TYPES[suffix])
    path = tmp_path / f"rows{suffix.upper()}"
    path.write_bytes(records(rows))
    np.testing.assert_array_equal(read_vectors(path), rows, strict=True)
    np.testing.assert_array_equal(read_vectors(path, 1), rows[:1])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_of_any_type_order_and_version(tmp_path, version):
    rng = np.random.default_rng(version)
    for dtype in ("?", "u1", "<i2", "<i8", "<f2", "<f4", ">f4", "<f8"):
        rows = rng.uniform(0, 99, rng.integers(1, 40, 2)).astype(dtype, order=rng.choice(["C", "F"]))
        with (tmp_path / "rows.npy").open("wb") as file:
            np.lib.format.write_array(file, rows, version)
        np.testing.assert_array_equal(read_vectors(tmp_path / "rows.npy"), rows, strict=True)


def test_the_start_of_a_partial_download_can_be_read(tmp_path):
    (tmp_path / "a.bvecs").write_bytes(records(np.ones((5, 8), np.uint8))[:-3])
    assert read_vectors(tmp_path / "a.bvecs", 4).shape == (4, 8)
    with pytest.raises(LookalikeError, match="inside vector 4"):
        read_vectors(tmp_path / "a.bvecs")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.fvecs", b"1.0,2.0\n", "not a .fvecs file"),
        ("a.ivecs", np.int32([2, 5, 5, 1, 5, 0]).tobytes(), "vector 1"),
        ("a.npy", b"1.0,2.0\n", "not a .npy array"),
        ("a.csv", b"1.0,2.0\n", "must end in"),
        ("a.npy", None, "cannot read"),
    ],
)
def test_bad_files_are_explained(tmp_path, name, data, message):
    if data:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(LookalikeError, match=message):
        read_vectors(tmp_path / name)


def test_pickles_and_stacks_are_refused(tmp_path):
    for array in (np.array([{}]), np.zeros((2, 2, 2))):
        np.save(tmp_path / "a.npy", array)
        with pytest.raises(LookalikeError, match=r"a\.npy"):
            read_vectors(tmp_path / "a.npy")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".npy", *TYPES])
def test_random_damage_gives_a_matrix_or_our_error(tmp_path, suffix):
    def read():
        assert read_vectors(path).nbytes <= path.stat().st_size

    rows = np.arange(90, 102).reshape(4, 3).astype(TYPES.get(suffix, "<f4"))
    if suffix == ".npy":
        np.save(path := tmp_path / "a.npy", rows)
    else:
        (path := tmp_path / f"a{suffix}").write_bytes(records(rows))
    read_or_refused(path, read, 210)
