"""What the scored rows themselves say against the headline."""

import numpy as np

from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import LABELLED_ONLY
from genbound.certificate.plan import Plan
from genbound.certificate.theorems.sign_off import term_rows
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


def quarters(cells: Cells) -> list[range]:
    """Of the periods that these cells have."""
    periods = np.unique(cells.keys[GROUP].codes)
    parts = np.array_split(periods, min(_PARTS_OF_A_TREND, len(periods)))
    return [range(part[0], part[-1] + 1) for part in parts]


def mean_and_error(cells: Cells, periods: range, plan: Plan) -> tuple[float, float]:
    """The mean loss of the rows in these periods, and its standard error."""
    each = _weighed(cells, plan).by(GROUP)
    each, measure = each.where(np.isin(each.keys[GROUP].codes, periods)), plan.quantity()
    rate, span = each.loss.sum() / each.n.sum(), measure.cap - measure.floor
    error = np.linalg.norm(each.loss - rate * each.n) / each.n.sum()
    return float(measure.floor + rate * span), float(error * span)


def _weighed(cells: Cells, plan: Plan) -> Cells:
    """So that the mean loss of the rows is the measure."""
    if not plan.measure.averages_classes:
        return cells
    sizes = np.bincount(classes := cells.keys[TRUTH].codes, cells.n)[classes]
    return Cells(cells.keys, cells.n / sizes, cells.loss / sizes)


def large_group_warnings(
    by_row: float, plan: Plan, bound: float, target: float | None
) -> list[str]:
    """Groups and periods weigh the same, so large ones that do badly hardly show in the bound.

    Where nobody asked for them, a gate must not pass for that reason.
    """
    sampling, measure = plan.sampling, plan.quantity()
    if by_row <= bound:
        return []
    shown = measure.shown(by_row)
    found = f"large {sampling.unit}s do worse: over all rows the loss is {shown}"
    if sampling.basis == "found" and target is not None and bound <= target < by_row:
        remedy = "to weigh them alike, name them with --group or --time"
        raise sampling.refusal(f"{found}, above the target", remedy)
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
    plan, rows = certificate.plan, certificate.rows
    claims = [(goal, limit, certificate.bounds_on(goal)[0]) for goal, limit in plan.limits]
    is_passed = all(claim.bound <= limit for _, limit, claim in claims)
    if not (rows.unlabelled and is_passed) or LABELLED_ONLY in plan.declared:
        return
    lost = rows.unlabelled * rows.certifying / rows.in_table
    for goal, limit, claim in claims:
        # They may all be concerned, of the smallest class or slice, and each a group of its own.
        measure, sizes = plan.named(goal.metric)[1], claim.evidence.get("n")
        used = claim.n_rows if plan.sampling.can_grow else rows.certifying
        if measure.averages_classes or goal.scope != "all":
            sizes = sizes or list(map(term_rows, claim.evidence.get("terms", ())))
            used = min(sizes) * (len(sizes) if goal.scope == "all" else 1)
        elif measure.reads_scores and measure.has_complement:
            used = min([used, *_class_sizes(certificate)])
        if (claim.bound * used + measure.span * lost) / (used + lost) > limit:
            raise InputError(
                f"{counted(rows.unlabelled, 'row')} without a label were left out, and the target "
                "would be missed if the model is wrong on them; label them, or add "
                f"--declare {LABELLED_ONLY}"
            )


def _class_sizes(certificate: Certificate) -> list[int]:
    curves = (claim.evidence for claim in certificate.claims if claim.kind == "curve")
    return [int(sum(curve[side])) for curve in curves for side in ("positives", "negatives")]
