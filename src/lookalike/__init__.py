"""Example-based computer vision on a CPU."""

from lookalike.base.errors import LookalikeError

__all__ = ["LookalikeError"]
