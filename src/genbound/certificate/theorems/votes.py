"""Theorems for weighted votes: out of bag, by their voters' errors, or by their margins."""

import math
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from genbound import bounds
from genbound.certificate.theorems.record import INDEPENDENT_DRAWS, Theorem

NEVER_BEST = ("margin-minimum", "margin-kth", "margin-bernstein")
"""These are never put below `margin-kl`, so a choice among bounds leaves them out."""


_out_of_bag = partial(
    Theorem,
    holds_fixed="the voters' settings and inputs",
    assumptions=("Each voter saw only its own bag, which was chosen blind to the data.",),
    observed_as="Voters' mean error",
)
_margin = partial(
    Theorem,
    holds_fixed="the encoding and the class of voters",
    observed=itemgetter("margin_risk"),
    observed_as="Low margins",
)
_DIRICHLET_MARGIN = "Dirichlet margin bound (after Biggs, Zantedeschi and Guedj, 2022)"


# The constants of these two formulas are not proved here, so each rests on `margin_kl` instead.
def _minimum_margin(margin_risk: Any, theta: Any, models: float, n: int, delta: float) -> Any:
    """Statement: R is at most the larger of `bounds.margin_minimum` and `bounds.margin_kl`."""
    published = np.where(margin_risk > 0, 1.0, bounds.margin_minimum(theta, models, n, delta))
    return np.maximum(published, bounds.margin_kl(margin_risk, theta, math.log(models), n, delta))


def _bernstein_margin(
    margin_risk: Any, theta: Any, models: float, n: int, delta: float, clip: bool = True
) -> Any:
    """Statement: R is at most the larger of `bounds.margin_bernstein` and `bounds.margin_kl`."""
    published = bounds.margin_bernstein(margin_risk, theta, models, n, delta, clip=clip)
    return np.maximum(published, bounds.margin_kl(margin_risk, theta, math.log(models), n, delta))


THEOREMS: dict[str, Theorem] = {
    "out-of-bag-quorum": _out_of_bag(
        "exact binomial bounds on each voter's out-of-bag error, of whom a majority must err",
        bounds.vote_quorum,
        observed=lambda evidence: sum(evidence["errors"]) / len(evidence["errors"]) / evidence["n"],
    ),
    "out-of-bag-first-order": _out_of_bag(
        "first-order PAC-Bayes bound, out of bag (Thiemann et al., 2017)", bounds.vote_first_order
    ),
    "out-of-bag-tandem": _out_of_bag(
        "tandem PAC-Bayes bound, out of bag (Masegosa et al., 2020)",
        bounds.vote_tandem,
        observed=itemgetter("tandem_risk"),
        observed_as="Two voters both wrong",
    ),
    "out-of-bag-c-bound": _out_of_bag(
        "PAC-Bayes C-bound, out of bag (Lacasse et al., 2006)", bounds.vote_c_bound
    ),
    "out-of-bag-cantelli": _out_of_bag(
        "Chebyshev-Cantelli PAC-Bayes bound, out of bag (Wu et al., 2021)", bounds.vote_cantelli
    ),
    "dirichlet-vote": Theorem(
        "PAC-Bayes bound on a vote with Dirichlet weights (Zantedeschi et al., 2021)",
        bounds.pac_bayes_kl,
        predictor="randomized",
        holds_fixed="the encoding and the voters",
        assumptions=(INDEPENDENT_DRAWS,),
        observed_as="No majority right",
    ),
    "dirichlet-margin": Theorem(
        _DIRICHLET_MARGIN,
        bounds.margin_dirichlet_exact,
        holds_fixed="the encoding and the voters",
        observed_as="Low margins",
    ),
    "margin-dirichlet": _margin(
        _DIRICHLET_MARGIN, bounds.margin_dirichlet_exact, observed=itemgetter("risk")
    ),
    "margin-kth": _margin("k-th margin bound (Gao and Zhou, 2013)", bounds.margin_kth),
    "margin-minimum": _margin(
        "minimum-margin bound (Breiman, 1999), never put below margin-kl", _minimum_margin
    ),
    "margin-bernstein": _margin(
        "empirical Bernstein margin bound (Gao and Zhou, 2013), never put below margin-kl",
        _bernstein_margin,
    ),
    "vote-margin-rademacher": _margin(
        "Rademacher margin bound for votes (Koltchinskii and Panchenko, 2002)",
        bounds.margin_rademacher,
    ),
    "margin-finite": _margin(
        "margin bound (Schapire, Freund, Bartlett and Lee, 1998)", bounds.margin_finite
    ),
    "margin-kl": _margin(
        "PAC-Bayes margin bound (after Langford, Seeger and Megiddo, 2001)", bounds.margin_kl
    ),
    "vote-first-order": Theorem(
        "first-order PAC-Bayes bound on a vote (Langford and Shawe-Taylor, 2002)",
        bounds.vote_first_order,
        holds_fixed="the encoding and the prior over voters",
        observed_as="Voters' mean error",
    ),
    "vote-tandem": Theorem(
        "tandem PAC-Bayes bound on a vote (Masegosa et al., 2020)",
        bounds.vote_tandem,
        holds_fixed="the encoding and the prior over voters",
        observed=itemgetter("tandem_risk"),
        observed_as="Two voters both wrong",
    ),
}
