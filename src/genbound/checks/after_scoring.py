"""Dependence among rows that are only scored. Nothing leaks here, but n counts for too much."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genbound.checks import candidates, clustering, copies
from genbound.checks.candidates import Column, Floats, Rows
from genbound.checks.finding import FEWEST_ROWS, Dependence
from genbound.checks.vocabulary import names_category
from genbound.tables.wording import quoted

_SCREENED = 40


def find_dependence(
    columns: pd.DataFrame,
    losses: NDArray[np.float64],
    features: Sequence[str] = (),
    *,
    truth: NDArray[Any] | None = None,
) -> Dependence | None:
    """The cautious reading of scored rows, or None if they look independent.

    `features` names the columns that the model takes. With `truth`, a file that is sorted by it
    does not pass for one of related neighbours.
    """
    n_rows = len(losses)
    if n_rows < FEWEST_ROWS:
        return None
    table = [c for c in candidates.read_columns(columns) if not copies.numbers_rows(c)]
    times = sorted(filter(candidates.is_time, table), key=lambda column: -column.count)[:3]
    labels = None if truth is None else candidates.read_column("", pd.Series(truth))
    loss = np.nan_to_num(np.asarray(losses, float))[:, None]

    if ids := list(filter(candidates.is_repeated_id, table)):
        best = max(ids, key=lambda column: _inflation(column, loss))
        evidence = f"{quoted(best.name)} has {best.count:,} values in {n_rows:,} rows"
        return Dependence("groups", evidence, best.name)
    return (
        copies.find_copies(table, copies.codes_of(table, n_rows))
        or _groups(table, times, loss, features)
        or _drift(times, loss)
        or _runs(table if labels is None else [*table, labels], loss)
    )


def _inflation(column: Column, loss: Floats) -> tuple[float, int]:
    share = clustering.clear_shares(column, lambda rows: loss[rows])[0]
    return round(np.log2(1 + share * (len(loss) / column.count - 1))), column.count


def _groups(
    table: list[Column], times: list[Column], loss: Floats, features: Sequence[str]
) -> Dependence | None:
    pool = [c for c in table if candidates.may_hold_groups(c) and c not in times]
    found = {}
    for column in sorted(pool, key=lambda c: -c.count)[:_SCREENED]:
        share = clustering.clear_shares(column, lambda rows: loss[rows], 50_000)[0]
        is_ordinary = column.name in features or names_category(column.name)
        if share > 0.05 and (
            candidates.is_no_category(column, times) or (share > 0.25 and not is_ordinary)
        ):
            found[column] = share
    if not found:
        return None
    best = max(found, key=lambda c: (found[c] > 0.7 * max(found.values()), c.count, c.is_whole))
    evidence = f"{quoted(best.name)} explains {found[best]:.0%} of the variance of the losses"
    return Dependence("groups", evidence, best.name)


def _drift(times: list[Column], loss: Floats) -> Dependence | None:
    for time in times:
        if (share := clustering.share_of_time(time, lambda rows: loss[rows])) > 0.005:
            evidence = f"{quoted(time.name)} explains {share:.1%} of the variance of the losses"
            return Dependence("time", evidence, time.name)
    return None


def _runs(table: list[Column], loss: Floats) -> Dependence | None:
    def signals(rows: Rows) -> Floats:
        return loss[rows]

    reach, [share] = clustering.likeliest_run(signals, len(loss), 50_000)
    if share * reach < 0.2 or any(map(candidates.explains_order, table)):
        return None
    length = clustering.run_length(loss, reach, len(loss))
    evidence = f"runs of neighbouring rows explain {share:.0%} of the variance of the losses"
    return Dependence("runs", evidence, run_length=length)
