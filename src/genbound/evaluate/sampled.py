"""Scored rows as draws: the sampling that their losses show, and the tally under it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genbound.certificate.plan import Plan
from genbound.checks.vocabulary import names_time
from genbound.core.arrays import Rows
from genbound.core.errors import InputError
from genbound.evaluate.fits import fits_of
from genbound.evaluate.roles import (
    STRATUM,
    answer_role,
    score_role,
)
from genbound.evaluate.spellings import skips_markers
from genbound.evaluate.tally import Tally
from genbound.sampling.choosing import after_scoring
from genbound.sampling.designs import Columns, Grouped, Independent, Runs
from genbound.tables.batch import TRUTH, Batch, concatenate, unlabelled
from genbound.tables.labels import answer_key

_SORTED_STEPS = 0.8


def rows_checked(n_columns: int) -> int:
    """How many of the first rows are searched for dependence."""
    return min(1_000_000, max(2_000, 4_000_000 // (n_columns or 20)))


def unsearched(plan: Plan) -> list[str]:
    """Whoever slices by a column expects its values in new rows, unless it tells the time."""
    named = [name for name in (plan.strata, plan.weight) if name is not None]
    return named + [name for name in plan.sliced if not names_time(name)]


def cautious_plan(plan: Plan, rows: Batch, columns: pd.DataFrame, features: Sequence[str]) -> Plan:
    """The plan under the sampling that the first `rows`, their losses and their `columns` show."""
    first = rows.take(np.arange(min(len(rows), most := rows_checked(columns.shape[1]))))
    if not len(kept := _labelled(first, plan)):
        return plan
    is_aligned = min(len(columns), most) == len(first)
    columns = columns.iloc[kept] if is_aligned else pd.DataFrame(index=kept)
    losses, truth = _rough_losses(plan, first := first.take(kept))
    strata = first.columns[STRATUM].codes if STRATUM in first.columns else np.zeros(len(first), int)
    if STRATUM in first.columns:  # strata differ by design
        losses = losses - pd.Series(losses).groupby(strata).transform("mean")
    order, losses = np.arange(len(first)), np.asarray(losses)
    if is_sorted := _is_sorted_by_score(first):  # whose neighbours are alike, related or not
        order = np.random.RandomState(0).permutation(len(first))
    known = None if truth is None else truth[order]
    sampling = after_scoring(plan.sampling, columns.iloc[order], losses[order], known, features)
    if sampling.group is None and (is_sorted or strata.any()):
        order = np.argsort(strata, kind="stable")
        known = None if truth is None else truth[order]
        seen: tuple[Any, Any, Any] = columns.iloc[order], losses[order], known
        if is_sorted:  # at like scores, only related rows agree in their labels beyond chance
            seen = None, _less_its_trend(known == truth[0]), None
        if isinstance(within := after_scoring(plan.sampling, *seen, features), Runs):
            sampling = within
    if len(rows) >= most and sampling.basis == "checked":
        sampling = Independent(basis="checked", evidence=f"the first {len(kept):,} rows")
    return replace(plan, sampling=sampling)


def _less_its_trend(values: Any) -> Any:
    window = pd.Series(values, dtype=float).rolling(len(values) // 30 + 1, 1, center=True)
    return values - window.mean().to_numpy()


def _rough_losses(plan: Plan, rows: Batch) -> tuple[Any, Any]:
    """The first candidate's loss on each row, and the truth as numbers."""
    truth, answers = rows.columns.get(TRUTH), rows.columns.get(answer_role(0))
    if plan.measure.is_numeric:
        with np.errstate(invalid="ignore", over="ignore"):
            if plan.coverage is not None:
                return pd.Series(-fits_of(rows, 0, plan)[0]).rank(pct=True).to_numpy(), truth
            return plan.measure.losses(truth, rows.columns[answer_role(0)]).clip(0, 1), truth
    assert truth is not None
    texts = [*truth.texts, *(() if answers is None else answers.texts)]
    keys = pd.factorize(np.array([answer_key(text, plan.exact_labels) for text in texts]))[0]
    classes = keys[truth.codes]
    if plan.coverage is not None:
        return 1 - fits_of(rows, 0, plan)[0].clip(0, 1), classes
    if answers is not None and not plan.measure.reads_scores and plan.reads_answers:
        return (classes != keys[len(truth.texts) :][answers.codes]).astype(float), classes
    # Whichever class is positive, a row is scored badly if it ranks towards the others.
    scores = rows.columns.get(score_role(0), np.zeros(len(rows)))
    ranks = pd.Series(scores).rank(pct=True).fillna(0.5)
    is_high = ranks.groupby(classes).transform("mean") > ranks.mean()
    return np.where(is_high, 1 - ranks, ranks), classes


def _is_sorted_by_score(rows: Batch) -> bool:
    """Perhaps within classes or strata."""
    if (scores := rows.columns.get(score_role(0))) is None:
        return False
    with np.errstate(invalid="ignore"):
        steps = np.sign(np.diff(scores))
    return bool(abs(np.nansum(steps)) > max(2, _SORTED_STEPS * np.count_nonzero(steps)))


def check_same_rows(n_rows: int, rows: Batch) -> None:
    """Of two readings of one file."""
    if n_rows != len(rows):
        raise InputError("a row of units or totals is unclear; delete it from the table")


def tallied(
    plan: Plan, batches: Iterable[Batch], n_candidates: int, columns: Callable[[], Columns]
) -> Tally:
    """Rows, groups and runs are counted as they pass. Cases and periods need the whole table."""
    tally, sampling = Tally(plan, n_candidates), plan.sampling
    if sampling.group is None or isinstance(sampling, Runs | Grouped):
        for batch in batches:
            if isinstance(sampling, Runs) and len(batch):
                batch = sampling.marked(batch, None, tally.rows_read)
            tally.add(batch)
        return tally
    whole, rest = concatenate(list(batches)), columns()
    check_same_rows(max(len(rest.features), len(rest.others)), whole)
    if len(labelled := tally.labelled(whole)):
        marked = sampling.marked(labelled, rest.take(_labelled(whole, plan)))
        tally.count(sampling.draws(marked, plan.exact_labels))
    return tally


def _labelled(batch: Batch, plan: Plan) -> Rows:
    return np.flatnonzero(~unlabelled(batch, markers=skips_markers(plan)))
