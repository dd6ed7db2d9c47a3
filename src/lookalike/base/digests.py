"""Telling files apart by their bytes."""

import hashlib
from pathlib import Path


def digest_of(path: Path) -> bytes:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
