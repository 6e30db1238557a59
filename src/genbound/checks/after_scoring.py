"""Dependence among rows that are only scored. Nothing leaks here, but n counts for too much."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from genbound.checks import candidates, clustering, copies
from genbound.checks.candidates import FEWEST_ROWS, Column, Dependence
from genbound.checks.vocabulary import names_category, names_owner
from genbound.core.arrays import Array, Floats, Rows
from genbound.tables.wording import quoted


def dependence_in_losses(
    columns: pd.DataFrame,
    losses: Floats,
    features: Sequence[str] = (),
    *,
    truth: Array | None = None,
) -> Dependence | None:
    """The cautious reading of scored rows, or None if they look independent.

    `features` names the columns that the model takes. With `truth`, a file that is sorted by it
    does not pass for one of related neighbours.
    """
    n_rows = len(losses)
    if n_rows < FEWEST_ROWS:
        return None
    table = copies.telling_columns(columns)
    times = candidates.times_among(table)
    loss = np.nan_to_num(np.asarray(losses, float))[:, None]

    classes = truth if truth is not None and truth.dtype.kind in "iu" else None
    copied = copies.find_copies(table, cases := copies.codes_of(table, n_rows), classes)
    once = np.unique(cases, return_index=True)[1] if copied else np.arange(n_rows)
    drift, time = _drift(times, loss, once)
    ids = {c: candidates.id_evidence(c) for c in table if candidates.is_repeated_id(c)}
    pool = [c for c in candidates.group_candidates(table, times, time) if c not in ids]
    pool = [] if copied else pool  # copies make every fine column look like an id
    # A name or a panel's layout suggests groups. Those by which the losses differ come first.
    panels = candidates.panel_keys(pool, table, times, time)
    keys = {column: candidates.key_evidence(column) for column in panels}
    telling = _measured_groups(pool, table, loss, features)
    for column, evidence in (keys | ids).items():
        if clustering.share_between(column, lambda rows: loss[rows]):
            telling[column] = evidence
    if time is not None:
        telling = {c: why for c, why in telling.items() if _outlasts(c, time, loss)}
    idle = keys | {c: evidence for c, evidence in ids.items() if candidates.is_id_by_name_alone(c)}
    return (
        _grouped(telling, loss)
        or drift
        or copied
        or _runs(table, loss, truth)
        or _grouped(idle, loss)
    )


def _outlasts(groups: Column, time: Column, loss: Floats) -> bool:
    """Whether these groups span many periods of a drifting time, and matter more than it."""
    spread = pd.Series(time.values).groupby(groups.values).std().mean() / np.nanstd(time.values)
    is_strong = groups.count >= time.count and _inflation(groups, loss)[0] >= 2
    return spread > 0.1 and (names_owner(groups.name) or is_strong)


def _grouped(evidence: dict[Column, str], loss: Floats) -> Dependence | None:
    best = max(evidence, key=lambda column: _inflation(column, loss), default=None)
    return None if best is None else Dependence("groups", evidence[best], best.name)


def _inflation(column: Column, loss: Floats) -> tuple[int, int, bool]:
    """How many times ignoring these groups would double n. Among equals, the finest wins."""
    share = clustering.clear_shares(column, lambda rows: loss[rows])[0]
    return round(np.log2(1 + share * (len(loss) / column.count - 1))), column.count, column.is_whole


def _measured_groups(
    pool: list[Column], table: list[Column], loss: Floats, features: Sequence[str]
) -> dict[Column, str]:
    found = {}
    for column in pool:
        share = clustering.clear_shares(column, lambda rows: loss[rows], 50_000)[0]
        if share < 0.02 or names_category(column.name):
            continue
        # A person leaves marks on the other columns too; an ordinary category hardly does.
        rest = [other for other in candidates.some_of(table) if other is not column]
        marks = clustering.clear_shares(column, partial(clustering.standardised, rest)).sum()
        is_strong = share > 0.1 and column.name not in features
        is_marked = marks > 1.5 and column.count >= 15
        if (column.is_whole and (is_strong or is_marked)) or candidates.is_no_category(column):
            found[column] = _explains(quoted(column.name), share)
    return found


def _drift(
    times: list[Column], loss: Floats, once: Rows
) -> tuple[Dependence | None, Column | None]:
    for time in times:
        share = clustering.share_of_time(time.take(once), lambda rows: loss[once[rows]])
        if share > 0.005:
            evidence = _explains(quoted(time.name), share)
            return Dependence("time", evidence, time.name, finer=time.finer), time
    return None, None


def _runs(table: list[Column], loss: Floats, truth: Array | None) -> Dependence | None:
    if truth is not None:
        table = [*table, labels := candidates.read_column("", pd.Series(truth))]
        if labels.is_in_blocks:
            classes = pd.factorize(labels.values, use_na_sentinel=False)[0]
            loss = loss - (np.bincount(classes, loss[:, 0]) / np.bincount(classes))[classes, None]
    reach, [share] = clustering.likeliest_run(lambda rows: loss[rows], len(loss), 50_000)
    needed = 0.015 if reach <= len(loss) / 40 else 0.15
    if share < needed or candidates.is_sorted_by(table, reach):
        return None
    length = clustering.run_length(loss, reach, len(loss))
    return Dependence("runs", _explains("a row's place in the file", share), run_length=length)


def _explains(what: str, share: float) -> str:
    return f"{what} explains {share:.1%} of the variance of the losses"
