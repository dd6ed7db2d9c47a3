"""Where Lookalike keeps its own files."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Holds what can be made again: compiled kernels and network graphs. `LOOKALIKE_CACHE` moves it."""
    return Path(os.environ.get("LOOKALIKE_CACHE") or platformdirs.user_cache_dir("lookalike", False))


def data_folder() -> Path:
    """Holds the collections' stores. `LOOKALIKE_DATA` moves it."""
    return Path(os.environ.get("LOOKALIKE_DATA") or platformdirs.user_data_dir("lookalike", False))
