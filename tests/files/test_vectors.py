import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.files.vectors import read_vectors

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


def test_npy_in_either_order(tmp_path):
    rows = np.arange(12.0).reshape(3, 4)
    np.save(tmp_path / "rows.npy", np.asfortranarray(rows))
    np.testing.assert_array_equal(read_vectors(tmp_path / "rows.npy"), rows)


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
@pytest.mark.parametrize("suffix", [".npy", ".fvecs"])
def test_random_damage_gives_a_matrix_or_our_error(tmp_path, suffix):
    rng, rows = np.random.default_rng(0), np.ones((4, 3), np.float32)
    np.save(tmp_path / "whole.npy", rows)
    whole = (tmp_path / "whole.npy").read_bytes() if suffix == ".npy" else records(rows)
    for trial in range(200):
        data = bytearray(whole[: rng.choice([len(whole), rng.integers(1, len(whole))])])
        data[rng.integers(len(data))] = rng.integers(256)
        (tmp_path / f"{trial}{suffix}").write_bytes(data)
        try:
            assert read_vectors(tmp_path / f"{trial}{suffix}").nbytes <= len(data)
        except LookalikeError as error:
            assert f"{trial}{suffix}" in str(error)
