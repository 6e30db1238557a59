"""A bound and an alarm to watch in Python while labels arrive."""

import warnings
from typing import Any, Self

import numpy as np

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Verdict, verdict_of
from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.evaluate.alarms import Alarm, Watched
from genbound.evaluate.answers import as_column, as_truth, check_alignment
from genbound.evaluate.outside import Candidate, Source, certificate_for
from genbound.evaluate.roles import answer_role
from genbound.evaluate.tally import Tally
from genbound.procedures.outside.watching import limits_of, watching
from genbound.tables.batch import TRUTH, Batch, concatenate

_ROWS_TO_MAKE_SENSE = 1000


class AnytimeBound:
    """Add labelled batches, look after each, and stop when `verdict` is no longer "not shown".

    The chance that any of the upper bounds is false, however many you see, is at most `delta`. So
    is the chance of a false verdict. The model must stay the same throughout. With the first
    "proved" or "refuted", the certificate's warnings are raised as Python's.

    The verdict is on all rows so far. To learn quickly that the risk has risen, ask for `alarm`.
    `max_error` is the target. The other arguments are those of `certify`.

    Examples:
        >>> watch, said = genbound.AnytimeBound(max_error=0.2), (X[:, 0] > 0.1).astype(int)
        >>> watch.update(said[:10], y[:10]).verdict, watch.update(said[10:], y[10:]).verdict
        ('not shown', 'proved')
    """

    def __init__(
        self,
        max_error: float | None = None,
        *,
        delta: float = 0.05,
        metric: str | None = None,
        positive: Any = None,
        tolerance: float | None = None,
        tried: int = 1,
        exact_labels: bool = False,
        declare: Any = (),
    ) -> None:
        self._plan = Plan(
            delta=delta,
            metric=metric,
            positive=positive,
            tolerance=tolerance,
            tried=tried,
            max_error=max_error,
            anytime=True,
            exact_labels=exact_labels,
            declared=declare,
        )
        if self._plan.reads_probabilities:
            raise InputError(
                "for top-k or scores, call certify(..., anytime=True) on all the rows so far"
            )
        self._tally = Tally(self._plan, 1)
        self._certificate: Certificate | None = None
        self._has_warned = False
        self._batches: list[Batch] = []

    def update(self, predictions: Any, y: Any) -> Self:
        """Count one more batch of `predictions` and true values `y`, with no row given before."""
        truth = as_truth(y, numbers=(numbers := self._plan.measure.is_numeric))
        answers = as_column(predictions, "predictions", len(truth), numbers=numbers)
        check_alignment({"y": y, "predictions": predictions})
        seen = self._tally.rows_read
        batch = Batch({TRUTH: truth, answer_role(0): answers}, range(seen, seen + len(truth)))
        self._tally.add(batch)
        self._batches.append(batch)
        self._certificate = None
        return self

    @property
    def certificate(self) -> Certificate:
        """For all the rows so far. Raises `InputError` while they are too few to make sense of."""
        if self._certificate is None:
            source = Source(candidates=[Candidate("the given predictions")])
            self._certificate = certificate_for(self._tally, source)
        return self._certificate

    @property
    def alarm(self) -> Alarm | None:
        """As `genbound monitor` raises it: the rows `since` which the risk is above `max_error`.

        While it never is, the chance of ever getting one is at most `delta`.
        """
        plan, limits = watching(self._plan, limits_of(self._plan))
        if not self._tally.rows_read:
            return None
        [rows] = self._batches = [concatenate(self._batches)]
        return next(iter(Watched(plan, rows, np.ones(len(rows), bool)).alarms(limits)), None)

    @property
    def verdict(self) -> Verdict:
        if self._plan.max_error is None:
            raise InputError("a verdict needs a target; give max_error")
        try:
            certificate = self.certificate
        except InputError:
            # The first few rows may lack the positive class, or share no label by bad luck.
            if self._tally.rows_read < _ROWS_TO_MAKE_SENSE:
                return "not shown"
            raise
        claim, _, lower = certificate.bounds_on(self._plan.goals[0])
        verdict = verdict_of(claim, lower, self._plan.max_error)
        if verdict != "not shown" and not self._has_warned:
            self._has_warned = True
            for warning in certificate.warnings:
                warnings.warn(warning, stacklevel=2)
        return verdict
