"""What the named learners share: each trains a model, which then answers for it and is saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.core.saved import State


class Estimator(BaseEstimator):
    """Takes an encoded matrix."""

    _model_type: ClassVar[Any]

    def predict(self, X: Floats) -> Array:
        return self.model_.predict(X)

    def describe(self) -> str:
        return self.model_.describe()

    def to_state(self) -> State:
        return self.model_.to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls()._adopt(cls._model_type.from_state(state))

    def _adopt(self, model: Any) -> Self:
        self.model_, self.n_features_in_ = model, model.n_features
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class Learner(ClassifierMixin, Estimator):
    """Its targets are class positions."""

    random_state: int | None = None

    def _adopt(self, model: Any) -> Self:
        self.classes_ = np.arange(model.n_classes)
        return super()._adopt(model)


def chosen(name: str, value: str, options: Mapping[str, Any]) -> Any:
    """What `options` holds for the value of a setting."""
    if value not in options:
        raise InputError(f"the {name} is {value!r}; choose from {', '.join(options)}")
    return options[value]
