"""A column as points in time, however they are written."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

import numpy as np

from genbound.core.arrays import Floats
from genbound.tables.cells import DATE, MISSING, NUMBER, TEXT, Cells
from genbound.tables.notation import ANY, DATE_ORDERS, MONTHS, readings

_YEAR, _PART = r"(?P<year>(19|20)\d\d)", r"((?P<quarter>q[1-4])|[wm]?(?P<number>\d\d))"
_PARTS = re.compile(f"{_YEAR}[-/ ]?{_PART}"), re.compile(f"{_PART}[-/ ]{_YEAR}")
# After a space, two digits may as well be a day.
_MONTH_AND_YEAR = re.compile(r"^([a-z]{3,9})(?:-(\d\d)|[-/ ](\d{4}))$")


def with_texts_as_times(cells: Cells) -> Cells:
    """A column of texts as their ranks in time, if all are times and one order fits them."""
    if not cells.texts or not np.isin(cells.kinds, (MISSING, TEXT)).all():
        return cells
    texts, kind = [text.lower() for text in cells.texts], DATE
    if all(text in MONTHS for text in texts):
        orders, kind = {tuple(int(MONTHS[text]) for text in texts)}, NUMBER
    else:
        orders = {ranks for order in DATE_ORDERS if (ranks := _ranks(texts, order))}
    if len(orders) != 1:
        return cells
    is_text, rank_of = cells.kinds == TEXT, np.array(orders.pop(), float)
    values = np.where(is_text, rank_of[np.nan_to_num(cells.values).astype(int)], np.nan)
    return Cells(is_text * np.uint8(kind), values, [])


def _ranks(texts: Sequence[str], order: str) -> tuple[int, ...]:
    moments = list(takewhile(bool, (_sortable(text, order) for text in texts)))
    is_whole = len(moments) == len(texts)
    return tuple(np.unique(moments, return_inverse=True)[1].tolist()) if is_whole else ()


def _sortable(text: str, order: str) -> str:
    if part := _PARTS[0].fullmatch(text) or _PARTS[1].fullmatch(text):
        return part["year"] + (part["quarter"] or part["number"])
    ways = readings(_MONTH_AND_YEAR.sub(r"1 \1 \2\3", text))
    return str(cell) if isinstance(cell := ways.get(order, ways.get(ANY)), datetime) else ""


def joined(coarsest: Floats, *finer: Floats) -> Floats:
    """One time from a year and its parts, such as the month and the day."""
    for part in finer:
        values, ranks = np.unique(part, return_inverse=True)
        coarsest = coarsest * len(values) + ranks
    return coarsest
