"""Sending a feature to a worker."""

from lookalike.base.errors import LookalikeError
from lookalike.features.feature import Feature
from lookalike.features.runtime import chosen_device, set_device


class Travelling:
    """A feature with what the sender knows of it, to be pickled into a task."""

    def __init__(self, feature: Feature) -> None:
        self._feature, self._key, self._device = feature, feature.key, chosen_device()

    def arrived(self) -> Feature:
        """The feature, ready for use on the sender's device if it chose one."""
        if self._feature.key != self._key:
            raise LookalikeError(
                f"a worker has another version of {self._feature.name}: install the same code everywhere"
            )
        set_device(self._device)
        self._feature.prepare()
        return self._feature
