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
from genbound.evaluate import roles
from genbound.evaluate.answered import Answered
from genbound.evaluate.cells import Cells, count
from genbound.evaluate.histogram import level_key
from genbound.evaluate.labels import Labels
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
        chosen = self.cells.codes(roles.BAND) >= band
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
        return Scored(one.covered_from(cutoff).marked(_CONCERNED))
    if measure.is_numeric:  # the tally has scored these
        if from_below and roles.UNANSWERED in cells.keys:
            cells = replace(cells, loss=cells.loss * (cells.codes(roles.UNANSWERED) == 0))
        return Scored(cells.marked(_CONCERNED))
    if measure.reads_scores:
        return _of_scores(one, plan)
    cells = cells if cutoff is None else one.at_cutoff(cutoff)
    truth, guesses = cells.keys[TRUTH], [cells.codes(roles.guess_key(rank)) for rank in ranks]
    unknown = labels.unknown(guesses[0])
    positive = one.positive if measure.about_one_class else None
    answers = Answers(truth.codes, guesses, unknown, positive, truth.texts, labels.key_of)
    own = _at_best(answers, guesses, labels, plan)[0] if from_below else measure.term(answers)
    if measure.is_f1:
        cells = cells.marked(roles.DOUBTFUL, unknown)
    if plan.baseline is None:
        return Scored(_with_term(cells, own), answers)
    guesses = [cells.codes(roles.answer_role(None, rank)) for rank in ranks]
    rival, said = _at_best(answers, guesses, labels, plan)
    if measure.goes_by_answer:
        as_said = cells.having(roles.FIRST_GUESS, Coded(said, truth.texts))
        as_said = as_said.marked(roles.DOUBTFUL, False) if measure.is_f1 else as_said
        return Scored(_with_term(cells, own), answers, _with_term(as_said, rival))
    difference = own.loss.astype(float) - rival.loss
    return Scored(_with_term(cells, Term(difference, own.concerned)), answers)


def _of_scores(one: Answered, plan: Plan) -> Scored:
    """The Brier score is a loss like any other. The rest need the rows of whichever cells count."""
    cells, rows, truth = one.labels.cells, one.rows, one.labels.cells.keys[TRUTH]
    answers = Answers(truth.codes, [], np.zeros(0, bool), one.positive, truth.texts, str)
    position = Coded(np.arange(len(cells)), [""] * len(cells))
    if not plan.measure.is_graded:
        cells = cells.having(roles.CELL, position).marked(_CONCERNED)
        is_apart = plan.baseline and (plan.measure.goes_by_answer or plan.strata)
        return Scored(cells, answers, cells.marked(roles.RIVAL) if is_apart else None)
    loss = np.square(rows.scores - one.is_positive)
    if plan.baseline is not None:
        loss -= np.square(rows.rival - one.is_positive)
    keys = {roles.CELL: Coded(rows.cells, position.texts), roles.LEVEL: level_key(loss)}
    fine = count(keys, loss=loss)
    keys = cells.where(fine.codes(roles.CELL)).keys | {roles.LEVEL: fine.keys[roles.LEVEL]}
    return Scored(replace(fine, keys=keys).marked(_CONCERNED), answers)


def _at_best(answers: Answers, guesses: Any, labels: Labels, plan: Plan) -> tuple[Term, Any]:
    """The term of these guesses if each doubtful one was the truth, and the first so mended."""
    is_clear = np.all([~labels.unknown(said) | (said == answers.positive) for said in guesses], 0)
    mended = [np.where(is_clear, said, answers.truth) for said in guesses]
    term = plan.measure.term(replace(answers, guesses=mended, unknown=np.zeros_like(is_clear)))
    return Term(term.loss * is_clear, term.concerned), mended[0]


def concerned(cells: Cells) -> Cells:
    return cells.where(cells.codes(_CONCERNED) == 1)


def _with_term(cells: Cells, term: Term) -> Cells:
    return cells.costing(term.loss).marked(_CONCERNED, term.concerned)


def constant_guess(scored: Scored, plan: Plan, strata: Strata | None) -> ConstantGuess | None:
    """The best single answer for these cells, where one can be compared with the model."""
    if plan.baseline or scored.answers is None:
        return None
    cells, weights, texts = scored.cells, scored.cells.n, scored.answers.texts
    if GROUP in cells.keys:
        weights = weights / np.bincount(cells.codes(GROUP), weights)[cells.codes(GROUP)]
    if strata is not None:
        weights = weights * strata.weights[cells.codes(roles.STRATUM)]
    sizes: Any = np.bincount(cells.codes(TRUTH), weights, len(texts))
    best = plan.measure.constant_guess(sizes, scored.answers)
    return best and ConstantGuess(texts[best[0]], best[1])
