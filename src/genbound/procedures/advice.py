"""Whether a hold-out would have proved more than a bound on the training rows did."""

from typing import Any

import numpy as np

from genbound import bounds
from genbound.core.progress import listening, report_progress
from genbound.core.provenance import holdout_rows
from genbound.learners.table_model import TableModel
from genbound.procedures.labelled import Drawn

_MOST_ROWS = 20_000  # of each part; fewer than a real run has, which understates the hold-out


def holdout_advice(quick_learner: Any, drawn: Drawn, achieved: float) -> list[str]:
    """A warning, if a trial run says so. Its figure is rough on purpose: δ has not paid for it."""
    report_progress("Comparing with a hold-out", 0, 1)
    sample = drawn.independent_rows()
    rows = holdout_rows(len(sample), drawn.seed)
    train, held = (sample.take(part[:_MOST_ROWS]) for part in rows.split())
    with listening(None):
        model = TableModel.fit(quick_learner, train)
    rate = np.mean(model.predict(held.features) != held.labels)
    estimate = bounds.holdout(round(rate * rows.certifying), rows.certifying, drawn.plan.delta)
    if estimate >= achieved:
        return []
    return [
        f"a hold-out would probably have proved more: roughly {float(f'{100 * estimate:.2g}'):g}% "
        "(an estimate, not a certificate); if you fit both ways and keep the better bound, "
        "its δ is the sum of the two, so give each run half of --delta"
    ]
