"""Images from an array, however its axes are ordered and its values scaled."""

from typing import Any

import numpy as np

from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.images.collection import Images, Pixels, Shape, check_bytes

_CHANNELS = (1, 3, 4)
_ROWS_AT_ONCE = 1024


def from_arrays(X: Any, y: Any = None) -> Images:
    try:
        X = np.asarray(X)
    except ValueError:
        raise InputError(
            "the images in X differ in size; save them as files, in a folder for each class"
        ) from None
    check_bytes(X.size)
    pictures = _channels_first(X)
    if not pictures.size:
        raise InputError(f"X has the shape {X.shape}, so it holds no image")
    pictures = _as_bytes(pictures)
    shapes = [Shape(*pictures.shape[1:])] * len(pictures)
    return Images(pictures, shapes, None if y is None else _labels(y, len(pictures)))


def _channels_first(X: Array) -> Array:
    if X.ndim == 3 and X.shape[-1] in _CHANNELS:
        raise InputError(
            f"X has the shape {X.shape}, which is that of one image; put an axis for the images "
            "in front, as in X[None]"
        )
    if X.ndim == 3:
        return X[:, None]
    first, last = (X.ndim == 4 and X.shape[axis] in _CHANNELS for axis in (1, -1))
    if first == last:
        raise InputError(
            f"X has the shape {X.shape}; give it the axes (images, height, width), "
            "with one more for 1, 3 or 4 channels either second or last"
        )
    return (X if first else X.transpose(0, 3, 1, 2))[:, :3]


def _as_bytes(X: Array) -> Pixels:
    """Each image's scale is told from that image alone, so that no row shapes another."""
    if X.dtype.kind not in "buif":
        raise InputError(f"X holds values of the type {X.dtype}, but pixels are numbers")
    if X.dtype == np.uint8:
        return np.ascontiguousarray(X)
    if not 0 <= X.min() <= X.max() <= 255:
        raise InputError(
            f"the pixels run from {X.min():g} to {X.max():g}; give them from 0 to 255 or from "
            "0 to 1, without standardising them"
        )
    pixels = np.empty(X.shape, np.uint8)
    for start in range(0, len(X), _ROWS_AT_ONCE):
        some = X[start : start + _ROWS_AT_ONCE].astype(np.float32)
        to_one = some.max(axis=(1, 2, 3), keepdims=True) <= 1
        pixels[start : start + len(some)] = np.rint(np.where(to_one, 255 * some, some))
    return pixels


def _labels(y: Any, count: int) -> Array:
    labels = np.asarray(y)
    is_wide = labels.ndim == 2 and labels.shape[1] > 1 and labels.dtype.kind in "buif"
    if is_wide and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():  # one-hot
        labels = labels.argmax(axis=1)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"y has the shape {labels.shape}; give one label for each of {count:,} images"
        )
    labels = labels.ravel()
    if labels.dtype.kind == "O":
        if not any(all(isinstance(label, kind) for label in labels) for kind in (str, int)):
            raise InputError("y holds gaps or mixed types; give every image a number or a name")
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "S":  # escapes keep labels apart that are no UTF-8
        return np.char.decode(labels, "utf-8", "backslashreplace")
    if labels.dtype.kind in "bU":
        return labels
    if labels.dtype.kind not in "uif" or not np.isfinite(labels).all() or (labels % 1).any():
        raise InputError("y holds gaps or fractions; give every image a whole number or a name")
    if not -(2**63) <= int(labels.min()) <= int(labels.max()) < 2**63:
        raise InputError("y holds numbers too large for 64 bits; give the labels as text")
    return labels.astype(np.int64)
