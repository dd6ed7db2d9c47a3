"""Articulated body pose from synthetic examples."""
