"""Classes that are known through a search: the user's own, a network's or a learner's.

PyTorch is imported only when a network is measured.
"""

import copy
import math
import zlib
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from genbound import bounds
from genbound.complexity._base import HypothesisClass, Member, Restriction, Signs
from genbound.complexity._counted import counted_restriction
from genbound.complexity._inputs import as_vector, count_rows
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError, check_count, check_positive, refusing
from genbound.core.frames import is_module
from genbound.core.sample import rows_at
from genbound.core.seeding import seeded

_ROUNDING = 1e-9
_UNFIT = "the network cannot be trained on these rows", "give it the inputs that it takes"


class Custom(HypothesisClass):
    """Subclass this, write `best_fit`, and set the attributes that you can vouch for.

    With none of them set, the class gives diagnostics only. Each one that is set allows bounds, and
    is listed among their assumptions.

    Attributes:
        exact: `best_fit` always finds a best member. Allows the Rademacher and discrepancy bounds.
        vc_dimension: a bound on the VC dimension of a class of classifiers. Allows the VC bounds.
        size: a bound on the number of such classifiers. Allows the bound for a finite class.
        binary: set it to False if the members give real scores, and see `envelope`.

    Examples:
        >>> class Constants(cx.Custom):
        ...     def best_fit(self, X, signs):
        ...         return lambda rows: np.full(len(rows), signs.sum() > 0)
        >>> found = cx.rademacher(Constants(), X)
    """

    exact = False
    vc_dimension: int | None = None
    size: int | None = None

    @abstractmethod
    def best_fit(self, X: Any, signs: Array) -> Callable[[Any], Any]:
        """The member f with the largest `mean(signs * f(X))`, where each sign is −1 or 1.

        A member is a function that gives each row −1 or 1 (0 or 1 will do), or a real score.
        """

    def envelope(self, X: Any) -> Any:
        """For real scores, a bound on every member's size: one number, or one for each row."""
        return 1.0

    def member(self, predictor: Callable[[Any], Any]) -> Member:
        """A function of rows, as `best_fit` returns, that you vouch lies in the class."""
        if not callable(predictor):
            raise InputError(
                f"a member of {self} must be a function of rows, such as a model's predict, "
                f"not a {type(predictor).__name__}"
            )
        return Member(self, "a predictor", partial(self._answers, copy.deepcopy(predictor)))

    def __repr__(self) -> str:
        return type(self).__name__

    def _is_searched(self) -> bool:
        return not self.exact and self._log_growth(None, 1) is None

    def _vouched(self) -> tuple[str, ...]:
        promises = (
            (self.exact, "is searched exactly by its best_fit"),
            (self.vc_dimension is not None, f"has a VC dimension of at most {self.vc_dimension}"),
            (self.size is not None, f"has at most {self.size} members"),
            (not self.binary, "keeps within its envelope"),
        )
        return tuple(f"As you declared, the class {self} {what}." for so, what in promises if so)

    def _size(self) -> int | None:
        return check_count("size", self.size) if self.binary and self.size is not None else None

    def _log_growth(self, X: Any, m: int, n_labels: int = 2) -> float | None:
        known = [math.log(size)] if (size := self._size()) else []
        if self.binary and self.vc_dimension is not None:
            dimension = check_count("vc_dimension", self.vc_dimension)
            known.append(float(bounds.log_growth_sauer(m, dimension)))
        return min(known, default=None)

    def _fit_signs(self, X: Any, signs: Signs) -> Member:
        # On a copy, so that a later search cannot change a member that refers to `self`.
        return self.member(copy.deepcopy(self).best_fit(X, signs.astype(np.int64)))

    def _on(self, X: Any) -> Restriction:
        if self.exact or self._is_searched():
            return self._by_search(X)
        return counted_restriction(self, X, count_rows(X))

    def _by_search(self, X: Any) -> Restriction:
        return Restriction(partial(self._suprema, X), self._reach(X))

    def _reach(self, X: Any) -> Floats:
        reach = as_vector("the envelope", np.ravel(1.0 if self.binary else self.envelope(X)))
        if len(reach) not in (1, n_rows := count_rows(X)) or (reach < 0).any():
            raise InputError(f"the envelope of {self} must be one number from 0, or one a row")
        return reach * np.ones(n_rows)

    def _answers(self, predictor: Callable[[Any], Any], X: Any) -> Floats:
        values = as_vector(f"the answers of a member of {self}", np.ravel(predictor(X)))
        if len(values) != count_rows(X):
            raise InputError(f"a member of {self} must give one answer for each row")
        if not self.binary:
            if (np.abs(values) > self._reach(X) * (1 + _ROUNDING)).any():
                raise InputError(f"a score lies outside the envelope of {self}; widen `envelope`")
            return values
        if not np.isin(values, (-1, 0, 1)).all():
            raise InputError(
                f"a member of {self} answers with something other than 0, 1 or −1; "
                "for real scores, set binary = False"
            )
        return np.where(values > 0, 1.0, -1.0)

    def _suprema(self, X: Any, signs: Signs) -> Floats:
        n_rows, kept = len(signs), np.flatnonzero(signs[:, 0])  # a row left out has the sign 0
        X, signs = X if len(kept) == n_rows else rows_at(X, kept), signs[kept]
        values = np.stack([self._fit_signs(X, draw).decision_function(X) for draw in signs.T])
        fits = values @ signs / n_rows
        # Each member that was found is also a candidate for the other draws.
        if self.exact and (fits > fits.diagonal() + _ROUNDING * np.abs(values).max()).any():
            raise InputError(
                f"{self} is not exact: best_fit missed a better member, which it returned for "
                "other signs; mend the search, or set exact = False"
            )
        return fits.diagonal()


@dataclass(frozen=True, eq=False, repr=False)
class Network(Custom):
    """A module under every value of its trainable parameters. It gives diagnostics only.

    Each fit trains a copy in evaluation mode, from the module's present weights, with Adam. It ends
    once every row is right. The answer is the sign of the one output, or the larger of the first
    two.

    Args:
        module: a `torch.nn.Module` that takes one tensor.
        epochs: the most passes over the rows, at `learning_rate` in batches of `batch_size`.

    Examples:
        >>> found = cx.rademacher(cx.Network(network, epochs=5), X, draws=2)
    """

    module: Any
    _: KW_ONLY
    epochs: int = 200
    learning_rate: float = 0.01
    batch_size: int = 128

    def __post_init__(self) -> None:
        if not is_module(self.module) or not any(p.requires_grad for p in self.module.parameters()):
            raise InputError("module must be a torch.nn.Module with parameters to train")
        check_count("epochs", self.epochs)
        check_count("batch_size", self.batch_size)
        check_positive("learning_rate", self.learning_rate)

    def __repr__(self) -> str:
        return f"Network({type(self.module).__name__})"

    def best_fit(self, X: Any, signs: Array) -> Callable[[Any], Any]:
        import torch

        network, order = copy.deepcopy(self.module).eval(), torch.Generator().manual_seed(0)
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate)
        with refusing(*_UNFIT, RuntimeError, TypeError, ValueError, IndexError):
            inputs = _tensor(network, X)
            wanted, best = torch.tensor(signs, device=inputs.device), (-1.0, network)
            for _ in range(self.epochs):
                for rows in torch.randperm(len(signs), generator=order).split(self.batch_size):
                    optimiser.zero_grad()
                    with torch.enable_grad():
                        margins = wanted[rows] * _lead(network, inputs[rows])
                        torch.nn.functional.softplus(-margins).mean().backward()
                    optimiser.step()
                if (right := np.mean(self._predict(network, inputs) == (signs > 0))) > best[0]:
                    best = right, copy.deepcopy(network)
                if right == 1:
                    break
        return partial(self._predict, best[1])

    def _predict(self, network: Any, X: Any) -> Array:
        import torch

        with torch.no_grad():
            batches = _tensor(network, X).split(self.batch_size)
            return (torch.cat([_lead(network, rows.clone()) for rows in batches]) > 0).cpu().numpy()


@dataclass(frozen=True, eq=False, repr=False)
class _Learnt(Custom):
    """Whatever a scikit-learn classifier can learn."""

    learner: Any

    def best_fit(self, X: Any, signs: Array) -> Callable[[Any], Any]:
        codes = (signs > 0).astype(np.intp)
        # Many learners refuse a single label. Each is credited with the two constants.
        if codes.min() == codes.max():
            return lambda _: codes
        return seeded(clone(self.learner), zlib.crc32(codes.tobytes())).fit(X, codes).predict

    def _fit_signs(self, X: Any, signs: Signs) -> Member:
        # Each fit is a fresh one, so it stays fixed without being copied.
        return Member(self, "a predictor", partial(self._answers, self.best_fit(X, signs)))


def as_class(given: Any) -> HypothesisClass:
    if isinstance(given, HypothesisClass):
        return given
    if is_module(given):
        return Network(given)
    if hasattr(given, "__sklearn_tags__") and not isinstance(given, type) and is_classifier(given):
        return _Learnt(given)
    raise InputError(
        f"a {type(given).__name__} cannot be measured; pass a class such as Stumps(), "
        "a scikit-learn classifier or a PyTorch module"
    )


def _tensor(network: Any, X: Any) -> Any:
    import torch

    inputs = X if torch.is_tensor(X) else torch.tensor(np.array(X))
    like = next(network.parameters())
    looks_up = any("Embedding" in type(part).__name__ for part in network.modules())
    is_codes = looks_up and not inputs.is_floating_point()
    return inputs.detach().to(like.device, inputs.dtype if is_codes else like.dtype)


def _lead(network: Any, rows: Any) -> Any:
    output = network(rows)
    scores = getattr(output, "logits", output).reshape(len(rows), -1)
    if scores.shape[1] > 1:
        return scores[:, 1] - scores[:, 0]
    ends_in_sigmoid = type([*network.modules()][-1]).__name__ == "Sigmoid"
    return scores[:, 0].logit(1e-7) if ends_in_sigmoid else scores[:, 0]
