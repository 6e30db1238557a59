"""A column as points in time, however they are written."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

import numpy as np

from genbound.core.arrays import Floats
from genbound.tables.cells import DATE, MISSING, TEXT, Cells
from genbound.tables.notation import ANY, DATE_ORDERS, readings

_YEAR_AND_PART = re.compile(r"(19|20)\d\d[-/ ]?([qQ][1-4]|[wWmM]?\d\d)")
_MONTH_AND_YEAR = re.compile(r"([A-Za-z]{3,9})(?:[-/ ](\d\d|\d{4}))?")


def with_texts_as_times(cells: Cells) -> Cells:
    """A column of texts as their ranks in time, if all are times and one order fits them."""
    if not cells.texts or not np.isin(cells.kinds, (MISSING, TEXT)).all():
        return cells
    if all(map(_YEAR_AND_PART.fullmatch, cells.texts)):  # such as 2019-Q3, which sorts as text
        orders = {tuple(range(len(cells.texts)))}
    else:
        orders = {ranks for order in DATE_ORDERS if (ranks := _ranks(cells.texts, order))}
    if len(orders) != 1:
        return cells
    is_text, rank_of = cells.kinds == TEXT, np.array(orders.pop(), float)
    values = np.where(is_text, rank_of[np.nan_to_num(cells.values).astype(int)], np.nan)
    return Cells(is_text * np.uint8(DATE), values, [])


def _ranks(texts: Sequence[str], order: str) -> tuple[int, ...]:
    read = (readings(_as_a_day(text)) for text in texts)
    cells = (ways.get(order, ways.get(ANY)) for ways in read)
    moments = np.array(list(takewhile(lambda cell: isinstance(cell, datetime), cells)), object)
    is_whole = len(moments) == len(texts)
    return tuple(np.unique(moments, return_inverse=True)[1].tolist()) if is_whole else ()


def _as_a_day(text: str) -> str:
    month = _MONTH_AND_YEAR.fullmatch(text)
    return f"1 {month[1]} {month[2] or 2000}" if month else text


def joined(coarsest: Floats, *finer: Floats) -> Floats:
    """One time from a year and its parts, such as the month and the day."""
    for part in finer:
        values, ranks = np.unique(part, return_inverse=True)
        coarsest = coarsest * len(values) + ranks
    return coarsest
