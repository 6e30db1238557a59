"""The saved kind that is drawn once from the posterior, and is then an ordinary module."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from genbound import bounds
from genbound.certificate.certificate import Certificate
from genbound.certificate.theorems import Evidence
from genbound.core.progress import report_progress
from genbound.core.state import State, damaged, value_field
from genbound.nn.layout import layout_of, restore
from genbound.nn.loose import loose_state
from genbound.nn.predictor import Predictor, Weights
from genbound.nn.rows import Rows
from genbound.nn.running import DOUBT, error_evidence
from genbound.nn.stochastic.chain import Chain
from genbound.nn.stochastic.gaussian import log_ratio, precise
from genbound.nn.stochastic.randomized import false_prior_errors, sizes_in_words
from genbound.nn.stochastic.wrapped import Wrapped, with_weights


def draw(chain: Chain, index: int) -> tuple[dict[str, Tensor], float]:
    """The weights of the seed's `index`-th draw, and their log density ratio."""
    ((prior, posterior),) = chain.links()
    # NumPy has frozen RandomState's stream, so any later version repeats the draw.
    source = np.random.RandomState(chain.plan.seed_for("draws", index))
    noise = {
        name: torch.as_tensor(source.standard_normal(tuple(centre.shape)), dtype=torch.float64)
        for name, centre in chain.centres.items()
    }
    weights = {name: precise(g).at(noise[name]).to(g.centre) for name, g in posterior.items()}
    return weights, log_ratio(posterior, prior, noise)


def best_draw(wrapped: Wrapped, chain: Chain, features: Rows) -> "DrawnNetwork":
    delta, count = chain.budget.delta_for(chain.share), chain.plan.draws(chain.share)

    def bound(index: int) -> float:
        weights, ratio = draw(chain, index)
        scores = wrapped.scores_at(weights, features.X)
        report_progress("drawing networks", index + 1, count)
        counts = error_evidence(scores, features.y.cpu())
        return float(bounds.occam_hammer(counts["errors"], ratio, counts["n"], delta))

    index = min(range(count), key=bound)
    return DrawnNetwork(with_weights(wrapped.module, draw(chain, index)[0]), chain, index)


@dataclass(eq=False)
class DrawnNetwork(Predictor):
    network: nn.Module
    chain: Chain
    index: int

    kind = "drawn"

    def __post_init__(self) -> None:
        self._loose = loose_state(self.network)

    def describe(self) -> str:
        return f"a network of {sizes_in_words(self.chain, self.network)}, drawn once"

    def to_state(self) -> State:
        arrays = {name: value.cpu().numpy() for name, value in self.chain.tensors().items()}
        layout = layout_of(self.network, self._loose)
        own = {"layout": layout, "index": self.index, "posterior": arrays}
        return {**self.chain.settings(), **own}

    @classmethod
    def from_saved(cls, weights: Weights, state: State, module: nn.Module | None) -> Self:
        network = restore(value_field(state, "layout", dict), weights, module)
        arrays = value_field(state, "posterior", dict)
        try:
            tensors = {name: torch.tensor(value_field(arrays, name, np.ndarray)) for name in arrays}
        except (TypeError, ValueError) as error:
            raise damaged("posterior", "holds an array that is not of numbers") from error
        chain, index = Chain.from_saved(state, tensors, network), value_field(state, "index", int)
        if not chain.plan.deterministic or not 0 <= index < chain.plan.draws(chain.share):
            raise damaged("index", "names a draw that was not paid for")
        return cls(network, chain, index)

    def evidence(self, certifying: Rows, doubt: float = DOUBT) -> Evidence:
        return {**super().evidence(certifying, doubt), "log_ratio": draw(self.chain, self.index)[1]}

    def replay(self, certificate: Certificate, rows: Rows) -> list[str]:
        for name, value in draw(self.chain, self.index)[0].items():
            # Another machine may round a product the other way.
            room = 1e-12 * float(value.abs().max())
            if not self.network.get_parameter(name).allclose(value, 2e-7, room):
                return [f"{name} is not what the saved posterior and seed give"]
        prior = with_weights(self.network, self.chain.centres)
        return (
            self.chain.unpaid(certificate)
            or super().replay(certificate, rows)
            or false_prior_errors(certificate, prior, rows.split(certificate.rows)[1])
        )
