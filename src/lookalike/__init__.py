"""Example-based computer vision on a CPU."""

import os
from typing import TYPE_CHECKING

from lookalike.base.errors import LookalikeError

if TYPE_CHECKING:
    from lookalike.collection import Collection
    from lookalike.models import load

__all__ = ["Collection", "LookalikeError", "load"]

# ONNX Runtime reads this once, as it starts, and nothing else stops its uploader and its device id.
# It is set here because every use of Lookalike imports this file first, a cluster's workers included.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> object:
    # Imported on first use, so that `--help` and `lookalike.search` do not pay for the image decoders.
    if name == "Collection":
        from lookalike.collection import Collection

        return Collection
    if name == "load":
        from lookalike.models import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
