"""LPBoost: the weights of all voters from a linear programme, whose duals choose the next ones."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array, hstack
from sklearn.exceptions import ConvergenceWarning

from genbound.core.arrays import Floats, Mask
from genbound.core.errors import InputError, check_finite, check_setting
from genbound.core.progress import report_progress
from genbound.learners.boosting.booster import Booster
from genbound.learners.boosting.loops import Problem, Votes, WeakLearner

MOST_CELLS = 20_000_000
"""Rows times voters. Beyond it a programme takes minutes and gigabytes."""
_TOLERANCE = 1e-7  # that of HiGHS
_FIRST_VOTERS = 8
_WIDER = 0.15


@dataclass(eq=False, repr=False, kw_only=True)
class LPBoostClassifier(Booster):
    """Maximises the mean margin of the worst rows: the soft margin of Demiriz et al.

    A margin is 1 − 2 × the share of the votes against a row, for any number of classes. The other
    arguments and attributes are those of `AdaBoostClassifier`.

    Args:
        n_estimators: the most voters to try. Those that end with no weight are dropped.
        nu: the share of rows that may lie below the margin. 0 maximises the least margin.

    Attributes:
        soft_margin_: the optimum, which is the mean margin of the worst share `nu` of the rows.
        converged_: whether the weak learner found no voter that could raise it.

    Examples:
        >>> round(genbound.LPBoostClassifier(nu=0).fit([[0], [1], [2]], [0, 1, 0]).soft_margin_, 3)
        0.333
    """

    nu: float = 0.05
    cost, _name = "soft margin", "LPBoost"

    def _vote(self, learn: WeakLearner, problem: Problem) -> Votes:
        n_voters, prior = problem.n_rounds, problem.weights / problem.weights.sum()
        caps = prior / self.nu if self.nu else np.full(len(prior), np.inf)
        voters: dict[bytes, tuple[Any, Mask, float]] = {}  # by the rows that they get wrong
        best, chance = _Solution(np.ones(0), prior, 1.0), 1 - 1 / problem.n_classes
        self.converged_, tried = False, 0
        while tried < n_voters and not self.converged_:
            # A programme costs far more than a voter, so each is followed by a batch of them.
            weights, aim = best.row_weights, min(best.error, chance)
            for step in range(min(_FIRST_VOTERS + len(voters) // 3, n_voters - tried)):
                report_progress("boosting", tried, n_voters)
                voter, wrong = learn(weights)
                error, tried = float(weights @ wrong), tried + 1
                if step == 0 and voters and error >= best.error - _TOLERANCE:
                    self.converged_ = True
                    break
                voters.setdefault(np.packbits(wrong).tobytes(), (voter, wrong, error))
                if not wrong.any() or error >= aim - _TOLERANCE:
                    break
                weights = _shifted(weights if step else (weights + prior) / 2, wrong, aim, caps)
            if not self.converged_:
                misses = np.array([wrong for _, wrong, _ in voters.values()])
                best = _solve(misses, prior, caps)
        self.soft_margin_ = 1 - 2 * best.error
        # Votes that cancel out have a margin of 0, so only a positive one says much.
        nu = float(self.nu)
        enough = 0.5 if min(prior @ wrong for wrong in misses) < 0.5 - _TOLERANCE else chance
        unsound = best.error >= enough - _TOLERANCE
        while best.error >= enough - _TOLERANCE and 0 < nu < 1:
            nu = min(nu + _WIDER, 1.0)
            best = _solve(misses, prior, prior / nu * (1 + _TOLERANCE))
        if unsound:
            warnings.warn(
                f"LPBoost found no positive margin at nu={self.nu:g}, and its votes are those of "
                f"nu={nu:.2g}; raise nu or grow larger trees",
                ConvergenceWarning,
                stacklevel=4,
            )
        each = zip(voters.values(), best.votes, strict=True)
        return [(voter, vote, error) for (voter, _, error), vote in each if vote > _TOLERANCE**2]

    def _probabilities(self, scores: Floats) -> Floats:
        return scores / scores.sum(axis=1, keepdims=True)

    def _check_problem(self, problem: Problem) -> None:
        super()._check_problem(problem)
        if len(problem.weights) * problem.n_rounds > MOST_CELLS:
            raise InputError(
                f"LPBoost takes at most {MOST_CELLS:,} rows times voters, and this is "
                f"{len(problem.weights):,} times {self.n_estimators:,}; use fewer, or AdaBoost*"
            )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_share = 0 <= check_finite("nu", self.nu) < 1
        check_setting("nu", self.nu, is_share, "a share of the rows, from 0 to below 1")


class _Solution(NamedTuple):
    votes: Floats
    row_weights: Floats
    error: float
    """The least error that a known voter has under `row_weights`, which make it largest."""


def _solve(misses: Mask, prior: Floats, caps: Floats) -> _Solution:
    """The programme over row weights, whose duals are the votes. `misses` is [voter, row]."""
    # Rows that every voter treats alike are one variable.
    packed = np.ascontiguousarray(np.packbits(misses, axis=0).T)
    patterns = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, group = np.unique(patterns, return_index=True, return_inverse=True)
    n_voters, n_groups = len(misses), len(first)
    # In units of an average row, since the solver's tolerances are absolute.
    upper = np.append(np.bincount(group, caps) * n_groups, np.inf)
    found = linprog(
        np.append(np.zeros(n_groups), -1.0),
        A_ub=hstack([-csr_array(misses[:, first], dtype=np.float64), np.ones((n_voters, 1))]),
        b_ub=np.zeros(n_voters),
        A_eq=np.append(np.ones(n_groups), 0.0)[None],
        b_eq=[n_groups],
        bounds=np.column_stack([np.zeros(n_groups + 1), upper]),
        method="highs-ds",
        options={"presolve": False},
    )
    if not found.success:
        raise InputError(f"HiGHS could not solve LPBoost's programme ({found.message}); change nu")
    votes = np.maximum(-found.ineqlin.marginals, 0.0)
    weights = (np.maximum(found.x[:-1], 0.0) / np.bincount(group, prior))[group] * prior
    return _Solution(votes / votes.sum(), weights / weights.sum(), float(found.x[-1] / n_groups))


def _shifted(weights: Floats, wrong: Mask, aim: float, caps: Floats) -> Floats:
    """Weights under which this voter errs about as much as `aim`: a guess at the next duals."""
    error = weights @ wrong
    if 0 < error < aim:
        weights = np.minimum(weights * np.where(wrong, aim / error, (1 - aim) / (1 - error)), caps)
    return weights / weights.sum()
