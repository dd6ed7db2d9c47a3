"""Matching and retrieving shapes."""
