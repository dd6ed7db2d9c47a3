import json
import struct
import zlib

import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.files import saved
from tests.files.damage import cheaply, damaged

CONTENTS = {
    "name": "日本語",
    "count": np.int64(3),
    "nested": [{"a": np.arange(6).reshape(2, 3).T}, np.empty((0, 4))],
}


@pytest.mark.parametrize("mapped", [False, True])
def test_contents_come_back_with_arrays_on_cache_lines(tmp_path, mapped):
    saved.save(tmp_path / "file", "example", CONTENTS)
    file = saved.read(tmp_path / "file", mapped=mapped)
    assert (file.kind, file.contents["name"], file.contents["count"]) == ("example", "日本語", 3)
    array = file.contents["nested"][0]["a"]
    np.testing.assert_array_equal(array, CONTENTS["nested"][0]["a"], strict=True)
    assert array.ctypes.data % 64 == 0
    assert file.contents["nested"][1].shape == (0, 4)


def test_every_cut_and_every_flipped_byte_is_caught(tmp_path):
    saved.save(tmp_path / "file", "example", CONTENTS)
    whole = (tmp_path / "file").read_bytes()
    for at in range(len(whole)):
        for copy in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            (tmp_path / "copy").write_bytes(copy)
            with pytest.raises(LookalikeError, match="damaged"):
                saved.read(tmp_path / "copy")


def random_contents(rng, depth=3):
    match rng.integers(4 if depth else 2):
        case 0:
            dtype = rng.choice(["?", "u1", "i2", "i8", "f2", "f4", "f8", "U3"])
            return rng.uniform(0, 99, rng.integers(0, 6, rng.integers(4))).astype(dtype).T
        case 1:
            return [None, True, rng.normal(), int(rng.integers(2**63)), float("inf"), 'é"\0\udc80'][
                rng.integers(6)
            ]
        case 2:
            return [random_contents(rng, depth - 1) for _ in range(rng.integers(5))]
    return {f"part {number}": random_contents(rng, depth - 1) for number in range(rng.integers(5))}


def test_random_contents_read_back(tmp_path):
    rng = np.random.default_rng(0)
    for turn in range(40):
        saved.save(tmp_path / "file", "example", contents := {"all": random_contents(rng)})
        np.testing.assert_equal(saved.read(tmp_path / "file", mapped=turn % 2).contents, contents)


@pytest.fixture
def pieces(tmp_path):
    """A saved file's arrays, and its manifest."""
    saved.save(tmp_path / "file", "example", CONTENTS)
    whole = (tmp_path / "file").read_bytes()[:-12]
    return whole[: (start := whole.index(b'{"version"'))], whole[start:]


def read_with_valid_checksum(path, arrays, manifest):
    path.write_bytes(arrays + manifest + struct.pack("<QI", len(manifest), zlib.crc32(manifest)))
    return saved.read(path)


def test_a_damaged_manifest_with_a_valid_checksum_is_read_or_refused(tmp_path, pieces):
    refused = 0
    with cheaply(seconds=20):
        for manifest in damaged(pieces[1], 350):
            try:
                assert isinstance(read_with_valid_checksum(tmp_path / "file", pieces[0], manifest).kind, str)
            except LookalikeError:
                refused += 1
    assert 200 < refused < 350


def test_a_manifest_cannot_claim_more_than_the_file_holds(tmp_path, pieces):
    fields = json.loads(pieces[1])
    fields["contents"]["nested"] *= 2
    with pytest.raises(LookalikeError, match="out of order"):
        read_with_valid_checksum(tmp_path / "file", pieces[0], json.dumps(fields).encode())
    with pytest.raises(LookalikeError, match="damaged"):
        read_with_valid_checksum(tmp_path / "file", pieces[0], b"[" * 10**5)
    saved.save(tmp_path / "file", "example", {"rows": np.empty((2**40, 0))})
    with pytest.raises(LookalikeError, match="too long"):
        saved.read(tmp_path / "file")


def test_a_newer_format_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved, "FORMAT_VERSION", 99)
        saved.save(tmp_path / "file", "example", {})
    with pytest.raises(LookalikeError, match=r"version 99.*upgrade"):
        saved.read(tmp_path / "file")


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with pytest.raises(LookalikeError, match="cannot write"):
        saved.save(tmp_path / "nowhere" / "file", "example", {})
