"""The loss of each cell, and which cells a measure concerns.

An answer that is missing or is no known label counts against the model: as its worst answer, and as
a baseline's best.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genbound.certificate.measure import ABOUT_ONE_CLASS
from genbound.certificate.plan import Plan
from genbound.certificate.records import ConstantGuess
from genbound.core.errors import InputError
from genbound.evaluate.cells import Cells
from genbound.evaluate.labels import Labels
from genbound.evaluate.tally import BASELINE, FIRST_GUESS, GROUP, TRUTH, guess_key
from genbound.tables.batch import Coded
from genbound.tables.wording import quoted

CONCERNED = "concerned"
_MOST_GUESSES_PRICED = 100
Codes = NDArray[Any]


@dataclass(frozen=True)
class Scored:
    """One candidate. The key `CONCERNED` marks the cells over which the measure averages."""

    cells: Cells
    labels: Labels
    positive: int | None = None

    @property
    def label(self) -> str | None:
        return None if self.positive is None else self.cells.keys[TRUTH].texts[self.positive]


def score(labels: Labels, plan: Plan) -> Scored:
    cells = labels.cells
    if plan.is_numeric:
        return Scored(_marked(cells, np.ones(len(cells), bool)), labels)
    truth, said = cells.keys[TRUTH].codes, cells.keys[FIRST_GUESS].codes
    for rank in range(1, plan.k or 1):
        said = np.where(cells.keys[guess_key(rank)].codes == truth, truth, said)
    positive = labels.positive(plan.positive) if plan.metric in ABOUT_ONE_CLASS else None
    concerned, loss = np.ones(len(cells), bool), _losses(labels, plan, truth, said, positive)
    if plan.metric == "recall":
        concerned = truth == positive
    elif plan.metric == "false-positive-rate":
        concerned = truth != positive
    elif plan.metric == "precision":
        concerned = (said == positive) | (labels.unknown(said) & (truth != positive))
    if BASELINE in cells.keys:
        rival = cells.keys[BASELINE].codes
        is_clear = ~labels.unknown(rival) | (rival == positive)
        loss -= _losses(labels, plan, truth, rival, positive) * is_clear
    return Scored(_marked(cells.costing(loss), concerned), labels, positive)


def _marked(cells: Cells, concerned: NDArray[np.bool_]) -> Cells:
    return replace(cells, keys={**cells.keys, CONCERNED: Coded(concerned.view(np.uint8), "01")})


def concerned(cells: Cells) -> Cells:
    return cells.where(cells.keys[CONCERNED].codes == 1)


def _losses(labels: Labels, plan: Plan, truth: Codes, said: Codes, positive: int | None) -> Codes:
    if plan.metric == "false-positive-rate":
        return ((said == positive) | labels.unknown(said)).astype(float)
    if plan.costs is None:
        return (said != truth).astype(float)
    texts, key_of = labels.cells.keys[TRUTH].texts, labels.key_of
    costs = {(key_of(t), key_of(p)): c for t, row in plan.costs.items() for p, c in row.items()}
    priced = {key for pair in costs for key in pair}

    def cost(true_code: int, said_code: int) -> float:
        pair = key_of(texts[true_code]), key_of(texts[said_code])
        if pair in costs or true_code == said_code:
            return costs.get(pair, 0.0)
        if pair[1] not in priced and said_code not in truth:
            return plan.cap
        raise InputError(
            f"the costs lack that of saying {quoted(texts[said_code])} for "
            f"{quoted(texts[true_code])}; add it"
        )

    pairs, positions = np.unique(truth * len(texts) + said, return_inverse=True)
    return (
        np.array([cost(*divmod(pair, len(texts))) for pair in pairs.tolist()])[positions] / plan.cap
    )


def constant_guess(scored: Scored, cells: Cells, plan: Plan) -> ConstantGuess | None:
    """The best single answer for these cells, where one can be compared with the model."""
    if plan.baseline or plan.metric not in ("error", "precision", "balanced-error", "cost"):
        return None
    truth, weights = cells.keys[TRUTH], cells.n
    if GROUP in cells.keys:
        groups = cells.keys[GROUP].codes
        weights = weights / np.bincount(groups, weights)[groups]
    sizes = np.bincount(truth.codes, weights, len(truth.texts))
    classes = np.flatnonzero(sizes)
    best = int(sizes.argmax()) if scored.positive is None else scored.positive
    error = (sizes.sum() - sizes[best]) / sizes.sum()
    if plan.metric == "balanced-error":
        error = 1 - 1 / len(classes)
    elif plan.metric == "cost":
        guesses = classes[:_MOST_GUESSES_PRICED].tolist()
        try:
            each = [
                _losses(scored.labels, plan, classes, np.full_like(classes, guess), None)
                for guess in guesses
            ]
        except InputError:  # a confusion that the model never makes needs no cost
            return None
        means = plan.cap * (np.array(each) @ sizes[classes]) / sizes.sum()
        best, error = guesses[means.argmin()], means.min()
    return ConstantGuess(truth.texts[best], float(error))
