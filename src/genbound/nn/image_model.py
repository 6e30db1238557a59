"""A network for images, with the size that it works at and the names of its classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from msgspec import Meta
from torch import Tensor
from torch.nn import Module

from genbound.certificate.certificate import Certificate
from genbound.certificate.theorems import Evidence
from genbound.core.arrays import Array, Floats
from genbound.core.saved import State, damaged, value_field
from genbound.images import Images, Shape, from_arrays, read_images
from genbound.nn.convnet.model import ConvNet
from genbound.nn.head.model import HeadModel
from genbound.nn.predictor import Predictor, Weights, saved_as, unsupported
from genbound.nn.rows import Rows
from genbound.nn.running import DOUBT, best_device, error_evidence

LONGEST_SIDE = 64
LONGEST_SIDE_FOR_A_BACKBONE = 224

_Side = Annotated[int, Meta(ge=1, le=LONGEST_SIDE_FOR_A_BACKBONE)]
_LEARNERS: dict[str, type[Predictor]] = {kind.kind: kind for kind in (ConvNet, HeadModel)}


@contextmanager
def single_precision() -> Iterator[None]:
    """Whatever the caller has set: with other rounding it would be another predictor."""
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.autocast(best_device().type, enabled=False):
            yield
    finally:
        torch.set_default_dtype(before)


def image_rows(images: Images, shape: Shape, classes: list[Any]) -> Rows:
    """Labels are matched as text, so that the folder `7` and the number 7 are one class."""
    known = pd.Index([str(label) for label in classes])
    codes = known.get_indexer(np.asarray(images.labels).astype(str))
    return Rows(torch.tensor(images.pixels(shape)), torch.tensor(codes, dtype=torch.int64))


@dataclass
class ImageModel(Predictor):
    kind = "images"

    learner: Predictor
    shape: Shape
    classes: list[Any]
    held_out: bool

    def __post_init__(self) -> None:
        self.network = self.learner.network

    @property
    def theorem(self) -> str:
        return "holdout" if self.held_out else "gaussian-draw"

    def describe(self) -> str:
        colour = "grey" if self.shape.channels == 1 else "colour"
        size = f"{self.shape.width}×{self.shape.height}"
        return f"{self.learner.describe()}, for {colour} images scaled to {size}"

    @single_precision()
    def scores(self, X: Tensor) -> Tensor:
        return self.learner.scores(X)

    def labels(self, X: Any) -> Array:
        if isinstance(X, str | PathLike):
            X = read_images(Path(X), "test", labelled=False)
        images = X if isinstance(X, Images) else from_arrays(X)
        return self.named(self.scores(torch.tensor(images.pixels(self.shape))))

    def chances(self, images: Images) -> Floats:
        return self.scores(torch.tensor(images.pixels(self.shape))).double().softmax(1).numpy()

    def named(self, scores: Tensor) -> Array:
        # With one known class there is still a second score, which names nothing.
        return np.array(self.classes)[scores.argmax(1).clamp(max=len(self.classes) - 1).numpy()]

    @single_precision()
    def evidence(self, certifying: Rows, doubt: float = DOUBT) -> Evidence:
        if self.held_out:
            return error_evidence(self.scores(certifying.X), certifying.y, doubt)
        return self.learner.evidence(certifying, doubt)

    def replay(self, certificate: Certificate, rows: Rows) -> list[str]:
        """The counts are shown too, so a true bound does not excuse false ones."""
        if certificate.theorem != self.theorem:
            return [f"the theorem {certificate.theorem!r} does not cover this model"]
        given = certificate.evidence
        found = self.evidence(rows.split(certificate.rows)[1], doubt=0.0)
        if found["n"] != given["n"] or found["errors"] > given["errors"]:
            return [
                f"the model errs on {found['errors']:,} of {found['n']:,} images, "
                f"not on {given['errors']:,} of {given['n']:,}"
            ]
        return unsupported(certificate, found)

    def weights(self) -> Weights:
        return self.learner.weights()

    def to_state(self) -> State:
        learner = {"kind": self.learner.kind, "model": self.learner.to_state()}
        images = {"shape": list(self.shape), "classes": self.classes}
        return {"learner": learner, **images, "held_out": self.held_out}

    @classmethod
    @single_precision()
    def from_saved(cls, weights: Weights, state: State, module: Module | None) -> Self:
        shape = saved_as(tuple[Literal[1, 3], _Side, _Side], state, "shape")
        classes = saved_as(list[bool | int | str], state, "classes")
        if not 0 < len(classes) == len(set(map(str, classes))):
            raise damaged("classes", "is no list of distinct labels")
        learner = value_field(state, "learner", dict)
        if (kind := _LEARNERS.get(value_field(learner, "kind", str))) is None:
            raise damaged("kind", "names no learner for images")
        restored = kind.from_saved(weights, value_field(learner, "model", dict), None)
        return cls(restored, Shape(*shape), classes, value_field(state, "held_out", bool))
