"""An encoder's checks of new rows, made for a whole table that comes in batches."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from genbound.core.arrays import Floats
from genbound.tables.cells import DATE, NUMBER, TEXT, split_cells
from genbound.tables.encoder import TableEncoder
from genbound.tables.wording import counted, quoted

SAMPLED_CELLS = 20_000
"""Whether a column is unreadable as a whole is judged on so many of its filled cells."""
_MOST_HELD = 2**23
_NOUNS = {NUMBER: "number", DATE: "date", TEXT: "known category"}


class Intake:
    """Making one reads all the `frames`, and stops at a column that is unreadable as a whole."""

    def __init__(self, encoder: TableEncoder, frames: Iterable[pd.DataFrame]) -> None:
        self._encoder = encoder
        sample = _sample(frames, encoder.columns)
        readable = encoder.readable(sample)
        self._respelt = [not readable[name].equals(sample[name]) for name in encoder.columns]
        self._is_empty = sample.isna().all()
        self._rows, self._lost = 0, Counter[int]()
        self._examples: dict[int, object] = {}

    def encode(self, frame: pd.DataFrame) -> Floats:
        frame, names = frame.copy(deep=False), self._encoder.columns
        for index in np.flatnonzero(self._respelt).tolist():
            frame[names[index]] = self._encoder.respelt(index, frame[names[index]])
        X = self._encoder.transform(frame)
        self._rows += len(frame)
        lost = np.isnan(X[:, : len(names)]) & frame.notna().to_numpy()
        for index in np.flatnonzero(lost.any(axis=0)).tolist():
            cells = frame[names[index]][lost[:, index]]
            self._lost[index] += len(cells)
            self._examples.setdefault(index, cells.iloc[0])
        return X

    def warnings(self) -> list[str]:
        """About all the rows encoded so far."""
        encoder, found = self._encoder, []
        ignored = encoder.ignored
        for index, name in enumerate(encoder.columns):
            if name in ignored:
                continue
            if self._rows >= 10 and self._is_empty[name]:
                found.append(f"column {quoted(name)} is empty throughout")
            if self._lost[index] and name not in encoder.prose:
                cells = split_cells(pd.Series([self._examples[index]], dtype=object))
                example = quoted(cells.spelling(cells.kinds[0], cells.values[0]))
                found.append(
                    f"column {quoted(name)} has {counted(self._lost[index], 'cell')} with no "
                    f"{_NOUNS[encoder.kinds[index]]}, such as {example}, treated as missing"
                )
        return found


def _sample(frames: Iterable[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """Each column's filled cells, or a draw from them that no cut into batches changes."""
    size, rng = min(SAMPLED_CELLS, _MOST_HELD // len(names)), np.random.default_rng(0)
    held = {name: pd.Series(dtype=float) for name in names}
    for frame in frames:
        for name, column in frame.set_axis(rng.random(len(frame))).items():
            if len(cells := column.dropna()):
                cells = pd.concat([held[name], cells]) if len(held[name]) else cells
                if len(cells) > size:
                    cells = cells[cells.index < np.partition(cells.index, size)[size]]
                held[name] = cells
    return pd.DataFrame({name: cells.reset_index(drop=True) for name, cells in held.items()})
