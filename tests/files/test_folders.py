import os

import pytest

from lookalike import LookalikeError
from lookalike.files.folders import Found, find_images


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def listed(root):
    entries = list(find_images(root))
    found = sorted(entry.path for entry in entries if isinstance(entry, Found))
    return found, {entry.path: entry.reason for entry in entries if not isinstance(entry, Found)}


def test_system_files_are_left_out(tmp_path):
    touch(tmp_path, "a.JPG", "x/y/b.png", "notes.txt", "jpg", ".git/c.jpg", "@eaDir/d.jpg", "#recycle/e.jpg")
    touch(tmp_path, "._a.jpg", ".f.heic.icloud", ".DS_Store")
    os.mkfifo(tmp_path / "pipe.jpg")
    found, skipped = listed(tmp_path)
    assert found == ["a.JPG", "x/y/b.png"]
    assert skipped.keys() == {"._a.jpg", ".f.heic.icloud", "pipe.jpg"}
    assert "cloud" in skipped[".f.heic.icloud"]


def test_links_are_followed_once(tmp_path):
    touch(tmp_path, "root/real/a.jpg", "outside/b.jpg")
    links = {"alias": "real", "zalias": "real", "real/up": "..", "above": "..", "self.jpg": "self.jpg"}
    for name, target in {**links, "more": "../outside", "c.jpg": "real/a.jpg"}.items():
        (tmp_path / "root" / name).symlink_to(target)
    found, skipped = listed(tmp_path / "root")
    assert found == ["c.jpg", "more/b.jpg", "real/a.jpg"]
    assert skipped.keys() == links.keys()


def test_a_missing_root_is_an_error(tmp_path):
    with pytest.raises(LookalikeError, match="cannot read the folder"):
        listed(tmp_path / "none")
