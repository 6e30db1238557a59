"""What the scored rows themselves say against the headline."""

import numpy as np

from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim
from genbound.certificate.declarations import LABELLED_ONLY
from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.core.rounding import percent
from genbound.evaluate.cells import Cells
from genbound.evaluate.evidence import Counted
from genbound.evaluate.scoring import concerned
from genbound.tables.batch import GROUP, TRUTH
from genbound.tables.wording import counted

LATEST = (
    "The loss rises no further. In the latest quarter of the periods it was above a bound on all "
    "of them, so the bound rests on that quarter alone, and no class or slice gets one."
)
_PARTS_OF_A_TREND = 4


def trend(cells: Cells, plan: Plan) -> tuple[float, ...]:
    if plan.sampling.unit != "period":
        return ()
    return tuple(float(p.loss.sum() / p.n.sum()) * plan.measure.cap for p in _quarters(cells, plan))


def latest_if_worse(cells: Cells, plan: Plan, bound: float) -> int | None:
    """The first period of the last quarter, if its loss is a standard error above `bound`."""
    if plan.sampling.unit != "period":
        return None
    latest = _quarters(cells, plan)[-1]
    rate = latest.loss.sum() / latest.n.sum()
    error = np.linalg.norm(latest.loss - rate * latest.n) / latest.n.sum()
    is_worse = (rate - error) * plan.measure.cap > bound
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


def vanished_classes(headline: Counted) -> list[str]:
    if not (unseen := headline.evidence.get("unseen")):
        return []
    return [f"{percent(unseen)} of the classes have no row that counts, so they count as all wrong"]


def share_answered(answered: Cells, whole: Cells) -> float:
    """Of the rows that the measure would concern without a threshold."""
    return concerned(answered).rows / concerned(whole).rows


def check_threshold(answered: Cells, whole: Cells, n_classes: int, plan: Plan) -> None:
    """The likeliest class has at least its even share, so a lower threshold was meant otherwise."""
    is_idle = answered.rows == whole.rows and not plan.counts_as_version_1
    if is_idle and plan.threshold is not None and plan.threshold * n_classes <= 1 and n_classes:
        raise InputError(
            f"--threshold {plan.threshold:g} can never abstain, as it is a least confidence and "
            "no cut-off between classes; raise it, or leave it out"
        )


def check_unlabelled(certificate: Certificate) -> None:
    """A gate must not pass only because rows were left out."""
    plan, left_out = certificate.plan, certificate.rows.unlabelled
    bound, target = certificate.risk_bound, plan.max_error
    if not left_out or target is None or bound > target or LABELLED_ONLY in plan.declared:
        return
    # They may all be concerned, of the smallest class, and each a group of its own.
    rows, sizes = certificate.rows, certificate.evidence.get("n")
    used = certificate.n_rows if plan.sampling.can_grow else rows.certifying
    if plan.measure.averages_classes:
        terms = certificate.evidence.get("terms", ())
        sizes = sizes or [Claim(t["theorem"], t["evidence"], 0.5).n_rows for t in terms]
        used = min(sizes) * len(sizes)
    lost = left_out * rows.certifying / rows.in_table
    if (bound * used + plan.measure.cap * lost) / (used + lost) > target:
        raise InputError(
            f"{counted(left_out, 'row')} without a label were left out, and --max-error would be "
            f"missed if the model is wrong on them; label them, or add --declare {LABELLED_ONLY}"
        )
