"""The loss of each cell, and which cells a measure concerns.

An answer that is missing or is no known label counts against the claim: as the model's worst answer
in an upper bound, and as its best in a lower bound or for a baseline.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from genbound.certificate.goals import Goal
from genbound.certificate.plan import Plan
from genbound.certificate.records import ConstantGuess
from genbound.evaluate.answered import Answered
from genbound.evaluate.cells import Cells, count
from genbound.evaluate.histogram import level_key
from genbound.evaluate.labels import Labels
from genbound.evaluate.roles import (
    BAND,
    CELL,
    DOUBTFUL,
    LEVEL,
    RIVAL,
    STRATUM,
    UNANSWERED,
    baseline_role,
    guess_key,
)
from genbound.evaluate.strata import Strata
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

    def answered_from(self, band: int) -> "Scored":
        """The cells that reach this many of the thresholds."""
        if not band:
            return self
        chosen = self.cells.keys[BAND].codes >= band
        rival = None if self.rival is None else self.rival.where(chosen)
        return replace(self, cells=self.cells.where(chosen), rival=rival)


def score(
    one: Answered, goal: Goal, plan: Plan, cutoff: float | None, *, from_below: bool = False
) -> Scored:
    """`plan` is that for the `goal` alone."""
    labels, measure, ranks = one.by_goal.get(goal, one.labels), plan.measure, range(plan.k or 1)
    cells = labels.cells
    if measure.covers:
        assert cutoff is not None
        return Scored(_marked(one.covered_from(cutoff), True))
    if measure.is_numeric:  # the tally has scored these
        if from_below and UNANSWERED in cells.keys:
            cells = replace(cells, loss=cells.loss * (cells.keys[UNANSWERED].codes == 0))
        return Scored(_marked(cells, True))
    if measure.reads_scores:
        return _of_scores(one, plan)
    cells = cells if cutoff is None else one.at_cutoff(cutoff)
    truth, guesses = cells.keys[TRUTH], [cells.keys[guess_key(rank)].codes for rank in ranks]
    unknown, positive = (
        labels.unknown(guesses[0]),
        one.positive if measure.about_one_class else None,
    )
    answers = Answers(truth.codes, guesses, unknown, positive, truth.texts, labels.key_of)
    own = _at_best(answers, guesses, labels, plan)[0] if from_below else measure.term(answers)
    if measure.is_f1:
        cells = _with_key(cells, DOUBTFUL, unknown)
    if plan.baseline is None:
        return Scored(_with_term(cells, own), answers)
    guesses = [cells.keys[baseline_role(rank)].codes for rank in ranks]
    rival, said = _at_best(answers, guesses, labels, plan)
    if measure.goes_by_answer:
        as_said = replace(cells, keys={**cells.keys, guess_key(0): Coded(said, truth.texts)})
        as_said = _with_key(as_said, DOUBTFUL, False) if measure.is_f1 else as_said
        return Scored(_with_term(cells, own), answers, _with_term(as_said, rival))
    difference = own.loss.astype(float) - rival.loss
    return Scored(_with_term(cells, Term(difference, own.concerned)), answers)


def _of_scores(one: Answered, plan: Plan) -> Scored:
    """The Brier score is a loss like any other. The rest need the rows of whichever cells count."""
    cells, rows, truth = one.labels.cells, one.rows, one.labels.cells.keys[TRUTH]
    answers = Answers(truth.codes, [], np.zeros(0, bool), one.positive, truth.texts, str)
    position = Coded(np.arange(len(cells)), [""] * len(cells))
    if not plan.measure.is_graded:
        cells = _marked(replace(cells, keys={**cells.keys, CELL: position}), True)
        is_apart = plan.baseline and (plan.measure.goes_by_answer or plan.strata)
        return Scored(cells, answers, _with_key(cells, RIVAL, True) if is_apart else None)
    loss = np.square(rows.scores - one.is_positive)
    if plan.baseline is not None:
        loss -= np.square(rows.rival - one.is_positive)
    fine = count({CELL: Coded(rows.cells, position.texts), LEVEL: level_key(loss)}, loss=loss)
    keys = cells.where(fine.keys[CELL].codes).keys | {LEVEL: fine.keys[LEVEL]}
    return Scored(_marked(replace(fine, keys=keys), True), answers)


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
    return _with_key(cells, _CONCERNED, chosen)


def _with_key(cells: Cells, name: str, is_so: Any) -> Cells:
    mark = Coded(np.broadcast_to(is_so, len(cells)).astype(np.uint8), "01")
    return replace(cells, keys={**cells.keys, name: mark})


def constant_guess(scored: Scored, plan: Plan, strata: Strata | None) -> ConstantGuess | None:
    """The best single answer for these cells, where one can be compared with the model."""
    if plan.baseline or scored.answers is None:
        return None
    cells, weights, texts = scored.cells, scored.cells.n, scored.answers.texts
    if GROUP in cells.keys:
        groups = cells.keys[GROUP].codes
        weights = weights / np.bincount(groups, weights)[groups]
    if strata is not None:
        weights = weights * strata.weights[cells.keys[STRATUM].codes]
    sizes: Any = np.bincount(cells.keys[TRUTH].codes, weights, len(texts))
    best = plan.measure.constant_guess(sizes, scored.answers)
    return best and ConstantGuess(texts[best[0]], best[1])
