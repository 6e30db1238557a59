"""Theorems that charge for naming the model: by a code, by a draw, or by some of the rows."""

from typing import Any

from genbound import bounds
from genbound.certificate.theorems.record import Theorem, error_rate


def _pick_to_learn(kept: int, n: int, delta: float, bits: float) -> Any:
    """For the best of 2^`bits` learners, each with an equal share of δ.

    Statement: `R ≤ bounds.pick_to_learn(kept, n, δ/2^bits)`.
    """
    return bounds.pick_to_learn(kept, n, delta / 2 ** max(bits, 0))


THEOREMS: dict[str, Theorem] = {
    "compressed-network": Theorem(
        "Occam's razor on the network's length in bits (Langford, 2005)",
        bounds.occam,
        holds_fixed="the network's architecture or the preparation of its inputs",
        observed=error_rate,
    ),
    "gaussian-draw": Theorem(
        "Occam's hammer on one draw from a Gaussian (after Blanchard and Fleuret, 2007)",
        bounds.occam_hammer,
        holds_fixed="the menu of features and priors",
        observed=error_rate,
        assumptions=("The draw of the weights, which δ also covers, was independent of the rows.",),
    ),
    "gaussian-margin": Theorem(
        "Gaussian margin bound (Langford and Shawe-Taylor, 2002)",
        bounds.gaussian_linear,
        holds_fixed="the menu of features and priors",
        observed_as="Low margins",
    ),
    "occam": Theorem(
        "Occam's razor with an exact binomial tail (Langford, 2005)",
        bounds.occam,
        holds_fixed="the encoding and the code for models",
        observed=error_rate,
    ),
    "compression": Theorem(
        "sample compression bound (Littlestone and Warmuth, 1986)",
        bounds.compression,
        holds_fixed="the encoding and the way to rebuild a model from its rows",
        observed=lambda found: found["errors"] / max(found["n"] - found["kept"], 1),
        observed_as="Error on rows not kept",
    ),
    "pick-to-learn": Theorem(
        "Pick-to-Learn bound (Paccagnan, Campi and Garatti, 2023)",
        _pick_to_learn,
        holds_fixed="the encoding and the first model",
        observed=lambda found: found["kept"] / found["n"],
        observed_as="Rows picked as wrong",
    ),
}
