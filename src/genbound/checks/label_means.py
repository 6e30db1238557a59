"""Columns that were computed from these rows' own labels, as by target encoding.

Such a column carries a held row's label into its features. METHOD.md gives the signs.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.arrays import Floats, Rows
from genbound.core.errors import InputError
from genbound.tables.wording import drop_flag, quoted

_CHANCE, _ROUNDING = 1e-4, 2e-4
_FEWEST_LEVELS, _FEWEST_ALIKE = 10, 30
_MOST_CATEGORIES, _MOST_COMPARED, _SOME_ROWS, _MOST_GRADES = 20, 8, 5_000, 20


def refuse_label_means(features: pd.DataFrame, labels: Any, *others: pd.DataFrame) -> None:
    if name := made_from_labels(features, labels, *others):
        raise InputError(
            f"column {quoted(name)} follows from these rows' own labels, as by target encoding, "
            "and gives away those of the rows that certify; use the category itself with "
            f"{drop_flag(name)} or, if no label went into it, add --declare unseen"
        )


def made_from_labels(features: pd.DataFrame, labels: Any, *others: pd.DataFrame) -> str | None:
    """The name of the first such feature. `others` may hold the category that it encodes."""
    numbers, targets = dict(_with_fractions(features)), _targets(labels)
    repeating = [name for name in numbers if _levels(numbers[name], _SOME_ROWS)]
    for name in repeating:
        x = numbers[name][is_filled := np.isfinite(numbers[name])]
        cells, values = pd.factorize(x)
        for y in (target[is_filled] for target in targets):
            chance = min(_chance_of_means(cells, values, y), _chance_of_sum(cells, values, y))
            if chance < _CHANCE / len(repeating):
                return name
    suspects = [(y, near) for y in targets if (near := _like_in_mean(numbers, y))]
    compared = {name for _, near in suspects for name in near}
    numeric = features.select_dtypes("number", exclude="timedelta")
    categories = [
        (n_levels, column)
        for frame in (features, *others)
        for name, column in frame.items()
        if (str(name) not in numbers or str(name) in compared or not (column % 1 > 0).any())
        and len(column) == len(labels)
        and (n_levels := _levels(column)) >= _FEWEST_LEVELS
    ]
    for _, column in sorted(categories, key=lambda pair: -pair[0])[:_MOST_CATEGORIES]:
        codes = pd.factorize(column)[0] + 1
        by_mean = (_mean_by(codes, y, near) for y, near in suspects)
        by_count = (_follows_counts(codes, y, numeric) for y in targets)
        if found := next(filter(None, chain(by_mean, by_count)), None):
            return found
    return None


def _levels(cells: Any, n_rows: int | None = None) -> int:
    """How many values the first rows have, or 0 if hardly any repeats."""
    with suppress(TypeError, NotImplementedError):  # lists or records
        count = len(pd.unique(first := pd.Series(cells).iloc[:n_rows]))
        return count * (count < 0.99 * len(first))
    return 0


def _with_fractions(features: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """Flags, counts and grades have none, but whole numbers up to 100 may be percentages."""
    for name, cells in features.items():
        if cells.dtype.kind in "fiu":
            x = cells.to_numpy(float, na_value=np.nan)
            if (x > np.floor(x)).any():
                # One over a group's size is the labels' mean wherever each group has one winner.
                is_even_chance = not (abs(x - 1 / np.round(1 / x.clip(1e-3, 1))) > 1e-4).any()
                if not (is_even_chance or (abs(x) > 1e100).any()):
                    yield str(name), x
            elif (x > _MOST_GRADES).any() and not ((x < 0) | (x > 100)).any():
                yield str(name), x / 100


def _targets(labels: Any) -> list[Floats]:
    """An encoder averages the labels themselves, or whether each is of one class."""
    codes, classes = pd.factorize(np.asarray(labels))
    numbers = pd.to_numeric(pd.Series(classes), errors="coerce").to_numpy(float)
    has_classes = 1 < len(classes) <= len(codes) / _FEWEST_LEVELS
    commonest = np.argsort(-np.bincount(codes + 1)[1:])[: 3 * has_classes]
    found = [1.0 * (codes == code) for code in commonest]
    if (abs(numbers) < 1e100).all() and np.ptp(numbers) > 1e-100 and set(numbers[:3]) != {0, 1}:
        found.append(numbers[codes])
    return found


def _chance_of_means(cells: Rows, values: Floats, y: Floats) -> float:
    """That the labels' means at a column's values would lie so near to those, or to one line."""
    means = np.bincount(cells, y) / (sizes := np.bincount(cells))
    # In a designed table every value has as many rows, and the means may lie on a line too.
    if len(values) < 4 or not np.ptp(sizes):
        return 1.0
    centred, chance = values - values.mean(), 1.0
    line = means.mean() + centred * (centred @ means) / max(centred @ centred, 1e-100)
    # Even by chance, only a score that is perfectly calibrated could equal its means.
    for expected, n_fitted, rarity in (values, 0, 0.03), (line, 2, 1):
        if (miss := abs(means - expected).max()) < np.ptp(means) / 40:
            spreads = np.sqrt(2 * np.pi * np.bincount(cells, (y - means[cells]) ** 2))
            windows = 2 * miss * sizes + np.diff(np.unique(y)).min(initial=np.ptp(y))
            each = np.sort(windows[windows < spreads] / spreads[windows < spreads])
            chance = min(chance, rarity * float(each[n_fitted:].prod()))
    return chance


def _chance_of_sum(cells: Rows, values: Floats, y: Floats) -> float:
    """That shares would add up so nearly to a class's count, as leave-one-out means do."""
    are_shares = len(values) >= _FEWEST_LEVELS and 0 <= values.min() < values.max() <= 1
    # Ranks and grids have the mean 1/2, and so have balanced labels.
    if not (are_shares and ((y == 0) | (y == 1)).all()) or abs(2 * y.sum() - len(y)) <= 1:
        return 1.0
    # Honest shares add up so where each group has one winner, but their values mix the labels.
    x, sums, sizes = values[cells], np.bincount(cells, y), np.bincount(cells)
    if sums[(sums == sizes) & (sizes > 2)].sum() < y.sum() / 2:
        return 1.0
    misses, is_lone = x - y, abs(x - y.mean()) < 1e-6  # a level's only row gets the overall mean
    window = 2 * min(abs(misses.sum()), abs(misses[~is_lone].sum()))
    spread, steps = np.sqrt(2 * np.pi * np.square(misses).sum()), np.diff(np.sort(values))
    if window > _CHANCE * spread:
        return 1.0
    finest = max(steps.min() / 50, 1e-6)  # anything less may be rounding
    for _ in range(3):  # towards the least step by which the sum can move
        steps = np.diff(np.union1d(steps[steps > finest], 0))
    return float((window + steps[steps > finest].min(initial=1.0)) / spread)


def _like_in_mean(numbers: dict[str, Floats], y: Floats) -> dict[str, Floats]:
    mean, most = y.mean(), y.std() / 4
    gaps = {name: abs(np.nanmean(x) - mean) for name, x in numbers.items()}
    nearest = sorted(gaps, key=gaps.__getitem__)[:_MOST_COMPARED]
    return {name: numbers[name] for name in nearest if gaps[name] < most}


def _mean_by(codes: Rows, y: Floats, suspects: dict[str, Floats]) -> str | None:
    """One that is each level's mean, perhaps smoothed or without the row's own label."""
    sums, sizes = np.bincount(codes, y), np.bincount(codes).clip(1)
    tolerance, overall = _ROUNDING * y.std(), y.mean()
    # Only where chance moves a level's mean by far more than rounding does a match say anything.
    errors = np.sqrt(np.bincount(codes, (y - (sums / sizes)[codes]) ** 2)) / sizes
    if (is_read := errors > 10 * tolerance)[1:].sum() < _FEWEST_LEVELS:
        return None
    if not np.ptp((sums / sizes)[1:][is_read[1:]]):  # as in pairs, so the other levels must tell
        is_read = sizes > 1
    rows = np.flatnonzero(is_read[codes] & (codes > 0))
    at = codes[rows := rows[:: len(rows) // _SOME_ROWS + 1]]
    for name, x in suspects.items():
        if np.ptp(x := x[rows]) > 100 * tolerance:
            for own in (0, 1):
                total, n = sums[at] - own * y[rows], sizes[at] - own
                added = max(0, (total - n * x) @ (x - overall) / np.square(x - overall).sum())
                if (abs(x - (total + added * overall) / (n + added)) <= tolerance).all():
                    return name
    return None


def _follows_counts(codes: Rows, y: Floats, numbers: pd.DataFrame) -> str | None:
    """One that follows from a level's size and its count of `y`, but not from its size alone."""
    sums, sizes = np.bincount(codes, y), np.bincount(codes)
    mixed = np.flatnonzero((sums > 0) & (sums < sizes))[:_SOME_ROWS]  # labels vary within them
    kinds = pd.factorize(sizes[mixed] + 1j * sums[mixed])[0]
    if len(mixed) - kinds.max(initial=0) < _FEWEST_ALIKE or not ((y == 0) | (y == 1)).all():
        return None
    row_of = np.zeros(len(sizes), np.intp)
    row_of[codes[y == 1]] = np.flatnonzero(y == 1)

    def unlike(keys: Rows, columns: pd.DataFrame) -> Rows:
        """For each column, how many of the first levels differ from the first with their key."""
        values = columns.iloc[row_of[mixed[: len(keys)]]].to_numpy(float, na_value=np.nan)
        first, which = np.unique(keys, return_index=True, return_inverse=True)[1:]
        return (~np.isclose(values, values[first[which]], 1e-9, 0, True)).sum(0)

    numbers = numbers.iloc[:, unlike(kinds[:100], numbers) == 0]  # a quick first look
    found = (unlike(kinds, numbers) == 0) & (unlike(sizes[mixed], numbers) >= _FEWEST_ALIKE)
    for name, column in numbers.iloc[:, found].items():
        # A count of earlier events has that sign on each level's last one, but grows on the way.
        if column.groupby(2 * codes + y).nunique().max() <= 1:
            return str(name)
    return None


def may_be_label_mean(column: Floats, target: Floats) -> bool:
    """Wider signs, listed in studies/METHOD.md, for where a false alarm costs only one bound."""
    column, target = column[is_filled := np.isfinite(column)], target[is_filled]
    cells, values = pd.factorize(column)
    if not 2 <= len(values) <= len(column) / 2:
        return False
    sizes, overall = np.bincount(cells), target.mean()
    means, low, high = np.bincount(cells, target) / sizes, target.min(), target.max()
    rounding = 1e-4 if len(values) > 7 else 1e-10  # few points lie near a line by chance
    if len(values) > 3 and np.ptp(means) and abs(np.corrcoef(values, means)[0, 1]) > 1 - rounding:
        return True  # on any scale
    if values.min() < low or values.max() > high:
        return False
    lost = (values - means) * sizes
    in_all = min(abs(lost.sum()), abs(lost[~np.isclose(values, overall)].sum()))
    is_left_out = in_all < 1e-4 + 1e-8 * len(column) and not np.allclose(values, values.round(2))
    if is_left_out or _is_even_scale(values):
        return bool(is_left_out)
    strayed = values - values.clip(np.minimum(means, overall), np.maximum(means, overall))
    is_smoothed = np.abs(strayed).max() <= (np.ptp(values) / 100 if len(values) > 2 else 1e-6)
    variances = sizes * (values - low) * (high - values)
    is_calibrated = np.mean(lost**2 / (variances + 1e-12)) < 2
    return bool(is_smoothed or (is_calibrated and sizes[variances == 0].sum() >= 20))


def _is_even_scale(values: Floats) -> bool:
    """Such as grey levels over 16. Rounded means would lie on tenths or hundredths."""
    steps = (values - values.min()) / np.diff(np.sort(values)).min()
    is_full = len(values) >= max(5, 0.75 * (steps.max() + 1))
    return (
        is_full and np.allclose(steps, steps.round()) and not np.allclose(values, values.round(2))
    )
