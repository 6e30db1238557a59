"""The loss of each cell, and which cells a measure concerns.

An answer that is missing or is no known label counts against the claim: as the model's worst answer
in an upper bound, and as its best in a lower bound or for a baseline.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genbound.certificate.plan import Plan
from genbound.certificate.records import ConstantGuess
from genbound.evaluate.cells import Cells
from genbound.evaluate.labels import Labels
from genbound.evaluate.roles import BAND, BASELINE, baseline_role, guess_key
from genbound.measures.measure import Answers, Term
from genbound.tables.batch import GROUP, TRUTH, Coded

_CONCERNED = "concerned"


@dataclass(frozen=True)
class Scored:
    """One candidate. With a baseline, the loss of `cells` is the difference of the two.

    Where each model concerns rows of its own, the baseline's are in `rival` instead.
    """

    cells: Cells
    answers: Answers | None = None
    rival: Cells | None = None

    @property
    def positive(self) -> str | None:
        if self.answers is None or self.answers.positive is None:
            return None
        return self.answers.texts[self.answers.positive]

    def answered_from(self, band: int) -> "Scored":
        """The cells that reach this many of the thresholds."""
        if not band:
            return self
        chosen = self.cells.keys[BAND].codes >= band
        rival = None if self.rival is None else self.rival.where(chosen)
        return replace(self, cells=self.cells.where(chosen), rival=rival)


def score(labels: Labels, plan: Plan, *, from_below: bool = False) -> Scored:
    cells, measure, ranks = labels.cells, plan.measure, range(plan.k or 1)
    if measure.is_numeric:  # the tally has scored these
        return Scored(_marked(cells, True))
    truth, guesses = cells.keys[TRUTH], [cells.keys[guess_key(rank)].codes for rank in ranks]
    positive = labels.positive(plan.positive) if measure.about_one_class else None
    unknown = labels.unknown(guesses[0])
    answers = Answers(truth.codes, guesses, unknown, positive, truth.texts, labels.key_of)
    own = _at_best(answers, guesses, labels, plan)[0] if from_below else measure.term(answers)
    if BASELINE not in cells.keys:
        return Scored(_with_term(cells, own), answers)
    guesses = [cells.keys[baseline_role(rank)].codes for rank in ranks]
    rival, said = _at_best(answers, guesses, labels, plan)
    if measure.goes_by_answer:
        as_said = replace(cells, keys={**cells.keys, guess_key(0): Coded(said, truth.texts)})
        return Scored(_with_term(cells, own), answers, _with_term(as_said, rival))
    difference = own.loss.astype(float) - rival.loss
    return Scored(_with_term(cells, Term(difference, own.concerned)), answers)


def _at_best(answers: Answers, guesses: Any, labels: Labels, plan: Plan) -> tuple[Term, Any]:
    """The term of these guesses if each doubtful one was the truth, and the first so mended."""
    is_clear = np.all([~labels.unknown(said) | (said == answers.positive) for said in guesses], 0)
    mended = [np.where(is_clear, said, answers.truth) for said in guesses]
    term = plan.measure.term(replace(answers, guesses=mended, unknown=np.zeros_like(is_clear)))
    return Term(term.loss * is_clear, term.concerned), mended[0]


def concerned(cells: Cells) -> Cells:
    return cells.where(cells.keys[_CONCERNED].codes == 1)


def _with_term(cells: Cells, term: Term) -> Cells:
    return _marked(cells.costing(term.loss), term.concerned)


def _marked(cells: Cells, chosen: Any) -> Cells:
    mark = Coded(np.broadcast_to(chosen, len(cells)).astype(np.uint8), "01")
    return replace(cells, keys={**cells.keys, _CONCERNED: mark})


def constant_guess(scored: Scored, plan: Plan) -> ConstantGuess | None:
    """The best single answer for these cells, where one can be compared with the model."""
    if plan.baseline or scored.answers is None:
        return None
    cells, weights, texts = scored.cells, scored.cells.n, scored.answers.texts
    if GROUP in cells.keys:
        groups = cells.keys[GROUP].codes
        weights = weights / np.bincount(groups, weights)[groups]
    sizes: Any = np.bincount(cells.keys[TRUTH].codes, weights, len(texts))
    best = plan.measure.constant_guess(sizes, scored.answers)
    return best and ConstantGuess(texts[best[0]], best[1])
