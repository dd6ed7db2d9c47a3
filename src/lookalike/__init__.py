"""Example-based computer vision on a CPU."""

from typing import TYPE_CHECKING

from lookalike.base.errors import LookalikeError

if TYPE_CHECKING:
    from lookalike.collection import Collection
    from lookalike.models import load

__all__ = ["Collection", "LookalikeError", "load"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `--help` and `lookalike.search` do not pay for the image decoders.
    if name == "Collection":
        from lookalike.collection import Collection

        return Collection
    if name == "load":
        from lookalike.models import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
