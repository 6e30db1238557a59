"""Texts that are copies of each other but for a greeting, a number or a few words."""

import re
from collections.abc import Sequence
from zlib import crc32

import numpy as np
import pandas as pd
import scipy  # which loads `sparse` on first use

from genbound.core.arrays import Rows, row_chunks
from genbound.tables.cells import TEXT, is_prose, split_cells

# A replay must find the same cases, so these never change.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\d_]+")
_LONGEST, _FEWEST_PHRASES, _SHARED = 3_000, 5, 0.7
_MOST_TEXTS_TO_A_PHRASE = 30  # more make it a template's, or a figure of speech
_LARGEST_CASE = 0.1  # of the rows; a larger one is a placeholder

_LEAST_SHARE = 0.02


def similar_codes(column: pd.Series) -> Rows:
    """Equal for texts that share most of the shorter one's rare runs of three words.

    A short text may well recur by chance, so it is a case of its own unless their counts deny that.
    """
    cells = split_cells(column)
    words = (_WORD.findall(text[:_LONGEST].lower()) for text in cells.texts)
    which, distinct = pd.factorize(np.array([*map(" ".join, words), ""], object))
    phrases = [_phrases(text.split()) for text in distinct]
    sizes = np.array(list(map(len, phrases)))
    owners = np.repeat(np.arange(len(sizes)), sizes)
    _, at, texts = np.unique(np.concatenate(phrases), return_inverse=True, return_counts=True)
    is_rare = texts[at] <= _MOST_TEXTS_TO_A_PHRASE
    rare = np.bincount(owners[is_rare], minlength=len(sizes))
    entries = np.ones(is_rare.sum(), np.int32), (owners[is_rare], at[is_rare])
    has, links = scipy.sparse.csr_array(entries, (len(sizes), len(texts) + 1)), []
    others = has.T.tocsr()
    for part in row_chunks(len(sizes), 5_000):
        shared = (has[part] @ others).tocoo()
        one, other = shared.row + part.start, shared.col
        least = np.maximum(_FEWEST_PHRASES, _SHARED * np.minimum(rare[one], rare[other]))
        links.append(np.array([one, other])[:, shared.data >= least])
    own = which[np.where(cells.kinds == TEXT, cells.values, -1).astype(np.intp)]
    cases = _components(np.hstack(links), len(sizes))[own]
    is_small = np.bincount(cases)[cases] <= max(_MOST_TEXTS_TO_A_PHRASE, _LARGEST_CASE * len(own))
    is_short = (rare < _FEWEST_PHRASES) & (distinct != "")
    is_case = (rare >= _FEWEST_PHRASES) | (is_short & _are_copied(own[is_short[own]]))
    return pd.factorize(np.where(is_small & is_case[own], cases, -1 - np.arange(len(own))))[0]


def _are_copied(codes: Rows) -> bool:
    """Whether more texts occur just k times than independent draws from any population allow.

    Such draws give each text a Poisson count. So if n(k) texts are expected k times, k!·n(k) is
    log-convex by Cauchy and Schwarz. Each root of a count gets two standard errors of slack.
    """
    texts = np.append(np.bincount(np.bincount(codes))[1:], 0)
    least, most, k = np.sqrt(texts).clip(1) - 1, np.sqrt(texts + 1) + 1, np.arange(2, len(texts))
    return bool(np.any(np.sqrt(k / (k + 1)) * least[1:-1] ** 2 > most[:-2] * most[2:]))


def _phrases(words: list[str]) -> Rows:
    codes = np.array([crc32(word.encode(errors="replace")) for word in words], np.uint64)
    mixer = np.uint64(0x9E3779B97F4A7C15)
    return np.unique(((codes[:-2] * mixer + codes[1:-1]) * mixer + codes[2:]).view(np.int64))


def repeating_texts(features: pd.DataFrame) -> tuple[str, ...]:
    """The columns of free text in which more than a few rows nearly repeat another."""
    texts = ((name, column) for name, column in features.items() if column.dtype.kind in "OSU")
    return tuple(
        str(name)
        for name, column in texts
        if is_prose(split_cells(column))
        and similar_codes(column).max() + 1 <= (1 - _LEAST_SHARE) * len(column)
    )


def joined_codes(partitions: Sequence[Rows]) -> Rows:
    """Equal for rows that any of these links, directly or through other rows."""
    rows = np.arange(len(partitions[0]))
    firsts = np.concatenate([np.unique(codes, return_index=True)[1][codes] for codes in partitions])
    return _components(np.array([np.tile(rows, len(partitions)), firsts]), len(rows))


def _components(pairs: Rows, size: int) -> Rows:
    graph = scipy.sparse.coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (size, size))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
