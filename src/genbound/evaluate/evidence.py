"""From scored cells to a theorem and its evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from genbound.certificate.measure import GRADED
from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.evaluate.cells import Cells
from genbound.evaluate.histogram import histogram
from genbound.evaluate.tally import GROUP, TRUTH
from genbound.tables.limits import MAX_CLASSES

LOWER_THEOREMS = {
    "holdout": "holdout-lower",
    "anytime": "anytime-lower",
    "histogram": "histogram-lower",
}


def evidence_for(cells: Cells, plan: Plan) -> tuple[str, dict[str, Any]]:
    """The theorem follows from the plan alone, never from which bound would be smaller."""
    if plan.group is not None:
        groups = cells.by(GROUP)
        return _graded(plan, groups.loss / groups.n, np.ones(len(groups)), exact=True)
    if plan.metric in GRADED:
        return _graded(plan, cells.loss / cells.n, cells.n, exact=not plan.is_numeric)
    if plan.baseline is not None:
        only_first, only_second = (int(cells.n[sign * cells.loss > 0].sum()) for sign in (1, -1))
        return "paired", {"only_first": only_first, "only_second": only_second, "n": cells.rows}
    if plan.metric == "balanced-error":
        classes = cells.by(TRUTH)
        return "balanced", {"errors": classes.loss.astype(int), "n": classes.n.astype(int)}
    counts = {"errors": int(cells.loss.sum()), "n": cells.rows}
    return "anytime" if plan.anytime else "holdout", counts


def _graded(plan: Plan, values: Any, counts: Any, *, exact: bool) -> tuple[str, dict[str, Any]]:
    levels, counts = histogram(values, counts, exact=exact)
    rest = {"counts": counts, "loss_cap": plan.cap}
    if plan.baseline is None:
        return "histogram", {"levels": levels * plan.cap, **rest}
    return "histogram-difference", {"differences": levels * plan.cap, **rest}


def parts(cells: Cells, key: str, what: str) -> Iterator[tuple[str, Cells]]:
    """The cells of each value of `key`. Given who belongs where, each part is an i.i.d. sample.

    That is why the parts may be those that the rows happen to show.
    """
    if GROUP in cells.keys:
        cells = _one_part_for_each_group(cells, key)
    if (found := len(np.unique(cells.keys[key].codes))) > MAX_CLASSES:
        raise InputError(
            f"there are {found:,} {what}, and the limit is {MAX_CLASSES:,}; merge them into fewer"
        )
    return cells.split(key)


def _one_part_for_each_group(cells: Cells, key: str) -> Cells:
    """Keep, of each group, the part in which one of its rows, drawn at random, lies.

    A group that counted in several parts would tie them together.
    """
    pairs, sizes = cells.by(GROUP, key), cells.by(GROUP)
    # NumPy has frozen RandomState's stream, so any later version replays the same draw.
    within = np.floor(np.random.RandomState(0).random_sample(len(sizes)) * sizes.n)
    drawn = np.searchsorted(np.cumsum(pairs.n), np.cumsum(sizes.n) - sizes.n + within, "right")
    part_of = np.zeros(len(cells.keys[GROUP].texts), np.intp)
    part_of[sizes.keys[GROUP].codes] = pairs.keys[key].codes[drawn]
    return cells.where(part_of[cells.keys[GROUP].codes] == cells.keys[key].codes)
