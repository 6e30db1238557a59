"""What the scored groups and periods themselves say against the headline."""

import numpy as np

from genbound.certificate.plan import Plan
from genbound.evaluate.cells import Cells
from genbound.tables.batch import GROUP

LATEST = (
    "The loss rises no further. In the latest quarter of the periods it was above a bound on all "
    "of them, so this bound is from that quarter alone."
)
_PARTS_OF_A_TREND = 4


def trend(cells: Cells, plan: Plan) -> tuple[float, ...]:
    if plan.sampling.unit != "period":
        return ()
    return tuple(float(np.mean(p.loss / p.n)) * plan.measure.cap for p in _quarters(cells))


def latest_if_worse(cells: Cells, plan: Plan, bound: float) -> int | None:
    """The first period of the last quarter, if its loss is a standard error above `bound`."""
    if plan.sampling.unit != "period":
        return None
    latest = _quarters(cells)[-1]
    losses = latest.loss / latest.n * plan.measure.cap
    is_worse = losses.mean() - losses.std() / np.sqrt(len(losses)) > bound
    return int(latest.keys[GROUP].codes[0]) if is_worse else None


def _quarters(cells: Cells) -> list[Cells]:
    periods = cells.by(GROUP)
    parts = np.array_split(np.arange(len(periods)), min(_PARTS_OF_A_TREND, len(periods)))
    return [periods.where(part) for part in parts]


def large_group_warnings(cells: Cells, plan: Plan, bound: float) -> list[str]:
    """Groups weigh the same, so large ones that do badly hardly show in the bound.

    Where nobody asked for groups, a gate must not pass for that reason.
    """
    sampling, by_row = plan.sampling, cells.loss.sum() / cells.rows * plan.measure.cap
    if sampling.unit != "group" or by_row <= bound:
        return []
    found = f"large groups do worse: over all rows the loss is {plan.quantity().shown(by_row)}"
    if (
        sampling.basis == "found"
        and plan.max_error is not None
        and bound <= plan.max_error < by_row
    ):
        raise sampling.refusal(f"{found}, above --max-error", "to weigh groups alike, give --group")
    return [f"{found}, while the bound weighs every group alike, and rows without one as one group"]
