"""Readers and writers: images, tables, vector files and saved models."""
