"""Columns which show that some rows were likelier to be drawn than others."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from genbound.certificate.declarations import UNWEIGHTED
from genbound.certificate.plan import Plan
from genbound.checks.vocabulary import name_words
from genbound.core.errors import InputError
from genbound.tables.names import fold
from genbound.tables.wording import quoted

ROWS_READ = 200_000
_WEIGHT = "(weights?|wgts?|wght|wts?|w)"
_OF_A_DESIGN = re.compile(
    "((sampl(e|ing)|samp|survey|svy|design|inclusion|selection|inverseprob(ability)?|ipw|inv|row)"
    f"({_WEIGHT}|prob(ability)?|fraction)|samplingrate|ipw|pweight|.*strat(um|a)(id|no|name)?)v?"
)
_UNLESS_MEASURED = re.compile(
    "(final|fnl|obs|observation|instance|case|example|record|pop|population|raked|post|norm)?"
    "(weights?|wgts?|wght|wts?)(final|v)?"
)
_MOST_WEIGHTS = 20


def may_be_weights(name: Any) -> bool:
    letters = "".join(name_words(str(name)))
    return bool(_OF_A_DESIGN.fullmatch(letters) or _UNLESS_MEASURED.fullmatch(letters))


def refuse_weighted_rows(frames: Iterable[pd.DataFrame], truth: Any, plan: Plan) -> None:
    """A plain `weight` may be a body's or a parcel's, unless it has only a few values."""
    if UNWEIGHTED in plan.declared or plan.counts_as_version_1:
        return
    named = {fold(name) for name in (plan.strata, plan.weight) if name is not None}
    columns = (
        frame.iloc[:, i]
        for frame in frames
        for i, n in enumerate(frame)
        if may_be_weights(n) and fold(str(n)) not in named
    )
    for column in columns:
        cells, name = column.dropna().astype(str), str(column.name)
        if not _OF_A_DESIGN.fullmatch("".join(name_words(name))):
            is_few = 1 < cells.nunique() <= min(_MOST_WEIGHTS, len(cells) / 10)
            if not (is_few and (pd.to_numeric(cells, errors="coerce") > 0).all()):
                continue
        is_by_class = plan.ignores_class_shares and truth is not None and len(truth) == len(column)
        if is_by_class and plan.ignores_shares_of(len(pd.unique(truth))):
            varies = column.astype(str).groupby(truth).nunique().max() > 1
        else:  # a file that is sorted by stratum may show only one in its first rows
            varies = cells.nunique() > 1 or len(column) == ROWS_READ
        if varies:
            raise InputError(
                f"column {quoted(name)} suggests that some rows were likelier to be drawn than "
                "others, and a bound on them would not hold for the population; name --strata "
                f"and --weight or, if this is a simple random sample, add --declare {UNWEIGHTED}"
            )
