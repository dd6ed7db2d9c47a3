"""Beis and Lowe's shape indexing: finding 3-D models in an image, and their poses, from its line segments."""

from lookalike.shapes.indexing.model import ShapeIndex

__all__ = ["ShapeIndex"]
