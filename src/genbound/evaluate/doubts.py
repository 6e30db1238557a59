"""What the scored rows themselves say against the headline."""

from collections.abc import Iterator

import numpy as np

from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import LABELLED_ONLY, UNWEIGHTED
from genbound.certificate.plan import Plan
from genbound.certificate.theorems.measures import term_rows
from genbound.certificate.wording import EVEN_CLASSES
from genbound.core.arrays import Array
from genbound.core.errors import InputError
from genbound.core.rounding import percent
from genbound.evaluate.aims import Aim
from genbound.evaluate.answered import Answered
from genbound.tables.wording import counted

_FEWEST_IN_A_CLASS, _SUSPICIOUSLY_PERFECT = 5, 100


def warnings(aim: Aim, plan: Plan) -> Iterator[str]:
    if unseen := aim.counted.evidence.get("unseen"):
        share = percent(unseen)
        yield f"{share} of the classes have no row that counts, so they count as all wrong"
    sampling = plan.sampling
    is_difference = aim.answered.rival is not None or aim.goal.scope == "gap"
    if is_difference or aim.latest or plan.strata or not sampling.columns:
        return
    # Groups and periods weigh the same, so large ones that do badly hardly show in the bound.
    if (by_row := aim.by_row()) > aim.bound:
        shown, target = aim.plan.quantity().shown(by_row), plan.limit_on(aim.goal)
        found = f"large {sampling.unit}s do worse: over all rows the loss is {shown}"
        # Where nobody asked for them, a gate must not pass for that reason.
        if sampling.basis == "found" and target is not None and aim.bound <= target < by_row:
            remedy = "to weigh them alike, name them with --group or --time"
            raise sampling.refusal(f"{found}, above the target", remedy)
        yield f"{found}, while the bound weighs them alike, and rows without a value as one"


def about_answers(aim: Aim) -> Iterator[str]:
    """Of the headline's candidate, where it was trained elsewhere."""
    plan, labels, n_rows = aim.one.plan, aim.one.labels, aim.one.labels.cells.rows
    yield from aim.one.tally.warnings()
    if not plan.measure.is_numeric:
        yield from labels.spelling_warnings() + labels.one_class_warnings()
    yield from labels.group_warnings() + unanswered_warnings(aim.one)
    is_telling = plan.measure.is_seldom_zero and n_rows >= _SUSPICIOUSLY_PERFECT
    is_plain = not (plan.baseline or plan.thresholds or plan.coverage)
    if is_telling and is_plain and not aim.answered.cells.loss.any():
        yield (
            f"the model is right on all {n_rows:,} rows; if it was trained on them, or the "
            "predictions were copied from the truth, the bound is void (--train checks the rows)"
        )


def unanswered_warnings(one: Answered) -> list[str]:
    gaps = one.tally.unanswered[one.candidate] or one.labels.unanswered()
    warning = f"no prediction for {counted(gaps, 'row')}; each counts as the worst answer"
    return [warning] if gaps else []


def even_classes(sizes: Array, plan: Plan) -> list[str]:
    """The assumption for classes that are more even than random draws from any population."""
    is_own_draw = plan.sampling.unit != "case" and plan.sampling.basis != "drawn"
    if not is_own_draw or plan.strata or UNWEIGHTED in plan.declared or plan.counts_as_version_1:
        return []
    if plan.measure.is_numeric or len(sizes) < 2 or sizes.mean() < _FEWEST_IN_A_CLASS:
        return []
    ratio = sizes.var(ddof=1) / sizes.mean()  # χ² over its degrees of freedom
    chance = (ratio * np.exp(1 - ratio)) ** ((len(sizes) - 1) / 2)  # by Chernoff's bound
    return [EVEN_CLASSES] if ratio < 1 and chance < 0.01 else []


def check_threshold(aim: Aim, plan: Plan) -> None:
    """The likeliest class has at least its even share, so a lower threshold was meant otherwise."""
    is_idle = aim.answered.cells.rows == aim.whole.cells.rows and not plan.counts_as_version_1
    n_classes = aim.one.labels.n_classes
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
        measure, sizes = plan.measure_of[goal], claim.evidence.get("n")
        used = claim.n_rows if plan.sampling.can_grow else rows.certifying
        if measure.averages_classes or goal.scope != "all":
            sizes = sizes or list(map(term_rows, claim.evidence.get("terms", ())))
            used = min(sizes) * (len(sizes) if goal.scope == "all" else 1)
        elif measure.reads_scores and measure.has_complement:
            for curve in (one.evidence for one in certificate.claims if one.kind == "curve"):
                used = min(used, int(sum(curve["positives"])), int(sum(curve["negatives"])))
        if (claim.bound * used + measure.span * lost) / (used + lost) > limit:
            raise InputError(
                f"{counted(rows.unlabelled, 'row')} without a label were left out, and the target "
                "would be missed if the model is wrong on them; label them, or add "
                f"--declare {LABELLED_ONLY}"
            )
