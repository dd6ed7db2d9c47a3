"""Principal axes and random rotations, which every kind of code starts from."""

import numpy as np

from lookalike.base.types import Array, Doubles

_WIDEST_FOR_COVARIANCE = 1536


def random_rotation(size: int, rng: np.random.Generator) -> Doubles:
    rotation, triangle = np.linalg.qr(rng.standard_normal((size, size)))
    return np.asarray(rotation * np.sign(np.diag(triangle)))


def principal_axes(sample: Array, most: int) -> tuple[Doubles, Doubles]:
    """The mean, and up to `most` orthonormal columns in order of falling variance."""
    mean = sample.mean(axis=0, dtype=np.float64)
    centred = sample - mean.astype(sample.dtype)
    centred /= max(np.abs(centred).max(), np.finfo(centred.dtype).tiny)  # Squares must not overflow.
    basis = None
    if centred.shape[1] > max(_WIDEST_FOR_COVARIANCE, 2 * most):
        # Subspace iteration narrows wide data first, so that no dimensions × dimensions matrix is formed.
        basis = np.random.default_rng(0).standard_normal((centred.shape[1], most + 32)).astype(centred.dtype)
        for _ in range(3):
            basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
        centred = centred @ basis
    axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))[1][:, ::-1][:, :most]
    axes = axes if basis is None else basis @ axes
    # An axis has no sign of its own, and LAPACK's choice varies between machines.
    return mean, axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
