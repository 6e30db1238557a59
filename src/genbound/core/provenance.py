"""Which rows were used for what."""

import hashlib
import math
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from genbound.core.arrays import Rows
from genbound.core.errors import InputError

MAX_SEED = 2**32 - 1


def check_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= MAX_SEED:
        raise InputError(f"the seed is {seed!r}, but must be a whole number from 0 to {MAX_SEED}")
    return int(seed)


def derived_seed(given: int, content: bytes) -> int:
    """The seed for a draw among rows. One fixed shuffle is not independent of a sorted table."""
    return int.from_bytes(hashlib.sha256(b"%d " % given + content).digest()[:4])


@dataclass(frozen=True)
class Provenance:
    """A table's rows in two disjoint parts.

    Every theorem holds something fixed: a model, a prior, a class. `fixing` rows shaped that
    thing and the bound is computed on the `certifying` rows. With a `seed` we made the split
    ourselves; without one, the user declares that the certifying rows shaped nothing.
    """

    fixing: int
    certifying: int
    seed: int | None
    moved: tuple[int, ...] = ()
    """Those fixing rows that were picked by position instead of by the shuffle. δ pays for them."""
    given_seed: int | None = None
    """The user's seed, from which and from the table's content `seed` was derived."""
    unused: int = 0
    """Further rows of the table, which the sampling left out of both parts."""
    unlabelled: int = 0
    """Rows that were left out before all that, as they have no label."""

    def __post_init__(self) -> None:
        if min(self.fixing, self.unused, self.unlabelled) < 0 or self.certifying < 1:
            raise InputError("a certificate needs at least one certifying row; supply more rows")
        for seed in {self.seed, self.given_seed} - {None}:
            check_seed(seed)
        usable = {row for row in self.moved if 0 <= row < self.total}
        if len(usable) < len(self.moved) or len(usable) > self.fixing:
            raise InputError("the moved rows must be distinct fixing rows of the table")

    @property
    def kind(self) -> str:
        return "declared" if self.seed is None else "tracked"

    @property
    def total(self) -> int:
        return self.fixing + self.certifying

    @property
    def in_table(self) -> int:
        return self.total + self.unused

    def split(self) -> tuple[Rows, Rows]:
        """The positions of the fixing rows and of the certifying rows, each in shuffled order.

        This is the split of independent rows. Other samplings make their own from the seed.
        """
        # NumPy has frozen RandomState's stream, so any later version replays the same split.
        order = (
            np.arange(self.total)
            if self.seed is None
            else np.random.RandomState(self.seed).permutation(self.total)
        )
        order = order[np.argsort(~np.isin(order, self.moved), kind="stable")]
        return order[: self.fixing], order[self.fixing :]

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self), "moved": list(self.moved)}


def holdout_rows(n_rows: int, seed: int, share: float | None = None) -> Provenance:
    """A split of so many independent draws. A larger `share` held out only shortens the rest."""
    if n_rows < 2:
        raise InputError("1 sample cannot both train and certify a model; supply more rows")
    share = share or (0.4 if n_rows < 1_000 else 0.3 if n_rows < 10_000 else 0.25)
    held = min(math.ceil(share * n_rows), n_rows - 1)
    return Provenance(n_rows - held, held, seed)
