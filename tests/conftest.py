import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets. Tests that need it are skipped without it, except in CI."""
    if not SHARED_DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no data sets in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def private_stores(tmp_path_factory, monkeypatch):
    """Keep tests away from the collections of whoever runs them."""
    monkeypatch.setenv("LOOKALIKE_DATA", str(tmp_path_factory.mktemp("stores")))
