"""Ways to take one safeguard out of the product for the length of a trial."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial, wraps
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.coverage.simulation import Fault
from genbound import bounds
from genbound.certificate.theorems import THEOREMS
from genbound.certificate.what_if import with_more_rows


def replaced(target: str, value: Any) -> Fault:
    return partial(patch, f"genbound.{target}", value)


def around(target: str, instead: Callable[..., Any]) -> Fault:
    """`instead` is called with the product's function, and then with that function's arguments."""

    def fault() -> Any:
        sound = resolve_name(f"genbound.{target}")
        return replaced(target, wraps(sound)(lambda *args, **kw: instead(sound, *args, **kw)))()

    return fault


def both(*faults: Fault) -> Fault:
    @contextmanager
    def fault() -> Iterator[None]:
        with ExitStack() as stack:
            for one in faults:
                stack.enter_context(one())
            yield

    return fault


def inflated(theorem: str, factor: float) -> Fault:
    """The theorem counts each draw so many times."""

    def fault() -> Any:
        from genbound.certificate import theorems  # a worker must patch its own table, and no copy

        sound = theorems.THEOREMS[theorem]

        def formula(delta: float, **evidence: Any) -> Any:
            return sound.formula(**with_more_rows(evidence, factor), delta=delta)

        return patch.dict(theorems.THEOREMS, {theorem: replace(sound, formula=formula)})

    return fault


def uncharged(theorem: str, **free: Any) -> Fault:
    """The theorem takes these values, whatever was measured. So does a learner that searches it."""
    # A closure would reach a worker with its own copy of THEOREMS, and patch only that.
    return partial(_uncharged, theorem, free)


@contextmanager
def _uncharged(theorem: str, free: dict[str, Any]) -> Iterator[None]:
    sound = THEOREMS[theorem].formula

    @wraps(sound)
    def formula(*args: Any, **given: Any) -> Any:
        return sound(*args, **given | free)

    with ExitStack() as stack:
        broken = replace(THEOREMS[theorem], formula=formula)
        stack.enter_context(patch.dict(THEOREMS, {theorem: broken}))
        if getattr(bounds, sound.__name__, None) is sound:
            stack.enter_context(patch.object(bounds, sound.__name__, formula))
        yield


def _overlapping(split: Callable[..., Any], self: Any) -> tuple[np.ndarray, np.ndarray]:
    training, held = split(self)
    return np.concatenate([held, training])[: len(training)], held


def _unweighted(of: Callable[..., Any], *arguments: Any) -> Any:
    found = of(*arguments)
    return replace(found, shares=found.draws / found.draws.sum())


unweighted_strata = around("evaluate.findings.Strata.of", _unweighted)
whole_delta = replaced("core.budget.Budget.delta_for", lambda self, name: self.delta)
trained_on_held_rows = around("procedures.labelled.Drawn.split", _overlapping)
overlapping_split = around("core.provenance.Provenance.split", _overlapping)
fixed_by_certifying_rows = around(
    "learners.table_model.TableModel.bound_rows",
    lambda encode, self, fixing, certifying: encode(self, certifying, certifying),
)
groups_alike = around(
    "evaluate.evidence.Counting._ratio",
    lambda ratio, self, rates, shares: ratio(self, rates, np.ones_like(shares)),
)
answered_classes_only = around(
    "evaluate.findings._counting", lambda counting, *args: replace(counting(*args), n_classes=0)
)
