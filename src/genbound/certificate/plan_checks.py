"""Which choices a plan may hold together."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from genbound.core.errors import InputError
from genbound.measures import MEASURES

if TYPE_CHECKING:
    from genbound.certificate.plan import Plan

AUTO = "auto"
SETTINGS = {
    "tolerance": "the largest miss that is no error",
    "clip": "a size, chosen beforehand, at which errors are cut",
    "costs": "the cost of each confusion",
    "coverage": "the share of rows to cover, such as 0.9",
    "grade_range": "the worst grade and the best, such as 1,5",
}
_MOST_GOALS = 100


def check(plan: "Plan") -> None:
    for problem in chain(_of_settings(plan), _of_combinations(plan)):
        raise InputError(problem)
    if plan.anytime and not plan.sampling.can_grow:
        cause = "those would be cut anew at each look, which voids --anytime"
        raise plan.sampling.refusal(cause, "certify once without it")


def _of_settings(plan: "Plan") -> Iterator[str]:
    if any(one.needs == "k" and not 0 < (one.k or 0) < 10_000 for one in plan.measures):
        yield "top-k needs its k; write it out, as in --metric top-5"
    for name, meaning in SETTINGS.items():
        flag = name.replace("_", "-")
        needing = [goal.metric for goal, one in plan.measure_of.items() if one.needs == name]
        if getattr(plan, name) is None and needing:
            yield f"the metric {needing[0]} needs --{flag}: {meaning}"
        if getattr(plan, name) is not None and not needing:
            takers = [metric for metric, kind in MEASURES.items() if kind.needs == name]
            yield f"--{flag} goes with --metric {' or '.join(takers)}"
    if plan.positive is not None and not (plan.has_positive or plan.aside or plan.coverage):
        takers = [metric for metric, kind in MEASURES.items() if kind.about_one_class]
        yield f"--positive goes with --metric {' or '.join(takers)}"
    if (plan.tolerance or 0) < 0 or not all(one.span > 0 for one in plan.measures):
        yield "--tolerance cannot be negative, and --clip must be above 0"
    low, high = plan.measure.ends(plan.baseline is not None)
    if plan.max_error is not None and not low <= plan.max_error <= high:
        hint = "" if plan.measure.is_graded else "; write 3% as 0.03"
        yield f"--max-error is {plan.max_error:g}, but must be {low:g} to {high:g}{hint}"
    if plan.coverage is not None and not 0 < plan.coverage < 1:
        yield f"--coverage is {plan.coverage:g}; write 90% as 0.9"
    if plan.held_share is not None and not 0 < plan.held_share < 1:
        yield "the held-out share must lie between 0 and 1"
    if plan.abstain and not plan.limits:
        yield "a threshold is chosen to meet a target; give --max-error, or fix --threshold"
    if plan.cutoff == AUTO and not plan.limits:
        yield "a cut-off is chosen to meet a target; give --require, or a number"
    if plan.baseline is None and any(goal.is_difference for goal in plan.goals):
        yield "a requirement names the baseline; give --baseline"
    if (plan.strata is None) != (plan.weight is None):
        yield (
            "--strata and --weight go together: the column of strata, and that of the "
            "population rows that each row stands for"
        )
    if len(plan.goals) > _MOST_GOALS:
        yield f"there are over {_MOST_GOALS} measures and requirements; give fewer"


def _of_combinations(plan: "Plan") -> Iterator[str]:
    """Everything else combines."""
    if plan.abstain and plan.threshold is not None:
        yield "--abstain does not go with --threshold, as it chooses one; leave one of them out"
    if plan.per_class and plan.measure.is_numeric:
        cause = "as numbers have no classes"
        yield f"--metric {plan.metric} does not go with --per-class, {cause}; slice with --by"
    given = [key for key in ("cutoff", "baseline", "threshold") if getattr(plan, key) is not None]
    if plan.coverage and (given or plan.abstain):
        yield f"--coverage does not go with --{(*given, 'abstain')[0]}; certify each on its own"
    first = plan.goals[0].metric
    kinds = [(one.is_numeric, one.reads_truth, one.needs == "k") for one in plan.measures]
    if other := [g.metric for g, kind in zip(plan.goals, kinds, strict=True) if kind != kinds[0]]:
        yield (
            f"{first} and {other[0]} read different answers, so they do not go in one run; "
            "certify each at a part of --delta" + ", or use top-1" * bool(plan.ranks)
        )
    only_scores = all(one.reads_scores for one in plan.measures)
    if plan.cutoff is not None and (plan.measure.is_numeric or plan.ranks or only_scores):
        yield (
            f"--cutoff does not go with {first} alone; give a measure of the answers at "
            "that cut-off, such as --metric recall"
        )
    if plan.per_class and only_scores:
        yield f"--metric {first} does not go with --per-class; slice with --by"
    if plan.anytime and (fixed := plan.for_fixed_rows):
        cause = "whose bound is for a fixed number of rows"
        yield f"--anytime does not go with {fixed[0]}, {cause}; certify once without it"
