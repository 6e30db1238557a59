"""Gaussian distributions over a matrix of weights, with one column fewer than there are classes."""

from functools import lru_cache
from typing import Annotated, Literal, get_args

import numpy as np
from scipy.linalg import eigh, helmert

from genbound.core.arrays import Array, Floats, Singles
from genbound.core.saved import Known, Saved, require

Purpose = Literal["frequencies", "pilot", "draws"]

_NEGLIGIBLE = {np.dtype(np.float32): 1e-6, np.dtype(np.float64): 1e-13}


def stream(seed: int, purpose: Purpose) -> np.random.RandomState:
    """One of a seed's streams. NumPy has frozen RandomState, so any version replays it."""
    return np.random.RandomState([seed, get_args(Purpose).index(purpose)])


@lru_cache(maxsize=4)
def class_codes(n_classes: int) -> Array:
    """The corners of a regular simplex, one row for each class. The columns are orthonormal.

    Adding one vector to every class's weights changes no prediction, so it is not paid for.
    """
    return helmert(n_classes).T if n_classes > 1 else np.zeros((1, 1))


def winners(scores: Array, n_classes: int) -> Array:
    """The class whose code best matches the scores, which lie along the last axis."""
    if n_classes == 2:
        return (scores[..., 0] < 0).astype(np.intp)
    flat = scores.reshape(-1, scores.shape[-1]) @ class_codes(n_classes).T.astype(scores.dtype)
    return flat.argmax(axis=1).reshape(scores.shape[:-1])


def principal_axes(features: Array, most: int) -> tuple[Array, Array]:
    """The largest eigenvalues of `featuresᵀ·features`, and their eigenvectors as columns."""
    is_wide = features.shape[1] > len(features)
    gram = features @ features.T if is_wide else features.T @ features
    values, vectors = eigh(gram, driver="evd", check_finite=False)
    kept = np.flatnonzero(values > _NEGLIGIBLE[features.dtype] * max(values[-1], 1))[::-1][:most]
    values, vectors = values[kept], vectors[:, kept]
    return values, features.T @ (vectors / np.sqrt(values)) if is_wide else vectors


class Normal(Saved, frozen=True):
    """The law of `mean + A·noise` for standard noise, where `A = I + axes·(spread − 1)·axesᵀ`.

    Only posteriors are saved, and their axes have single precision.
    """

    mean: Annotated[Floats, "n_weights n_codes"]
    axes: Annotated[Singles, "n_weights n_axes"]
    spread: Annotated[Floats, "n_axes"]

    def stretch(self, vectors: Array) -> Array:
        """`A·vectors`."""
        return vectors + self.axes @ ((self.spread - 1)[:, None] * (self.axes.T @ vectors))

    def unstretch(self, vectors: Array) -> Array:
        """The inverse of `stretch`, for orthonormal axes."""
        return Normal(self.mean, self.axes, 1 / self.spread).stretch(vectors)

    def log_volume(self) -> float:
        """ln |det A|. It is exact even if the axes are not quite orthonormal."""
        axes = self.axes.astype(np.float64)
        inner = np.eye(len(self.spread)) + (self.spread - 1)[:, None] * (axes.T @ axes)
        return float(np.linalg.slogdet(inner)[1])

    def _check(self, known: Known) -> None:
        require(known.n_axes <= known.n_weights, "axes", "outnumbers the weights")
