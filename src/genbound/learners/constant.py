"""The model for training rows that happen to be all of one class."""

from dataclasses import dataclass

import numpy as np

from genbound.core.arrays import Floats, Labels
from genbound.core.saved import Saved


@dataclass(frozen=True)
class OneClass(Saved):
    n_features: int
    classes_ = np.arange(1)

    @property
    def n_features_in_(self) -> int:
        return self.n_features

    def predict(self, X: Floats) -> Labels:
        return np.zeros(len(X), np.intp)

    def predict_proba(self, X: Floats) -> Floats:
        return np.ones((len(X), 1))

    def describe(self) -> str:
        return "a constant guess, since the training rows held one class"
