"""The graph's inputs, and their encoding as `TableEncoder` does it."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from genbound.export.graph import Graph
from genbound.tables.cells import standard_cell
from genbound.tables.encoder import LARGEST, TableEncoder


def used_columns(encoder: TableEncoder) -> list[str]:
    ignored = set(encoder.ignored)
    return [name for name in encoder.columns if name not in ignored]


def spellings(encoder: TableEncoder) -> dict[str, dict[str, int]]:
    """For each column of categories, the code of each text that the export knows.

    ONNX cannot trim a text, fold its case or read a number in it, so the usual forms are listed.
    """
    found = {}
    for name, known in zip(encoder.columns, encoder.to_state()["categories"], strict=True):
        if known:
            texts = sorted({text for category in known for text in _forms(category)})
            alone = {"columns": [name], "kinds": ["category"], "categories": [known]}
            codes = TableEncoder.from_state(alone).transform(pd.DataFrame({name: texts}))[:, 0]
            found[name] = {t: int(code) for t, code in zip(texts, codes, strict=True) if code >= 0}
    return found


def _forms(category: str) -> list[str]:
    words = [category]
    if isinstance(number := standard_cell(category), float) and number.is_integer():
        words += [f"{int(number):0{width}}" for width in range(1, 6)]
        words += {0.0: ["false"], 1.0: ["true"]}.get(number, [])
    cases: tuple[Callable[[str], str], ...] = str, str.lower, str.upper, str.title, str.capitalize
    return [
        pad.format(case(word)) for word, case, pad in product(words, cases, ("{}", " {}", "{} "))
    ]


def encoded(g: Graph, encoder: TableEncoder) -> str:
    used, texts, columns = used_columns(encoder), spellings(encoder), []
    for name in used:
        if name in texts:
            keys, codes = list(texts[name]), list(map(float, texts[name].values()))
            table = {"keys_strings": keys, "values_floats": codes, "default_float": np.nan}
            columns.append(g.cast(g("LabelEncoder", g.input(name, object), **table), np.float64))
        else:
            columns.append(g.input(name, np.float64))
    # An ignored column has no input, so it borrows the first and is blanked.
    position = pd.Index(used).get_indexer(encoder.columns)
    X = g.columns(g("Concat", *columns, axis=1), position.clip(0))
    is_gap = g("Or", g("IsNaN", X), position < 0)
    return g("Where", is_gap, np.nan, g("Clip", X, -LARGEST, LARGEST))
