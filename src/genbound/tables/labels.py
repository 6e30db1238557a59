"""Class labels: when two spellings are one label, and whether a column holds classes at all."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from decimal import Context, Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genbound.core.arrays import Array
from genbound.core.errors import InputError, IsQuantity
from genbound.tables.cells import MISSING_MARKERS
from genbound.tables.limits import FEWEST_ROWS_TO_NAME, MAX_CLASSES
from genbound.tables.names import fold
from genbound.tables.notation import first_reading
from genbound.tables.options import ReadOptions
from genbound.tables.texts import Texts, in_arrow
from genbound.tables.units_and_totals import TOTAL_CAPTION
from genbound.tables.wording import SHOWN, listed, listed_texts, quoted

_NUMBER = re.compile(r"[+-]?(\d{1,50}\.?\d{0,50}|\.\d{1,50})(e[+-]\d\d?)?|[+-]?\d+,0", re.ASCII)
_GAP = re.compile(
    r"#(n/?[abdv]( n/a)?|\w+[!?])|err:\d+|n\.a|[(<\[](null|blank|empty|n/?a|none|missing)[)>\]]"
)
_CENTS = re.compile(r"-?[0-9]+,00")
_WHOLE = re.compile(r"-?[0-9]{1,50}")
_NOT_ITS_OWN_KEY = r"[^ -~]|^ |  |,|[ .]$|^(true|false|[0-9.+-]*(e[+-][0-9]+)?)$"
_TRUTH_VALUES = {"true": "1", "false": "0"}
_EXACT = Context(prec=200)
FEW_CLASSES = 20
"""More different numbers than this may be a quantity."""


def label_key(text: str) -> str:
    """What identifies a label: its text without regard to case, spacing or a final period.

    Numbers are compared by value, so `1`, `1.0` and `01` share the key `1`.
    """
    if text.isascii() and text.isalnum() and text[0] != "0":  # as most ids of groups are
        return text.lower()
    key = fold(text).replace("−", "-")
    if _NUMBER.fullmatch(key):
        number = Decimal(key.replace(",", "."))
        return format(number.normalize(_EXACT), "f") if number else "0"
    return key[:-1] if key.endswith(".") and key[-2:-1].isalpha() else key


def answer_key(text: str, exact: bool) -> str:
    """The key of a model's or a forecaster's label. They often write 1 and 0 for true and false."""
    if exact:
        return text.strip()
    key = label_key(text)
    return key[:-3] if "," in key and _CENTS.fullmatch(key) else _TRUTH_VALUES.get(key, key)


def answer_keys(cells: pa.Array) -> pa.Array:
    """Each text's loose `answer_key`. Most ids need only lose their capitals or leading zeros."""
    lower, digits = pc.ascii_lower(cells), pc.ascii_ltrim(cells, "0")
    is_whole = pc.and_(pc.ascii_is_decimal(digits), pc.less(pc.binary_length(cells), 50))
    keys = pc.if_else(is_whole, digits, lower)
    is_odd = pc.and_not(pc.match_substring_regex(lower, _NOT_ITS_OWN_KEY), is_whole)
    odd = [answer_key(text, False) for text in Texts(cells.filter(is_odd))]
    return pc.replace_with_mask(keys, is_odd, in_arrow(odd))


def class_keys(texts: Sequence[str], options: ReadOptions) -> list[str]:
    """Spellings share a key where their `answer_key` is one. A lone `true` keeps its own."""
    keys = [text.strip() if options.exact_labels else label_key(text) for text in texts]
    if options.exact_labels or options.is_version_1:
        return keys
    merged = {key: answer_key(key, exact=False) for key in keys}
    sharing = Counter(merged.values())
    return [merged[key] if sharing[merged[key]] > 1 else key for key in keys]


def missing_markers(texts: Collection[str]) -> list[str]:
    """Those labels that programs write for a missing value. Beside a plus, a dash is a minus."""
    markers = MISSING_MARKERS - {""} - ({"-", "--", "–"} if "+" in map(str.strip, texts) else set())
    short = ((text, fold(text)) for text in texts if len(text) < 40)
    return sorted(text for text, folded in short if folded in markers or _GAP.fullmatch(folded))


def check_classes(target: str, counts: dict[str, int]) -> None:
    """Refuse a target whose keys, with these numbers of rows, are no set of classes."""
    column, classes, rows = f"column {quoted(target)}", len(counts), sum(counts.values())
    if classes == 1:
        raise InputError(
            f"{column} has one class only, {quoted(next(iter(counts)))}; "
            "add rows of another class, or choose another --target"
        )
    cells = [first_reading(key) for key in list(counts)[: 2 * MAX_CLASSES]]
    numbers = [cell for cell in cells if isinstance(cell, float)]
    rarely_repeated = classes > rows / 2
    if len(numbers) >= 0.8 * len(cells):
        fractional = not all(number.is_integer() for number in numbers)
        # Class numbers run through a range, however many they are; prices and ages have gaps.
        scattered = max(numbers) - min(numbers) >= 2 * classes and classes > rows / 5
        many = classes > FEW_CLASSES
        if (many and (fractional or scattered)) or (rarely_repeated and classes > 5):
            raise IsQuantity(
                f"{column} holds {classes:,} different numbers in {rows:,} rows, which is a "
                "quantity and no class label; group it into classes, or let `fit` certify "
                "intervals, or a loss with --tolerance or --clip"
            )
    if classes > MAX_CLASSES:
        raise InputError(
            f"{column} has {classes:,} classes and the limit is {MAX_CLASSES:,}; "
            "merge classes, or choose another --target"
        )
    if classes == rows:
        raise InputError(
            f"no label in column {quoted(target)} occurs twice, so it names rows and not classes; "
            "choose another --target"
        )


def are_counts(labels: Array) -> bool:
    """Whether many whole numbers thin out towards the ends of their range, as no classes would."""
    cells = pd.Series(labels, dtype=object).value_counts()
    values = pd.to_numeric(cells.index, errors="coerce").to_numpy(float)
    if len(cells) <= FEW_CLASSES or np.isnan(values).any():
        return False
    apart = pd.Series(np.abs(values - np.average(values[:5], weights=cells.iloc[:5])))
    is_uneven = cells.iloc[0] > 10 * cells.iloc[-1]
    return bool(is_uneven and apart.corr(pd.Series(cells.to_numpy()), method="spearman") < -0.7)


def label_warnings(
    texts: Sequence[str], keys: Sequence[str], sizes: Mapping[str, float]
) -> list[str]:
    """What to tell the user about these distinct spellings, their keys, and each key's rows."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for text, key in zip(texts, keys, strict=True):
        spellings[key].append(text)
    fewest = min(FEWEST_ROWS_TO_NAME, 0.05 * sum(sizes.values()))  # fewer may be a stray cell
    merged = [same for key, same in spellings.items() if len(same) > 1 and sizes[key] >= fewest]
    warnings = []
    if merged:
        shown = listed([" = ".join(map(quoted, group[:SHOWN])) for group in merged])
        differ = any(len({text.strip() for text in group}) > 1 for group in merged)
        remedy = "; --exact-labels keeps them apart" if differ else ""
        warnings.append(f"read as one label: {shown}{remedy}")
    captions = (text for text, *_ in spellings.values() if "total" in fold(text))
    if markers := [text for text in captions if TOTAL_CAPTION.fullmatch(fold(text))]:
        warnings.append(
            f"{listed_texts(markers)} counts as a class; empty those cells if it means no label"
        )
    numbers = sorted(int(key) for key in spellings if _WHOLE.fullmatch(key))
    is_numbering = numbers[:1] in ([0], [1]) and numbers[-1] < 1.1 * len(numbers)
    if len(numbers) == len(spellings) > FEW_CLASSES and not is_numbering:
        warnings.append(
            f"each of the {len(numbers)} different numbers in the target counts as a class of its "
            "own; if they are a quantity, group them into classes"
        )
    return warnings
