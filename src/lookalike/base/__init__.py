"""Errors, the progress hook, the thread pool and safe writing. Imports no Numba."""
