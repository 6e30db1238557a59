"""Theorems that hold for every member of a fixed class."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from genbound import bounds
from genbound.certificate.theorems.record import Theorem, error_rate

_RANDOM_SIGNS = "The random signs, which δ also covers, were drawn independently of the rows."


def _uniform(title: str, formula: Callable[..., Any], *assumptions: str, **rest: Any) -> Theorem:
    """A bound for every member of a class at once, so that the model may train on the rows."""
    return Theorem(
        title,
        formula,
        holds_fixed="the class, the features' scaling or the list of labels",
        assumptions=("New rows have no label outside that list.", *assumptions),
        **rest,
    )


THEOREMS: dict[str, Theorem] = {
    "finite-class": _uniform(
        "exact binomial bound for a finite class (Langford, 2005)",
        bounds.finite_class,
        observed=error_rate,
    ),
    "vc-agnostic": _uniform("VC bound from the growth function", bounds.vc_agnostic),
    "vc-relative": _uniform("relative VC bound (Vapnik, 1998)", bounds.vc_relative),
    "rademacher-empirical": _uniform(
        "empirical Rademacher bound (Bartlett and Mendelson, 2002)", bounds.rademacher_empirical
    ),
    "rademacher-monte-carlo": _uniform(
        "Rademacher bound from exact fits to random signs",
        bounds.rademacher_monte_carlo,
        _RANDOM_SIGNS,
    ),
    "maximum-discrepancy": _uniform(
        "maximum discrepancy bound (Bartlett, Boucheron and Lugosi, 2002)",
        bounds.maximum_discrepancy,
        "The rows were halved independently of their values.",
    ),
    "margin-rademacher": _uniform(
        "Rademacher margin bound (Koltchinskii and Panchenko, 2002)",
        bounds.margin_rademacher,
        "Any random signs, which δ also covers, were drawn independently of the rows.",
        observed=itemgetter("margin_risk"),
        observed_as="Mean ramp cost",
    ),
    "vc-realizable": _uniform(
        "VC bound for no errors (Blumer et al., 1989)", bounds.vc_realizable, observed=lambda _: 0.0
    ),
}
