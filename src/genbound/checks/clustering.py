"""Whether rows that share a value, or lie near each other in the file, are unduly alike."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from genbound.checks.candidates import Column
from genbound.core.arrays import Floats, Rows
from genbound.tables.cells import NUMBER, TEXT

Signals = Callable[[Rows], Floats]
"""For some rows, a matrix of the quantities that may cluster."""

_CLEAR = 3.7
"""Standard errors. Many columns and run lengths are tried, and each is a chance to err."""


def whole_groups(column: Column, limit: int, *, scattered: bool = False) -> Rows:
    """At most `limit` rows, of neighbouring values unless `scattered`. Big groups are thinned."""
    rng, values = np.random.default_rng(0), column.tally[0]
    wanted = min(len(values), max(60, len(values) * limit // column.tally[1].sum()))
    if scattered:
        kept = np.isin(column.values, rng.choice(values, wanted, replace=False))
    else:
        start = (len(values) - wanted) // 2
        kept = (column.values >= values[start]) & (column.values <= values[start + wanted - 1])
    rows = np.flatnonzero(kept)
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))


def clustering(groups: Floats | Rows, signals: Floats) -> Floats:
    """For each signal, the share of its variance that is the groups' own, or 0 if unclear.

    A group's mean is compared with the two beside it, so a smooth trend counts for nothing, and
    each comparison is capped, so a few steps count for little.
    """
    order = np.argsort(groups, kind="stable")
    sizes = np.unique(groups, return_counts=True)[1]
    signals, sizes = signals[order[np.repeat(sizes > 1, sizes)]], sizes[sizes > 1]
    if len(sizes) < 8:
        return np.zeros(signals.shape[1])
    starts, n = np.cumsum(sizes) - sizes, sizes[:, None]
    means = np.add.reduceat(signals, starts) / n
    squares = np.add.reduceat(signals**2, starts) - n * means**2
    own, pooled = squares / (n - 1) / n, squares.sum(axis=0) / np.sum(n - 1) / n
    noise = np.maximum(*(v[:-2] + 4 * v[1:-1] + v[2:] for v in (own, pooled)))
    bends = np.diff(means, 2, axis=0) ** 2
    share = np.mean(bends - noise, axis=0) / 6 / (signals.var(axis=0) + 1e-9)
    # The mean of overlapping squares is about chi-square, and its cube root about normal.
    ratio, spread = np.minimum(bends / (noise + 1e-9), 16).mean(axis=0), 35 / 81 / len(bends)
    is_clear = np.cbrt(ratio) - 1 + spread > _CLEAR * np.sqrt(spread)
    return np.where(is_clear, share.clip(0, 1), 0)


def clear_shares(column: Column, signals: Signals, limit: int = 6000) -> Floats:
    """`clustering` by the values of `column`, on at most `limit` rows."""
    rows = whole_groups(column, limit)
    return clustering(column.values[rows], signals(rows))


def runs_of(length: int, n_rows: int) -> Column:
    return Column("", NUMBER, (np.arange(n_rows) // length).astype(float))


def likeliest_run(signals: Signals, n_rows: int, limit: int = 6000) -> tuple[int, Floats]:
    """The shortest run in which the signals cluster about as much as in any, and their shares."""
    found = []
    for length in (2 << power for power in range(int(np.log2(n_rows / 10)))):
        span = min(n_rows, max(limit, 60 * length))
        rows = np.arange((n_rows - span) // 2, (n_rows + span) // 2, max(1, span // limit))
        if length == 2 and n_rows >= 200:
            rows = rows[rows % 4 < 2]  # adjoining pairs would share a short run
        found.append((length, clustering(rows // length, signals(rows))))
    # Pairs set apart show long runs as well, so they speak only if nothing longer is as clear.
    if any(shares.sum() > 0.6 * found[0][1].sum() for _, shares in found[1:]):
        del found[0]
    most = max(shares.sum() for _, shares in found)
    return next(pair for pair in found if pair[1].sum() >= 0.8 * most)


def run_length(signals: Floats, reach: int, n_rows: int) -> int:
    """A length of run that parts few related rows, which lie within about `reach` of each other."""
    width = 1 + reach // 16
    means = pd.DataFrame(signals).rolling(width, min_periods=1).mean().to_numpy()
    near, far = (np.sum((means[k:] - means[:-k]) ** 2, axis=1) for k in (width, 4 * reach))
    # Where every case has equally many rows, runs of that length part none.
    lengths = range(max(2, reach // 2), min(max(4 * reach, 32), n_rows // 10) + 1)
    jumps = near - near.mean()
    length = max(lengths, key=lambda k: jumps[k - 1 :: k].mean() / np.sqrt(k))
    borders = jumps[length - 1 :: length]
    noise = near.std() / np.sqrt(len(borders))
    if borders.mean() > max(4 * noise, 0.7 * (far.mean() - near.mean())):
        return length
    # Otherwise the leak left shrinks as reach / length, and a bound's slack grows as √(length / n).
    return max(min(round((reach**2 * n_rows) ** (1 / 3)), n_rows // 30), reach)


def standardised(columns: list[Column], rows: Rows) -> Floats:
    """A number for each cell, of variance about 1. Texts get arbitrary numbers."""
    matrix = np.array([column.values[rows] for column in columns]).reshape(-1, len(rows))
    is_text = [column.kind == TEXT for column in columns]
    matrix[is_text] = np.sin(matrix[is_text] * 2.4)
    known = ~np.isnan(matrix)
    matrix[~known] = 0
    matrix -= matrix.sum(axis=1, keepdims=True) / np.maximum(1, known.sum(axis=1, keepdims=True))
    matrix[~known] = 0
    spread = matrix.std(axis=1, keepdims=True)
    return np.clip(matrix / np.where(spread > 0, spread, 1), -3, 3).T


def share_of_time(time: Column, signals: Signals) -> float:
    """The share of variance between up to twelve periods, or between single times."""
    known = time.values[~np.isnan(time.values)]
    periods = np.searchsorted(np.quantile(known, np.arange(1, 12) / 12), time.values)
    coarse = replace(time, values=np.where(np.isnan(time.values), np.nan, periods))
    return float(max(share_between(coarse, signals), *clear_shares(time, signals, 50_000)))


def share_between(column: Column, signals: Signals) -> float:
    """The share of variance between its values, or 0 if chance could explain it."""
    rows = whole_groups(column, 50_000)
    codes = np.unique(column.values[rows], return_inverse=True)[1]
    excess = chi_square(codes, signals(rows)) - codes.max()
    return float(excess / len(rows)) if excess > 5 * np.sqrt(2 * (codes.max() + 1)) else 0.0


def chi_square(codes: Rows, y: Floats) -> float:
    """How far the means of `y` differ between the codes."""
    sizes = np.bincount(codes)
    sums = np.reshape([np.bincount(codes, each - each.mean()) for each in y.T], (-1, len(sizes)))
    return np.sum(sums**2 / np.maximum(sizes, 1)) / (y.var(axis=0).sum() + 1e-9)
