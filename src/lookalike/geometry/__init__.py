"""Warps, cameras and rendering, and fitting a transform or a pose to matched points."""
