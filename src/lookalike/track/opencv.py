"""OpenCV, which resizes, blurs and warps for the tracker and runs its robust fits."""

from importlib import import_module
from typing import Any

from lookalike.base.errors import LookalikeError

try:
    cv2: Any = import_module("cv2")
except ImportError as error:
    raise LookalikeError(f"tracking needs OpenCV ({error}): pip install 'lookalike[opencv]'") from error
