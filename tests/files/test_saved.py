import numpy as np
import pytest

from lookalike import LookalikeError
from lookalike.files import saved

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
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            (tmp_path / "copy").write_bytes(damaged)
            with pytest.raises(LookalikeError, match="damaged"):
                saved.read(tmp_path / "copy")


def test_a_newer_format_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved, "FORMAT_VERSION", 99)
        saved.save(tmp_path / "file", "example", {})
    with pytest.raises(LookalikeError, match=r"version 99.*upgrade"):
        saved.read(tmp_path / "file")


def test_a_missing_folder_is_a_clear_error(tmp_path):
    with pytest.raises(LookalikeError, match="cannot write"):
        saved.save(tmp_path / "nowhere" / "file", "example", {})
