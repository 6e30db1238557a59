"""What every class of predictors provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from genbound.complexity._inputs import as_signs, check_two_labels
from genbound.core.arrays import Array, Floats, Labels
from genbound.core.errors import InputError

Signs: TypeAlias = NDArray[np.int8]
"""±1, with a row for each row of the data and a column for each draw, if several."""


@dataclass(frozen=True)
class Restriction:
    """A class on given rows."""

    suprema: Callable[[Signs], Floats]
    """For each draw σ, `sup_f mean σ·f` if the class is exact. Otherwise a stand-in whose
    expectation over independent signs is at least that of the supremum."""
    envelope: Floats
    """For each row, a bound on `|f|` there. Flipping its sign moves `suprema` by at most twice
    this over n."""
    ceiling: float = np.inf
    """A bound on the Rademacher complexity that needs no draw."""

    @property
    def n_rows(self) -> int:
        return len(self.envelope)


class HypothesisClass(ABC):
    """A set of functions, which must be settled without looking at the rows it is measured on.

    To define your own, subclass `Custom`.
    """

    exact = True
    """Whether the best fit to each sign vector is found. If not, only its mean is bounded."""
    binary = True
    """Whether every member answers ±1 on every possible row, and not a real score."""
    _symmetric = False
    """Whether −f is known to be a member whenever f is."""
    _made_from: tuple["HypothesisClass", ...] = ()

    @abstractmethod
    def _on(self, X: Any) -> Restriction: ...

    def _family(self) -> list["HypothesisClass"]:
        """Every class that it is made from, and itself."""
        return [*(found for part in self._made_from for found in part._family()), self]

    def _is_searched(self) -> bool:
        """Whether all that is known of it comes from a search that can miss the best fit."""
        return any(part._is_searched() for part in self._made_from)

    def _vouched(self) -> tuple[str, ...]:
        """What the user promised about it and code cannot check."""
        return sum((part._vouched() for part in self._made_from), ())

    def _size(self) -> int | None:
        """A bound on the number of members, if they are finitely many."""
        return None

    def _log_growth(self, X: Any, m: int, n_labels: int = 2) -> float | None:
        """A bound on ln Π(m) that reads nothing but the number of features, if one is known."""
        return None

    def _own_labels(self) -> Array | None:
        """The labels that the members were built to answer with, if any."""
        return agreed_labels(self._made_from)

    def _values(self, X: Any) -> Array:
        """Every member's values on the rows, one member (or one of equal members) a row."""
        raise InputError(f"the members of {self} cannot be listed; use Finite or Stumps")

    def _fit(self, X: Any, codes: Labels, n_labels: int) -> "Member":
        """A member with few errors. The bounds hold for all members, so any search will do."""
        check_two_labels(self, n_labels)
        return self._fit_signs(X, as_signs(codes))

    def _fit_signs(self, X: Any, signs: Signs) -> "Member":
        raise InputError(
            f"{self} has no learner; build a predictor with its `member` and pass that to `certify`"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    """A predictor known to lie in `hypotheses`. Get one from a class's `member` method.

    Examples:
        >>> scores = cx.Linear().member([1, 0]).decision_function(X)
    """

    hypotheses: HypothesisClass
    description: str
    _function: Callable[[Any], Array]
    labels: Array | None = None
    """What it answers with. Of two labels, a positive score picks the second."""

    @property
    def _is_multiclass(self) -> bool:
        """If so, `_function` gives the positions of labels instead of scores."""
        return self.labels is not None and len(self.labels) > 2

    def decision_function(self, X: Any) -> Floats:
        if self._is_multiclass:
            raise InputError("a predictor of more than two labels has no score; use predict")
        return np.asarray(self._function(X), dtype=np.float64)

    def _codes(self, X: Any) -> Labels:
        values = self._function(X)
        return (values if self._is_multiclass else values > 0).astype(np.intp)

    def predict(self, X: Any) -> Array:
        """Labels, or ±1 if it has none. A score of 0 gives the first."""
        return (np.array([-1, 1]) if self.labels is None else self.labels)[self._codes(X)]

    def __repr__(self) -> str:
        return f"<Member: {self.description}>"


def check_class(hypotheses: object) -> HypothesisClass:
    if not isinstance(hypotheses, HypothesisClass):
        raise InputError(
            f"a {type(hypotheses).__name__} is no hypothesis class; "
            "use one from genbound.complexity, such as Stumps(), or subclass Custom"
        )
    return hypotheses


def check_member(member: object, *classes: HypothesisClass) -> Member:
    if not isinstance(member, Member) or (classes and member.hypotheses not in classes):
        owners = " or ".join(map(str, classes)) or "a hypothesis class"
        raise InputError(f"the predictor must come from the `member` method of {owners}")
    return member


def agreed_labels(classes: Sequence[HypothesisClass], *others: Any) -> Any:
    """The one list of labels that the classes and the `others` name, if any of them does."""
    lists = [*(hypotheses._own_labels() for hypotheses in classes), *others]
    named = [labels for labels in lists if labels is not None]
    for one, other in pairwise(np.asarray(labels).tolist() for labels in named):
        if one != other:
            raise InputError(f"there are different labels, {one} and {other}; make them agree")
    return named[-1] if named else None
