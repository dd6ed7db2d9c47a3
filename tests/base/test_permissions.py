import os
import sys

import pytest

from lookalike.base.atomic import copy_file, replacing
from lookalike.base.permissions import make_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def other_group():
    groups = [4242] if os.geteuid() == 0 else sorted(set(os.getgroups()) - {os.getegid()})
    return groups[0] if groups else pytest.skip("the user is in one group only")


def mode(path):
    return path.stat().st_mode & 0o777


def put(path, file_mode, folder_mode=0o755):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"secret")
    path.chmod(file_mode)
    path.parent.chmod(folder_mode)
    return path


@pytest.mark.parametrize(
    ("file_mode", "folder_mode", "expected"),
    [
        (0o644, 0o755, 0o644),
        (0o644, 0o711, 0o644),
        (0o600, 0o755, 0o600),
        (0o640, 0o755, 0o640),
        (0o644, 0o700, 0o600),
        (0o644, 0o750, 0o640),
        (0o604, 0o755, 0o600),
    ],
)
def test_what_is_made_from_a_file_is_as_closed_as_the_file(tmp_path, file_mode, folder_mode, expected):
    source = put(tmp_path / "in" / "a", file_mode, folder_mode)
    os.utime(source, (1000, 1000))
    (link := tmp_path / "link").symlink_to(source)
    copy_file(link, copy := tmp_path / "copy")
    assert (mode(copy), copy.read_bytes(), copy.stat().st_mtime) == (expected, b"secret", 1000)
    with replacing(tmp_path / "report", [source]) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 & ~expected == 0
    assert mode(tmp_path / "report") == expected
    make_folder(tmp_path / "folder", [source])
    assert mode(tmp_path / "folder") == expected | expected >> 2 & 0o111


def test_a_copy_is_open_to_the_group_of_its_source_alone(tmp_path, other_group):
    source = put(tmp_path / "in" / "a", 0o640)
    os.chown(source, -1, other_group)
    copy_file(source, copy := tmp_path / "copy")
    assert (mode(copy), copy.stat().st_gid) == (0o640, other_group)
    source.parent.chmod(0o750)  # Now a reader must be in two groups.
    copy_file(source, copy)
    assert mode(copy) == 0o600


def test_the_rights_of_a_group_that_cannot_be_kept_go_to_nobody(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    for given, expected in (0o640, 0o600), (0o664, 0o644):
        copy_file(put(tmp_path / "in" / "a", given), tmp_path / "copy")
        assert mode(tmp_path / "copy") == expected


@pytest.mark.parametrize("kept", [0o600, 0o660, 0o664, 0o444])
def test_a_rewritten_file_keeps_its_mode_and_group(tmp_path, other_group, kept):
    path = put(tmp_path / "out" / "report", kept)
    os.chown(path, -1, other_group)
    with replacing(path) as file:
        file.write(b"new")
    assert (mode(path), path.stat().st_gid, path.read_bytes()) == (kept, other_group, b"new")
