"""Texts that are copies of each other but for a greeting, a number or a few words."""

import re
from zlib import crc32

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from genbound.checks.finding import Dependence
from genbound.core.arrays import Rows, row_chunks
from genbound.tables.cells import TEXT, is_prose, split_cells
from genbound.tables.wording import quoted

# A replay must find the same cases, so these never change.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d_]+")
_MOST_WORDS, _FEWEST_PHRASES, _SHARED = 80, 5, 0.7
_MOST_TEXTS_TO_A_PHRASE = 30  # more make it a template's, or a figure of speech

_LEAST_SHARE, _LARGEST_CASE = 0.02, 0.2


def similar_codes(column: pd.Series) -> Rows:
    """Equal for texts that share most of the shorter one's rare runs of three words.

    A short text may well recur by chance, so it is a case of its own.
    """
    cells = split_cells(column)
    words = (_WORD.findall(text[: 20 * _MOST_WORDS].lower())[:_MOST_WORDS] for text in cells.texts)
    which, distinct = pd.factorize(np.array([*map(" ".join, words), ""], object))
    phrases = [_phrases(text.split()) for text in distinct]
    sizes = np.array(list(map(len, phrases)))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    _, at, texts = np.unique(np.concatenate(phrases), return_inverse=True, return_counts=True)
    is_rare = texts[at] <= _MOST_TEXTS_TO_A_PHRASE
    rare = np.bincount(owners[is_rare], minlength=len(sizes))
    entries = np.ones(is_rare.sum(), np.int32), (owners[is_rare], at[is_rare])
    has, links = sparse.csr_array(entries, (len(sizes), len(texts) + 1)), []
    others = has.T.tocsr()
    for part in row_chunks(len(sizes), 5_000):
        shared = (has[part] @ others).tocoo()
        one, other = shared.row + part.start, shared.col
        least = np.maximum(_FEWEST_PHRASES, _SHARED * np.minimum(rare[one], rare[other]))
        links.append(np.array([one, other])[:, shared.data >= least])
    pairs = np.hstack(links)
    graph = sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(sizes),) * 2)
    own = which[np.where(cells.kinds == TEXT, cells.values, -1).astype(np.intp)]
    cases = connected_components(graph, directed=False)[1][own]
    return pd.factorize(np.where(rare[own] >= _FEWEST_PHRASES, cases, -1 - np.arange(len(own))))[0]


def _phrases(words: list[str]) -> Rows:
    codes = np.array([crc32(word.encode(errors="replace")) for word in words], np.uint64)
    mixer = np.uint64(0x9E3779B97F4A7C15)
    return np.unique(((codes[:-2] * mixer + codes[1:-1]) * mixer + codes[2:]).view(np.int64))


def find_similar_texts(features: pd.DataFrame) -> Dependence | None:
    for name, column in features.items():
        if column.dtype.kind == "O" and is_prose(split_cells(column)):
            sizes = np.bincount(similar_codes(column))
            share = 1 - len(sizes) / len(column)
            if share >= _LEAST_SHARE and sizes.max() <= _LARGEST_CASE * len(column):
                evidence = f"{share:.0%} of the texts in {quoted(str(name))} nearly repeat another"
                return Dependence("copies", evidence, str(name))
    return None
