"""Fitting a segmenter. Only this package needs scikit-learn."""
