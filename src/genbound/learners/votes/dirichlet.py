"""Votes of fixed voters whose weights have a Dirichlet posterior."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betainc, expit, logit, zeta

from genbound import bounds
from genbound.core.arrays import Floats, Labels, Rows, Singles
from genbound.core.saved import Known, between, require
from genbound.learners.self_certifying import BoundRows, Findings, Randomized, SelfCertifying
from genbound.learners.votes.voters import TreeVote, fixed_voters, mistakes, score_chunks
from genbound.trees.forest import Forest

# Shared equally by the voters. Saved models are replayed with it, so it must never change.
PRIOR_TOTAL = 1.0
_LARGEST_PARAMETER = 1e6
# The most voters that leave the prior, steps of descent, and ballots that the search looks at.
_EFFORT = {"low": (9, 6, 1e6), "normal": (150, 40, 2e7), "high": (400, 100, 6e7)}
_FEWEST_ROWS_SEARCHED, _MOST_ROWS_SEARCHED = 1_000, 30_000

# The bound pays for this grid, and saved models name a place in it: it must never change.
THETAS = (0.05, 0.08, 0.12, 0.18, 0.27, 0.4, 0.6, 0.9)

_WRONG_SHARES = np.linspace(0, 1, 193)
_LOG_EXTRA_RANGE = (-12.0, 7.0)
_NUDGE = 1e-5
_STRETCH = 10.0  # of θ, so that a step moves it about as much as it moves a weight
_GROWTH = 1.5
_PATIENCE = 3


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
    def _train(self, rows: BoundRows, delta: float) -> _Weighted:
        voters = fixed_voters(rows, np.random.RandomState(self.random_state))
        alpha, (most_voters, steps, ballots) = _prior(voters), _EFFORT[self.effort]
        searched = int(np.clip(ballots / len(alpha), _FEWEST_ROWS_SEARCHED, _MOST_ROWS_SEARCHED))
        wrong = mistakes(voters, rows.X[:searched], rows.y[:searched])
        delta /= 1 if self.randomized else len(THETAS)
        search = Search(wrong, float(alpha[0]), len(rows.y), delta, not self.randomized, steps)
        best = search.best(most_voters)
        alpha[best.voters] += best.extra
        vote = *rows.shape, voters, alpha
        return DrawnWeights(*vote) if self.randomized else MeanWeights(*vote, best.theta)


class StochasticVote(_DirichletLearner, Randomized):
    _model_type = DrawnWeights
    _theorems = ("dirichlet-vote",)


class DirichletMarginVote(_DirichletLearner):
    _model_type = MeanWeights
    _theorems = ("dirichlet-margin",)

    def suits(self, fixing_X: Floats, n_rows: int, n_classes: int) -> bool:
        """A margin counts every wrong voter against the label, which many classes make hopeless."""
        return n_classes == 2


def _prior(voters: Forest) -> Floats:
    return np.full(voters.n_trees, PRIOR_TOTAL / voters.n_trees)


class Posterior(NamedTuple):
    bound: float
    voters: Rows
    extra: Floats
    """What these voters' parameters add to the prior's."""
    theta: float


class Search(NamedTuple):
    """For a posterior with a small bound. It affects tightness alone.

    Under a sparse prior each voter that leaves the prior costs a few nats, so the bound has many
    local minima. Boosting proposes votes of growing size, and each descends on the bound itself.
    """

    mistakes: Singles
    """By voter and row, on all the rows or on some."""
    prior: float
    n_rows: int
    delta: float
    with_margin: bool
    steps: int

    def best(self, most_voters: int) -> Posterior:
        base = self.prior * self.mistakes.sum(axis=0, dtype=float)
        found: list[Posterior] = []
        for voters, weights in _boosted_votes(self.mistakes, most_voters):
            theta = min(THETAS[-1], len(voters) ** -0.5) if self.with_margin else 0.0
            total = 20 / theta**2 if self.with_margin else 8.0 * len(voters)
            start = Posterior(1.0, voters, total * weights / weights.sum(), theta)
            found.append(self._descend(start, base, free_theta=self.with_margin))
            best = min(found, key=lambda posterior: posterior.bound)
            if len(found) > _PATIENCE and all(other is not best for other in found[-_PATIENCE:]):
                break
        if self.with_margin:
            nearest = min(THETAS, key=lambda theta: abs(np.log(theta / best.theta)))
            best = best._replace(theta=nearest)
        return self._descend(best, base, free_theta=False)

    def _descend(self, start: Posterior, base: Floats, *, free_theta: bool) -> Posterior:
        wrong = self.mistakes[start.voters].astype(float)
        thetas = (THETAS[0], THETAS[-1]) if free_theta else (start.theta, start.theta)
        outcome = minimize(
            lambda point: self._log_bound(np.exp(point[:-1]), point[-1], wrong, base),
            np.append(np.log(start.extra), start.theta * _STRETCH),
            jac=True,
            method="L-BFGS-B",
            bounds=[_LOG_EXTRA_RANGE] * len(wrong) + [np.multiply(thetas, _STRETCH)],
            options={"maxfun": self.steps, "maxiter": self.steps, "ftol": 1e-5},
        )
        theta = outcome.x[-1] / _STRETCH if free_theta else start.theta
        return Posterior(np.exp(outcome.fun), start.voters, np.exp(outcome.x[:-1]), theta)

    def _log_bound(
        self, extra: Floats, stretched: float, wrong: Floats, base: Floats
    ) -> tuple[float, Floats]:
        """The bound's logarithm, and its slopes in ln `extra` and in the stretched θ."""
        n, theta = self.n_rows, stretched / _STRETCH
        total = self.prior * len(self.mistakes) + extra.sum()
        share = (base + np.einsum("j,ji->i", extra, wrong)) / total

        # A row's loss depends on its share alone, so a table replaces a beta tail for each row.
        # The second and third tables, with the total and θ nudged, give the other slopes.
        totals = total * np.array([[1], [1 + _NUDGE], [1]])
        levels = 0.5 + (theta + np.array([[0], [0], [_NUDGE]])) / 4
        tables = betainc(totals * (1 - _WRONG_SHARES), totals * _WRONG_SHARES, levels)
        tables[:, 0], tables[:, -1] = 0.0, 1.0
        cells = len(_WRONG_SHARES) - 1
        cell = np.minimum((share * cells).astype(int), cells - 1)
        inside = share * cells - cell
        mass = np.bincount(cell, 1 - inside, cells + 1) + np.bincount(cell + 1, inside, cells + 1)
        risks = (tables * mass).sum(axis=1) / len(share)
        risk = float(np.clip(risks[0], 1e-12, 1 - 1e-9))
        steepness = np.diff(tables[0])[cell] * cells / len(share) / total
        risk_slope = np.einsum("ji,i->j", wrong, steepness) - (share * steepness).sum()

        # The voters that stay at the prior count as one.
        rest = [self.prior * idle] if (idle := len(self.mistakes) - len(extra)) else []
        priors = np.append(np.full(len(extra), self.prior), rest)
        kl = bounds.kl_dirichlet(np.append(self.prior + extra, rest), priors)
        kl_slope = extra * zeta(2, self.prior + extra) - extra.sum() * zeta(2, total)

        upper = min(bounds.pac_bayes_kl(risk, kl, n, self.delta), 1 - 1e-12)
        per_budget = (1 - upper) / (upper - risk)
        per_risk = per_budget * (logit(upper) - logit(risk))
        steady = betainc(totals / 2, totals / 2, levels).ravel() if self.with_margin else np.ones(3)
        per_total, per_theta = (
            per_risk * (risks[1:] - risks[0]) - np.log(steady[1:] / steady[0])
        ) / _NUDGE
        slope = per_risk * risk_slope + per_budget * kl_slope / n + per_total / total
        return np.log(upper / steady[0]), np.append(slope * extra, per_theta / _STRETCH)


def _boosted_votes(mistakes: Singles, most_voters: int) -> Iterator[tuple[Rows, Floats]]:
    """Voters and weights from boosting on the logistic cost, refitted at growing sizes."""
    voters, weights = np.zeros(0, np.intp), np.zeros(0)
    deficit = np.zeros(mistakes.shape[1])  # the wrong weight less the right weight
    size = 1
    while size <= min(most_voters, len(mistakes)):
        while len(voters) < size:
            pull = expit(deficit)
            errors = np.einsum("ji,i->j", mistakes, pull.astype(np.float32)) / pull.sum()
            errors[voters] = np.inf
            voter = errors.argmin()
            step = np.clip(2 - 4 * errors[voter], 0.01, 1)
            voters, weights = np.append(voters, voter), np.append(weights, step)
            deficit += step * (2 * mistakes[voter] - 1)
        signs = 2.0 * mistakes[voters].astype(float) - 1
        weights = _logistic_weights(signs, weights)
        deficit = np.einsum("j,ji->i", weights, signs)
        yield voters, weights
        size = max(size + 2, int(size * _GROWTH))


def _logistic_weights(signs: Floats, start: Floats) -> Floats:
    def cost(weights: Floats) -> tuple[float, Floats]:
        deficit = np.einsum("j,ji->i", weights, signs)
        # The sum of the weights is charged, which keeps margins wide.
        value = np.logaddexp(0, deficit).sum() + weights.sum()
        return value, np.einsum("ji,i->j", signs, expit(deficit)) + 1

    if len(start) == 1:
        return start
    limits = [(1e-4, 10)] * len(start)
    return minimize(cost, start, jac=True, bounds=limits, options={"maxiter": 12}).x
