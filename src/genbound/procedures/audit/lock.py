"""The lock: all that a certificate depends on but the labels, in one file with one fingerprint."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from genbound.certificate.plan import Plan
from genbound.certificate.records import DataRecord, Origin
from genbound.core.errors import InputError, refusing
from genbound.evaluate.outside import Candidate
from genbound.evaluate.roles import BASELINE, STRATUM
from genbound.store.archive import digest
from genbound.tables.batch import GROUP, Batch, Coded
from genbound.tables.joining import ID

LOCK_FILE, ROWS_FILE = "lock.json", "rows.csv"
ROW_NUMBER = "row"
"""The labellers' column of ids, where the population has none."""
_FORMAT_VERSION = 1
_AFTER_THE_SEED = ("seed", "texts", "numbers", "warnings", "genbound_version")


@dataclass(frozen=True)
class Design:
    draws: tuple[int, ...]
    """From each stratum."""
    column: str | None = None
    """That whose values are the strata."""
    edges: tuple[float, ...] | None = None
    """Or the scores that divide the rows which the model does not call positive."""
    score: str | None = None
    """The column of those scores, unless a model gives them."""


@dataclass(frozen=True, kw_only=True)
class Lock:
    format_version: int = _FORMAT_VERSION
    genbound_version: str
    plan: Plan
    population: DataRecord
    origin: Origin
    candidates: tuple[Candidate, ...]
    baseline: Candidate | None
    classes: tuple[str, ...]
    """All that the labels may have: those named, or else those of the model and the costs."""
    warnings: tuple[str, ...]
    seed: int
    design: Design
    texts: dict[str, list[str]]
    """By role, a cell for each drawn row. A row that was drawn twice is here twice."""
    numbers: dict[str, list[str]]
    """As text, since JSON has no missing or infinite number."""

    @cached_property
    def rows(self) -> Batch:
        texts = {role: Coded.from_values(np.array(t, object)) for role, t in self.texts.items()}
        numbers = {role: np.array(cells, float) for role, cells in self.numbers.items()}
        [length] = set(map(len, (self.texts | self.numbers).values()))
        return Batch(texts | numbers, range(1, length + 1))

    @property
    def commitment(self) -> str:
        """The hash of all that is settled before the seed: population, plan, design and model."""
        fixed = {k: v for k, v in msgspec.to_builtins(self).items() if k not in _AFTER_THE_SEED}
        return digest(json.dumps(fixed, sort_keys=True).encode())

    def to_json(self) -> bytes:
        """On one line, so that no change of line endings alters its hash."""
        return json.dumps(msgspec.to_builtins(self), allow_nan=False).encode()


def read_lock(folder: Path) -> tuple[Lock, str]:
    """With its fingerprint."""
    path = folder / LOCK_FILE if folder.is_dir() else folder
    if not path.is_file():
        raise InputError(f"{folder} holds no {LOCK_FILE}; name a folder that `sample` wrote")
    damage = ValueError, TypeError, LookupError, RecursionError, msgspec.ValidationError
    with refusing(f"{path} is no lock, or is damaged", "restore the original file", *damage):
        saved = json.loads(content := path.read_bytes())
        if saved["format_version"] > _FORMAT_VERSION:
            raise InputError(f"{path} is no lock that this genbound reads; check it, or upgrade")
        lock = msgspec.convert(saved, Lock)
        lock.rows.columns[ID], lock.candidates[0]
        said = () if lock.plan.measure.is_numeric else ("answer", BASELINE)
        words = ID, GROUP, STRATUM, "slice", *said
        for role in (*lock.texts, *lock.numbers):
            if role in (lock.numbers if role.startswith(words) else lock.texts):
                raise ValueError(f"{role!r} has cells of the wrong kind")
    return lock, digest(content)
