"""Votes of fixed voters whose weights have a Dirichlet posterior."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np

from genbound import bounds
from genbound.core.arrays import Floats, Labels
from genbound.core.saved import Known, between, require
from genbound.learners.self_certifying import BoundRows, Findings, Randomized, SelfCertifying
from genbound.learners.votes.dirichlet_search import THETAS, Search
from genbound.learners.votes.voters import TreeVote, fixed_voters, mistakes, score_chunks
from genbound.trees.forest import Forest

# Shared equally by the voters. Saved models are replayed with it, so it must never change.
PRIOR_TOTAL = 1.0
_LARGEST_PARAMETER = 1e6
# The most voters that leave the prior, steps of descent, and ballots that the search looks at.
_EFFORT = {"low": (9, 6, 1e6), "normal": (150, 40, 2e7), "high": (400, 100, 6e7)}
_FEWEST_ROWS_SEARCHED, _MOST_ROWS_SEARCHED = 1_000, 30_000


class _Weighted(TreeVote, frozen=True):
    alpha: Annotated[Floats, "trees.n_trees", between(0, _LARGEST_PARAMETER)]
    _wording: ClassVar[str]

    def votes(self, X: Floats) -> Floats:
        return np.vstack(list(self._scores(X)))

    def _scores(self, X: Floats) -> Iterator[Floats]:
        """By row and class, the sum of the parameters of the voters that name it."""
        vote = self.trees.weighted(self.alpha)
        return score_chunks(vote, X, range(vote.n_trees), self.n_classes)

    def _right_and_wrong(self, rows: BoundRows) -> Floats:
        sums, start = [], 0
        for scores in self._scores(rows.X):
            is_label = rows.y[start : start + len(scores), None] == np.arange(self.n_classes)
            sums.append([(scores * is_label).sum(axis=1), (scores * ~is_label).sum(axis=1)])
            start += len(scores)
        return np.hstack(sums)

    def _kl(self) -> float:
        return bounds.kl_dirichlet(self.alpha, _prior(self.trees))

    def describe(self) -> str:
        heaviest_first = np.sort(self.alpha)[::-1].cumsum()
        leading = 1 + np.searchsorted(heaviest_first, 0.9 * heaviest_first[-1])
        voters = f"{len(self.alpha):,} fixed stumps or trees (90% of the weight is on {leading:,})"
        return self._wording.format(voters)

    def _check(self, known: Known) -> None:
        super()._check(known)
        require(self.alpha >= _prior(self.trees), "alpha", "holds a weight below the prior's")


class DrawnWeights(_Weighted, frozen=True):
    """The vote draws its weights afresh for every row."""

    _wording = "a vote of {}, with Dirichlet weights drawn for each row"

    def evidence(self, rows: BoundRows) -> Findings:
        risk = float(np.mean(bounds.vote_dirichlet_loss(*self._right_and_wrong(rows))))
        return {"dirichlet-vote": {"risk": risk, "kl": self._kl(), "n": len(rows.y)}}

    def predict(self, X: Floats, rng: np.random.Generator) -> Labels:
        """Summed by class, Dirichlet weights are proportional to independent gamma draws."""

        def winners(scores: Floats) -> Labels:
            # In logarithms, since a draw with a tiny shape would underflow to a tie.
            with np.errstate(divide="ignore"):
                shrink = rng.exponential(size=scores.shape) / scores
            return (np.log(rng.gamma(scores + 1)) - shrink).argmax(axis=1)

        return np.concatenate([winners(scores) for scores in self._scores(X)])


class MeanWeights(_Weighted, frozen=True):
    """The vote uses the posterior's mean weights, and its margins pay for that."""

    theta: Annotated[float, lambda theta, _: theta in THETAS]  # the grid that the bound pays for
    _wording = "a weighted vote of {}"

    def evidence(self, rows: BoundRows) -> Findings:
        right, wrong = self._right_and_wrong(rows)
        total = float(self.alpha.sum())
        losses = bounds.margin_dirichlet_loss((right - wrong) / (right + wrong), self.theta, total)
        measured = {"risk": float(np.mean(losses)), "theta": self.theta, "concentration": total}
        paid = {"kl": self._kl(), "n": len(rows.y), "grid_size": len(THETAS)}
        return {"dirichlet-margin": measured | paid}

    def predict(self, X: Floats) -> Labels:
        return np.concatenate([scores.argmax(axis=1) for scores in self._scores(X)])


class _DirichletLearner(SelfCertifying):
    def _search(self, rows: BoundRows, delta: float) -> tuple[Forest, Floats, float]:
        """The voters, the posterior's parameters and θ."""
        voters = fixed_voters(rows, np.random.RandomState(self.random_state))
        alpha, (most_voters, steps, ballots) = _prior(voters), _EFFORT[self.effort]
        searched = int(np.clip(ballots / len(alpha), _FEWEST_ROWS_SEARCHED, _MOST_ROWS_SEARCHED))
        wrong = mistakes(voters, rows.X[:searched], rows.y[:searched])
        search = Search(wrong, float(alpha[0]), len(rows.y), delta, not self.randomized, steps)
        best = search.best(most_voters)
        alpha[best.voters] += best.extra
        return voters, alpha, best.theta


class StochasticVote(_DirichletLearner, Randomized):
    _model_type = DrawnWeights
    _theorems = ("dirichlet-vote",)

    def _train(self, rows: BoundRows, delta: float) -> DrawnWeights:
        voters, alpha, _ = self._search(rows, delta)
        return DrawnWeights(*rows.shape, voters, alpha)


class DirichletMarginVote(_DirichletLearner):
    _model_type = MeanWeights
    _theorems = ("dirichlet-margin",)

    def suits(self, fixing_X: Floats, n_rows: int, n_classes: int) -> bool:
        """A margin counts every wrong voter against the label, which many classes make hopeless."""
        return n_classes == 2

    def _train(self, rows: BoundRows, delta: float) -> MeanWeights:
        voters, alpha, theta = self._search(rows, delta / len(THETAS))
        return MeanWeights(*rows.shape, voters, alpha, theta)


def _prior(voters: Forest) -> Floats:
    return np.full(voters.n_trees, PRIOR_TOTAL / voters.n_trees)
