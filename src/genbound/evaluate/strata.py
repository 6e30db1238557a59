"""A stratified sample: how many rows of the population each draw stands for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from genbound.certificate.plan import Plan
from genbound.core.arrays import Floats
from genbound.core.errors import InputError
from genbound.evaluate.cells import Cells, count
from genbound.evaluate.roles import STRATUM, WEIGHT
from genbound.tables.batch import GROUP, Batch, Coded, missing, refuse_gaps
from genbound.tables.labels import answer_key
from genbound.tables.limits import MAX_CLASSES
from genbound.tables.wording import quoted

_FRACTION = re.compile(r"(?i)^(?!.*(inv|weight|wgt|ipw)).*(frac|prob|rate|percent|pct)")

Population = Mapping[str, float]
"""The size of each stratum, in draws, by its key."""


@dataclass(frozen=True)
class Strata:
    """Each array has an entry for each code of the cells' strata."""

    draws: Floats
    shares: Floats
    """Of the population."""

    @classmethod
    def of(cls, cells: Cells, plan: Plan, population: Population | None) -> Self:
        """The cells may be a part of the sample that shows the `population`."""
        drawn = _strata_in(cells, plan)
        sizes = pd.Series(population or drawn["draws"] * drawn["weight"])
        if len(few := sizes.index.difference(drawn.index[drawn["draws"] > 1])):
            raise InputError(
                f"fewer than two {plan.sampling.unit}s of the stratum {quoted(few[0])} would give "
                "the bound; draw more from it"
            )
        keys = [answer_key(text, plan.exact_labels) for text in cells.keys[STRATUM].texts]
        each = drawn["draws"], sizes / sizes.sum()
        return cls(*(column.reindex(keys, fill_value=0).to_numpy(float) for column in each))

    @cached_property
    def weights(self) -> Floats:
        """Of one draw, where the heaviest has 1."""
        each = self.shares / np.maximum(self.draws, 1)
        return each / each.max()

    def total(self, power: int = 1) -> float:
        return float(self.draws @ self.weights**power)


def weight_key(batch: Batch) -> Coded:
    refuse_gaps(batch, missing(batch.columns[STRATUM]), "stratum", "give each row its stratum")
    weights = batch.columns[WEIGHT]
    remedy = "give the number of population rows that it stands for"
    refuse_gaps(batch, ~((weights > 0) & (weights < 1e18)), "weight above 0", remedy)
    return Coded.from_values(weights)


def population_of(rows: Batch, plan: Plan) -> Population:
    keys = {role: rows.columns[role] for role in (STRATUM, GROUP) if role in rows.columns}
    drawn = _strata_in(count(keys | {WEIGHT: weight_key(rows)}), plan)
    return (drawn["draws"] * drawn["weight"]).to_dict()


def _strata_in(cells: Cells, plan: Plan) -> pd.DataFrame:
    def keys(role: str) -> np.ndarray:
        each = [answer_key(text, plan.exact_labels) for text in cells.keys[role].texts]
        return np.array(each, object)[cells.codes(role)]

    weights = np.array([float(text or "nan") for text in cells.keys[WEIGHT].texts])
    frame = pd.DataFrame({"stratum": keys(STRATUM), "draws": cells.n})
    frame["weight"] = weights[cells.codes(WEIGHT)]
    ranges = frame.groupby("stratum")["weight"].agg(["min", "max"])
    if len(ranges) > MAX_CLASSES:
        raise InputError(f"there are over {MAX_CLASSES:,} strata; name the column of strata")
    if len(uneven := ranges[ranges["max"] > ranges["min"] * (1 + 1e-9)]):
        low, high = uneven.iloc[0]
        raise InputError(
            f"the weights in the stratum {quoted(uneven.index[0])} run from {low:g} to {high:g}, "
            "so it is no simple random sample; name finer --strata"
        )
    are_fractions = ranges["min"].min() < ranges["max"].max() <= 1
    if len(ranges) > 1 and (are_fractions or _FRACTION.search(str(plan.weight))):
        raise InputError(
            f"column {quoted(str(plan.weight))} may hold the chances of being drawn, which are the "
            "inverse; give a column `weight` of the population rows that each row stands for"
        )
    if GROUP in cells.keys:
        frame = frame.assign(group=keys(GROUP), draws=1.0).drop_duplicates(["group", "stratum"])
        if frame["group"].duplicated().any() or not plan.sampling.can_grow:
            cause = f"a {plan.sampling.unit} must be drawn whole from one stratum"
            raise plan.sampling.refusal(cause, "draw the sample so")
    return frame.groupby("stratum").agg(draws=("draws", "sum"), weight=("weight", "first"))
