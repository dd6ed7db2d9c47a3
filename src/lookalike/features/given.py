"""Vectors that were computed elsewhere, by a method that is not at hand."""

from typing import Any

from lookalike.base.errors import InputError
from lookalike.base.types import Bytes, Floats
from lookalike.features.feature import METRICS, Feature
from lookalike.files.images import ImageError


class GivenVectors(Feature):
    """It is known by the digest of the vectors, since another file may come from another model."""

    side = 1

    def __init__(self, name: str, metric: str, digest: str) -> None:
        if metric not in METRICS:
            raise InputError(f"the metric must be one of {', '.join(METRICS)}, not {metric!r}")
        self.name, self.metric, self._digest = name, metric, digest

    @property
    def settings(self) -> dict[str, Any]:
        return {"kind": "given", "name": self.name, "metric": self.metric, "sha256": self._digest}

    def describe(self, pixels: Bytes) -> Floats:
        raise ImageError(
            "",
            f"{self.name} was computed elsewhere, so no image can be described as it was; "
            "`index --vectors` with --features names the feature behind it",
        )

    @staticmethod
    def reason(name: str) -> str:
        return f"it has no vector in {name}, which was computed elsewhere; `index --vectors` takes a new file"
