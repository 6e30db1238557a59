"""A table's encoding, with further columns for those that hold free text."""

from dataclasses import dataclass
from typing import Any, Self
from zlib import crc32

import numpy as np
import pandas as pd

from genbound.checks import vocabulary
from genbound.core.arrays import Array, Floats, Mask
from genbound.core.errors import InputError
from genbound.core.sample import Sample
from genbound.core.saved import State, require, value_field
from genbound.learners.blend.ridge import indicators
from genbound.learners.blend.training_set import holds_numbers, strata_of
from genbound.learners.folds import deal, usable_groups
from genbound.learners.text.ngrams import Lexicon, fit_lexicons
from genbound.learners.text.sentences import SentenceEncoder
from genbound.tables import TableEncoder
from genbound.tables.cells import TEXT, is_prose, split_cells

_FOLDS = 5


@dataclass(eq=False, repr=False)
class TextEncoder(TableEncoder):
    lexicons: dict[int, list[Lexicon]]
    """For each column of text, by position. Without a hold-out there are none."""
    backbone: SentenceEncoder | None

    @property
    def ignored(self) -> list[str]:
        return [name for name in super().ignored if name not in self.prose]

    @property
    def prose(self) -> list[str]:
        return [self.columns[index] for index in self.lexicons]

    @property
    def categorical(self) -> Mask:
        added = sum(own[0].weights.shape[2] for own in self.lexicons.values() if own)
        added += 0 if self.backbone is None else self.backbone.width * len(self.lexicons)
        return np.append(super().categorical, np.zeros(added, bool))

    def transform(self, frame: pd.DataFrame, scores: dict[int, Floats] | None = None) -> Floats:
        """Training rows get `scores` from lexicons that did not see them."""
        parts: list[Array] = [super().transform(frame)]
        for index, texts in self._texts(frame).items():
            if own := self.lexicons[index]:
                each = [scores[index]] if scores else [one.scores(texts) for one in own]
                parts.append(np.sum(each, axis=0))
            parts += [] if self.backbone is None else [self.backbone.embed(texts)]
        return np.hstack(parts)

    def identities(self, frame: pd.DataFrame) -> Floats:
        sums = ([crc32(t.encode(errors="replace")) for t in c] for c in self._texts(frame).values())
        return np.column_stack([super().transform(frame), *sums])

    def _texts(self, frame: pd.DataFrame) -> dict[int, list[str]]:
        found = {index: column for index, column in self._select(frame) if index in self.lexicons}
        return {index: _as_texts(found[index]) for index in self.lexicons}

    def to_state(self) -> State:
        texts = [
            {"column": index, "lexicons": [one.to_state() for one in own]}
            for index, own in self.lexicons.items()
        ]
        backbone = self.backbone and self.backbone.to_state()
        return super().to_state() | {"texts": texts, "backbone": backbone}

    @classmethod
    def from_state(cls, state: State) -> Self:
        plain, lexicons = TableEncoder.from_state(state), {}
        for saved in value_field(state, "texts", list):
            own = list(map(Lexicon.from_state, value_field(saved, "lexicons", list)))
            lexicons[index := value_field(saved, "column", int)] = own
            fits = 0 <= index < len(plain.columns)
            fits &= len({one.weights.shape[2] for one in own}) < 2
            require(fits, "texts", "does not fit the columns")
        backbone = state.get("backbone") and SentenceEncoder.from_state(state["backbone"])
        return cls(**vars(plain), lexicons=lexicons, backbone=backbone or None)


def with_texts(
    plain: TableEncoder, sample: Sample, y: Array | None
) -> tuple[Any, dict[int, Floats]]:
    """An encoder that also reads any free text, and the sample's cross-fitted scores for it.

    Without `y`, the classes' positions or numbers, only a backbone reads text.
    """
    columns = (split_cells(column) for _, column in sample.features.items())
    prose = [
        index
        for index, (name, cells) in enumerate(zip(plain.columns, columns, strict=True))
        if is_prose(cells) and (sample.keep_rows or not vocabulary.names_person(name))
    ]
    if sample.backbone is not None and not prose:
        raise InputError("--backbone encodes free text or images, and this table has no free text")
    if not prose or (y is None and sample.backbone is None):
        return plain, {}
    backbone = None if sample.backbone is None else SentenceEncoder(sample.backbone)
    state = plain.to_state()
    for index in prose:
        state["kinds"][index], state["categories"][index] = "category", []
    blank = vars(TableEncoder.from_state(state))
    encoder, scores = TextEncoder(**blank, lexicons={at: [] for at in prose}, backbone=backbone), {}
    if y is not None:
        strata = strata_of(y)
        folds = deal(strata, usable_groups(sample.groups, strata), _FOLDS)
        ranks = pd.Series(y).rank(pct=True).to_numpy() if holds_numbers(y) else y
        targets = indicators(ranks, int(strata.max()) + 1)
        targets = targets[:, 1:] if targets.shape[1] == 2 else targets
        for index, texts in encoder._texts(sample.features).items():
            encoder.lexicons[index], scores[index] = fit_lexicons(
                texts, targets, folds, sample.owners
            )
    return encoder, scores


def _as_texts(column: pd.Series) -> list[str]:
    """A cell that is a number or a date is no text."""
    cells = split_cells(column)
    each = zip(cells.kinds.tolist(), cells.values.tolist(), strict=True)
    return [cells.texts[int(value)] if kind == TEXT else "" for kind, value in each]
