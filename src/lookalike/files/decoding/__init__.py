"""The loader's stages: from a file to its samples, and what is needed to show them."""
