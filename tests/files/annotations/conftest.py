import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Readers look a little above their folder, so that has to be empty too."""
    (tmp_path / "far" / "down").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "far" / "down")
