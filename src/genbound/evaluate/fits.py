"""How well each row's truth fits the model's answer, for intervals and sets."""

from functools import partial

import numpy as np

from genbound.certificate.plan import Plan
from genbound.core.arrays import Array, Floats
from genbound.core.errors import InputError
from genbound.evaluate.roles import answer_role, chance_role, end_roles, spread_role
from genbound.measures.coverage import inclusion_scores
from genbound.tables.batch import TRUTH, Batch, refuse_gaps
from genbound.tables.labels import answer_key
from genbound.tables.wording import listed_texts

_FARTHEST = 1e150


def has_own_cover(batch: Batch, candidate: int) -> bool:
    return end_roles(candidate)[0] in batch.columns


def fits_of(batch: Batch, candidate: int, plan: Plan) -> tuple[Floats, Array]:
    """Each row's fit, which must reach a cut-off for it to be covered; and what sets its size."""
    columns = batch.columns
    if not plan.measure.is_numeric:
        return _fits_of_classes(batch, candidate, plan)
    if has_own_cover(batch, candidate):  # the fit is minus one inside, as at a reach of 1
        lower, upper = (columns[role] for role in end_roles(candidate))
        is_inside = (lower <= columns[TRUTH]) & (columns[TRUTH] <= upper)
        return np.where(is_inside, -1.0, -2.0), np.nan_to_num(upper - lower) / 2
    spreads = columns.get(spread_role(candidate), np.ones(len(batch)))
    remedy = "give each prediction a number that grows with its likely miss"
    refuse_gaps(batch, ~((spreads > 0) & (spreads < _FARTHEST)), "spread above 0", remedy)
    with np.errstate(all="ignore"):
        misses = np.abs(columns[TRUTH] - columns[answer_role(candidate)]) / spreads
    return np.where(misses < _FARTHEST, -misses, -np.inf), spreads


def _fits_of_classes(batch: Batch, candidate: int, plan: Plan) -> tuple[Floats, Array]:
    columns, start = batch.columns, chance_role(candidate)
    names = [role.removeprefix(start) for role in columns if role.startswith(start)]
    if len(names) < 2:
        raise InputError("sets need each class's probability; give --probabilities, or a model")
    chances = np.column_stack([columns[start + name] for name in names])
    if ((chances < 0) | (chances > 1)).any():
        raise InputError("sets need probabilities, from 0 to 1; convert the scores")
    truth, key_of = columns[TRUTH], partial(answer_key, exact=plan.exact_labels)
    known = {key_of(name): at for at, name in enumerate(names)}
    exact = {name.strip(): at for at, name in enumerate(names)}
    each = [exact.get(text.strip(), known.get(key_of(text), -1)) for text in truth.texts]
    if ((own := np.array(each)[truth.codes]) < 0).all():
        classes = listed_texts(names)
        raise InputError(f"the truth has none of the classes {classes}; check --classes")
    scores = inclusion_scores(chances)
    scores[np.isnan(chances).any(axis=1)] = -np.inf
    return np.where(own < 0, -np.inf, scores[np.arange(len(own)), own]), scores
