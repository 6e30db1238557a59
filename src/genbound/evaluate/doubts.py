"""What the scored groups and periods themselves say against the headline."""

import numpy as np

from genbound.certificate.plan import Plan
from genbound.evaluate.cells import Cells
from genbound.tables.batch import GROUP, TRUTH

LATEST = (
    "The loss rises no further. In the latest quarter of the periods it was above a bound on all "
    "of them, so the bound rests on that quarter alone, and no class or slice gets one."
)
_PARTS_OF_A_TREND = 4


def trend(cells: Cells, plan: Plan) -> tuple[float, ...]:
    if plan.sampling.unit != "period":
        return ()
    return tuple(float(np.mean(p.loss / p.n)) * plan.measure.cap for p in _quarters(cells, plan))


def latest_if_worse(cells: Cells, plan: Plan, bound: float) -> int | None:
    """The first period of the last quarter, if its loss is a standard error above `bound`."""
    if plan.sampling.unit != "period":
        return None
    latest = _quarters(cells, plan)[-1]
    losses = latest.loss / latest.n * plan.measure.cap
    is_worse = losses.mean() - losses.std() / np.sqrt(len(losses)) > bound
    return int(latest.keys[GROUP].codes[0]) if is_worse else None


def _weighed(cells: Cells, plan: Plan) -> Cells:
    """So that the mean loss of the rows is the measure."""
    if not plan.measure.averages_classes:
        return cells
    sizes = np.bincount(classes := cells.keys[TRUTH].codes, cells.n)[classes]
    return Cells(cells.keys, cells.n / sizes, cells.loss / sizes)


def _quarters(cells: Cells, plan: Plan) -> list[Cells]:
    periods = _weighed(cells, plan).by(GROUP)
    parts = np.array_split(np.arange(len(periods)), min(_PARTS_OF_A_TREND, len(periods)))
    return [periods.where(part) for part in parts]


def large_group_warnings(cells: Cells, plan: Plan, bound: float) -> list[str]:
    """Groups and periods weigh the same, so large ones that do badly hardly show in the bound.

    Where nobody asked for them, a gate must not pass for that reason.
    """
    sampling, cells, target = plan.sampling, _weighed(cells, plan), plan.max_error
    by_row = cells.loss.sum() / cells.n.sum() * plan.measure.cap
    if not sampling.columns or by_row <= bound:
        return []
    shown = plan.quantity().shown(by_row)
    found = f"large {sampling.unit}s do worse: over all rows the loss is {shown}"
    if sampling.basis == "found" and target is not None and bound <= target < by_row:
        remedy = "to weigh them alike, name them with --group or --time"
        raise sampling.refusal(f"{found}, above --max-error", remedy)
    return [f"{found}, while the bound weighs them alike, and rows without a value as one"]
