"""Numbers and dates as people write them, and every way in which one cell can be read."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genbound.core.arrays import Floats, Mask
from genbound.tables.cells import DATE, MISSING, NUMBER, TEXT, Cell, Cells, standard_cell

Readings = dict[str, Cell]
"""A cell's value under each decimal mark or date order that can read it, or under ANY."""

ANY = ""
DECIMAL_MARKS = (".", ",")
DATE_ORDERS = ("dmy", "mdy")

_MAY_BE_LOCAL = re.compile(r"\d")
_AMOUNT = re.compile(
    r"(?P<before>[-+(]?) ?[$€£¥₹]? ?(?P<sign>[-+(]?)(?P<digits>[.,]?\d([\d.,' ]*\d)?)"
    r"(?P<exponent>[eE][+-]?\d{1,4})? ?(?P<unit>[%$€£¥₹]?)(?P<after>[-)]?)",
    re.ASCII,
)
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}([{group}' ])(\d{{3}}\2)*\d{{3}}"
        rf"|[1-9]\d?({group}\d\d)+{group}\d{{3}})([{mark}]\d+)?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
_IP_ADDRESS = re.compile(rf"{_OCTET}(\.{_OCTET}){{3}}")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_TYPOGRAPHY = str.maketrans("−–’", "--'")

_CURRENCY_NAMES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR"
_CURRENCY = re.compile(
    rf"(?<![^\W\d])({_CURRENCY_NAMES}|(kr|Fr|Rs)\.?|zł|Kč|(US|R|C|A)\$|[₩₽₺₪])(?![^\W\d])"
)
_WEEKDAY = re.compile(r"(?i)^(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?\.?,? ")
_DATE_WITHOUT_GAPS = re.compile(r"(?i)^(\d\d?)([a-z]{3})(\d{4}|\d\d)(?:[: ]|$)")
_DATE_WITH_ZONE = re.compile(r"(\w{3}, )?\d\d? \w{3} \d{4} [\d:]{5,8} (GMT|UTC|[+-]\d{4})")
_DATE = re.compile(
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<gap>[-/. ]|\. )(?P<b>\d{1,2}|[a-z]{3,9})(?:(?P=gap)|[,.]? )"
    r"(?P<c>\d{1,4})(?:(?:,? |t)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?)?",
    re.ASCII,
)
_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:end]: str(at) for at, name in enumerate(_NAMES.split(), 1) for end in (3, 4, 9)}
_TAG = r"^[\w.@#/+-]*\d[\w.@#/+-]*$"
_MAY_BE_A_VALUE = rf"(?i)^([^a-z]|e|kr|fr|rs|{_CURRENCY_NAMES}|{'|'.join(MONTHS)})*$"
_YEAR, _PART = r"(?P<year>(19|20)\d\d)", r"((?P<quarter>q[1-4])|[wm]?(?P<number>\d\d))"
_PARTS = re.compile(f"{_YEAR}[-/ ]?{_PART}"), re.compile(f"{_PART}[-/ ]{_YEAR}")
# After a space, two digits may as well be a day.
_MONTH_AND_YEAR = re.compile(r"^([a-z]{3,9})(?:-(\d\d)|[-/ ](\d{4}))$")


def plain_readings(cells: pa.Array) -> tuple[Mask, Mask]:
    """Which texts are whole numbers, and which stand for themselves. Others need `readings`.

    This is for columns of ids, which are too many to read one by one.
    """

    def fits(pattern: str) -> Mask:
        return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)

    is_whole = pc.ascii_is_decimal(cells).to_numpy(zero_copy_only=False)
    return is_whole, ~is_whole if is_whole.all() else fits(_TAG) & ~fits(_MAY_BE_A_VALUE)


def readings(text: str, is_version_1: bool = False) -> Readings:
    """Every value that `text` may stand for."""
    standard = standard_cell(text)
    if not isinstance(standard, str):
        if not isinstance(standard, float) or "." not in text:
            return {ANY: standard}
        return _number_readings(text.strip()) or {".": standard}
    if len(standard) > 60 or not _MAY_BE_LOCAL.search(standard):
        return {ANY: standard}
    plain = standard
    if not plain.isascii():
        # Only width is normalised: "10²" and "1½" must not become 102 and 11/2.
        narrow = (unicodedata.normalize("NFKC", c) if "！" <= c <= "～" else c for c in plain)
        plain = "".join(narrow).translate(_TYPOGRAPHY)
    if not is_version_1:
        if _DATE_WITH_ZONE.fullmatch(plain):
            with suppress(ValueError, OverflowError):
                return {ANY: standard_cell(parsedate_to_datetime(plain).isoformat())}
        day = _DATE_WITHOUT_GAPS.sub(r"\1 \2 \3 ", _WEEKDAY.sub("", plain)).strip()
        if day != plain:
            return _date_readings(day.lower()) or {ANY: standard}
        plain = _CURRENCY.sub("$", plain)
    return _number_readings(plain) or _date_readings(plain.lower()) or {ANY: standard}


def first_reading(text: str) -> Cell:
    """One value that `text` may stand for, where its kind matters more than the value."""
    return next(iter(readings(text).values()))


def is_money(number: str) -> bool:
    return any(sign.isalpha() or unicodedata.category(sign) == "Sc" for sign in number)


def _number_readings(text: str) -> Readings:
    amount = _AMOUNT.fullmatch(text)
    if amount is None or _IP_ADDRESS.fullmatch(text):
        return {}
    sign = _SIGNS.get(amount["before"] + amount["sign"] + amount["after"])
    if sign is None:
        return {}
    digits = amount["digits"]
    exponent = int((amount["exponent"] or "e0")[1:]) - 2 * (amount["unit"] == "%")
    found: Readings = {}
    for mark, pattern in _DIGITS.items():
        is_grouped_exponent = amount["exponent"] and not digits.replace(mark, "").isdigit()
        if pattern.fullmatch(digits) and not is_grouped_exponent:
            whole, _, fraction = digits.partition(mark)
            whole = "".join(filter(str.isdigit, whole))
            found[mark] = float(f"{sign}{whole}.{fraction}e{exponent}")
    return {ANY: found["."]} if len(found) == 2 and found["."] == found[","] else found


def _date_readings(text: str) -> Readings:
    parts = _DATE.fullmatch(text)
    if parts is None:
        return {}
    a, b, c = parts["a"], parts["b"], parts["c"]
    if a in MONTHS:
        orders = {ANY: (c, MONTHS[a], b)}
    elif b in MONTHS:
        orders = {ANY: (a, MONTHS[b], c) if len(a) == 4 else (c, MONTHS[b], a)}
    elif parts["gap"] == " " or (parts["gap"] != "/" and len(a + b + c) < 6):
        return {}  # a list of numbers, or a version such as 1.2.10
    elif len(a) == 4:
        orders = {ANY: (a, b, c)}
    else:
        orders = {"dmy": (c, b, a), "mdy": (c, a, b)}
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    rest = timedelta(minutes=int(parts["minute"] or 0), seconds=float(parts["second"] or 0))
    found: Readings = {}
    for order, (year, month, day) in orders.items():
        with suppress(ValueError, OverflowError):
            found[order] = datetime(_full_year(year), int(month), int(day), hour) + rest
    return {ANY: found["dmy"]} if len(found) == 2 and found["dmy"] == found["mdy"] else found


def _full_year(year: str) -> int:
    if len(year) == 2:
        return int(year) + (2000 if int(year) < 69 else 1900)
    return int(year) if len(year) == 4 else 0  # no date has year 0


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
