"""Bounds on a weighted plurality vote, from how its voters err alone and in pairs."""

import numpy as np

from genbound.bounds._arguments import COUNT
from genbound.bounds._binomial import binomial_upper
from genbound.bounds._formula import Real, Reals, formula, per_item, require, risk_bound, round_up
from genbound.bounds._kl import lower_inverse, pick, upper_inverse
from genbound.bounds._terms import confidence, pac_bayes_budget
from genbound.bounds.margins import beta_lower_tail


@formula("vote", clips=True, n=COUNT)
def vote_first_order(risk: Real, kl: Real, n: Real, delta: Real) -> Real:
    """A vote errs at most twice as often as a voter drawn by weight.

    Statement: `R ≤ 2·pac_bayes_kl(risk, kl, n, δ)`, where `risk` is the voters' weighted mean
    error.

    Assumptions: the prior over the voters is fixed. The vote counts labels, of any number of
    classes; an average of probabilities is not covered. Voters trained on bags that do not depend
    on the data may be scored out of bag: n is then the fewest such rows of any voter.

    Source: Langford and Shawe-Taylor (2002); Thiemann, Igel, Wintenberger and Seldin (2017).
    """
    return 2 * upper_inverse(risk, pac_bayes_budget(kl, n, confidence(delta)))


@formula("vote", clips=True, n=COUNT)
def vote_tandem(tandem_risk: Real, kl: Real, n: Real, delta: Real) -> Real:
    """A vote errs at most four times as often as two drawn voters err together.

    Statement: `R ≤ 4·kl⁺(tandem_risk, (2·kl + ln(2√n/δ))/n)`. The two draws may be the same voter.

    Assumptions: as for `vote_first_order`. Out of bag, n is the fewest rows that any pair shares.

    Source: Masegosa, Lorenzen, Igel and Seldin (2020).
    """
    budget = pac_bayes_budget(2 * kl, n, confidence(delta))
    return 4 * upper_inverse(tandem_risk, budget)


@formula("vote")
def vote_quorum(errors: Reals, n: Real, models: Real, delta: Real) -> Real:
    """An equal vote of k voters errs only where at least ⌈k/2⌉ of them do.

    Statement: `R ≤ Σ Bin⁺(errors_j, n, δ/models)/⌈k/2⌉`, summed over the k voters.

    Assumptions: the voters were picked, in any way, from `models` of them. Each is scored on at
    least n rows that it never saw, which need not be the same rows for all.

    Source: Markov's inequality and a union bound; proved in bounds/METHOD.md.
    """
    counts = np.asarray(errors)
    require(models >= len(counts), "models cannot be below the number of errors listed")
    each = binomial_upper(counts, per_item(n), per_item(np.log(delta) - np.log(models)))
    return risk_bound(np.sum(each, axis=-1) / ((len(counts) + 1) // 2))


def _budgets(kl: Real, n: Real, n_pairs: Real | None, delta: Real) -> tuple[Real, Real]:
    """The budgets for single voters and for pairs, at half of δ each."""
    nats = confidence(delta, 2)
    pairs = pac_bayes_budget(2 * kl, n if n_pairs is None else n_pairs, nats)
    return pac_bayes_budget(kl, n, nats), pairs


@formula("vote", n=COUNT)
def vote_c_bound(
    risk: Real, disagreement: Real, kl: Real, n: Real, delta: Real, *, n_pairs: Real | None = None
) -> Real:
    """The C-bound, which rewards voters for disagreeing.

    Statement: `R ≤ 1 − (1 − 2g)²/(1 − 2d)`, where g bounds the voters' risk from above and d their
    disagreement from below, by PAC-Bayes at δ/2 each. It is 1 unless `g < ½` and `d ≤ 2g(1−g)`.

    Assumptions: as for `vote_first_order`, but the labels must be binary. Unlabelled rows serve
    for the disagreement.

    Source: Lacasse and others (2006); Germain and others (2015).
    """
    single, pairs = _budgets(kl, n, n_pairs, delta)
    high, low = upper_inverse(risk, single), lower_inverse(disagreement, pairs)
    room = 2 * high * (1 - high) - low
    return risk_bound(pick((high < 0.5) & (room >= 0), 2 * room / (1 - 2 * low), 1.0))


@formula("vote", clips=True, n=COUNT)
def vote_cantelli(
    risk: Real,
    tandem_risk: Real,
    kl: Real,
    n: Real,
    delta: Real,
    *,
    n_pairs: Real | None = None,
    shift: Real | None = None,
) -> Real:
    """The tandem bound with a movable centre μ, for any number of classes.

    Statement: `R ≤ (t − 2μg + μ²)/(½ − μ)²` for all μ < ½ at once. By PAC-Bayes at δ/2 each, t
    bounds the tandem risk from above, and g bounds the voters' risk from below if μ ≥ 0 and from
    above otherwise. It is 1 if t is below the square of the lower g, which no true rates can be.

    Assumptions: as for `vote_first_order` and `vote_tandem`.

    Source: Wu, Masegosa, Lorenzen, Igel and Seldin (2021).
    """
    single, pairs = _budgets(kl, n, n_pairs, delta)
    low, high = lower_inverse(risk, single), upper_inverse(risk, single)
    tandem = upper_inverse(tandem_risk, pairs)

    def at(centre: Real) -> Real:
        mean = pick(centre >= 0, low, high)
        moment = round_up(tandem + centre**2) - 2 * centre * mean
        return pick(centre < 0.5, moment / (0.5 - centre) ** 2, np.inf)

    value: Real
    if shift is None:
        first, second = ((mean / 2 - tandem) / (0.5 - mean) for mean in (low, high))
        value = np.fmin(at(0.0), np.fmin(at(first), at(second)))
    else:
        value = at(shift)
    return pick(tandem < low**2, 1.0, value)


@formula("quantity")
def vote_dirichlet_loss(right_weight: Real, wrong_weight: Real) -> Real:
    """The chance that a vote with Dirichlet weights gets a row wrong.

    Statement: `P(Beta(right_weight, wrong_weight) ≤ ½)`. Its mean over the rows, with
    `kl_dirichlet`, goes into `pac_bayes_kl`, which then covers the vote with freshly drawn weights.

    Assumptions: the voters are fixed. With more than two classes it is an upper bound.

    Source: Zantedeschi and others (2021).
    """
    return beta_lower_tail(right_weight, wrong_weight, 0.5)
